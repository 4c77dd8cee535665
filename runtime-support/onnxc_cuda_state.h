/* What the shim's CUDA files share: the driver's interface, and the handle.
 *
 * They are valid as C and as C++, since nvcc compiles them in a .cu file. */
#ifndef ONNXC_CUDA_STATE_H
#define ONNXC_CUDA_STATE_H

#include "onnxc_cuda.h"

/* The driver's structs. Its handles and device pointers are `void *` here. */

typedef struct { /* CUDA_KERNEL_NODE_PARAMS_v1 */
  void *function;
  unsigned grid[3], block[3], shared_bytes;
  void **parameters, **extra;
} cuda_node;

typedef struct { /* CUgraphEdgeData */
  unsigned char from_port, to_port, type, reserved[5];
} cuda_edge;

typedef struct { /* CUlaunchAttribute */
  int32_t id, padding;
  int64_t value[8];
} cuda_attribute;

typedef struct { /* CUlaunchConfig */
  unsigned grid[3], block[3], shared_bytes;
  void *stream;
  cuda_attribute *attributes;
  unsigned attribute_count;
} cuda_config;

/* The driver's constants, each under the end of its name there. */
enum {
  CUDA_CAPABILITY_MAJOR = 75,
  CUDA_CAPABILITY_MINOR = 76,
  CUDA_DEVICE_ORDINAL = 9,
  CUDA_ERROR_LOG_BUFFER = 5,
  CUDA_ERROR_LOG_BUFFER_SIZE_BYTES = 6,
  CUDA_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8,
  CUDA_PROGRAMMATIC_STREAM_SERIALIZATION = 6,
  CUDA_PORT_PROGRAMMATIC = 1,
  CUDA_TYPE_PROGRAMMATIC = 1
};

/* X(symbol, parameters); each returns a CUresult. A symbol keeps its signature
 * in all later drivers, whichever version cuda.h maps its name to. */
/* clang-format off */
#define ONNXC_DRIVER_CALLS(X) \
  X(cuInit, (unsigned flags)) \
  X(cuGetErrorName, (int result, const char **name)) \
  X(cuGetErrorString, (int result, const char **text)) \
  X(cuDeviceGet, (int *device, int ordinal)) \
  X(cuDeviceGetAttribute, (int *value, int attribute, int device)) \
  X(cuDevicePrimaryCtxRetain, (void **context, int device)) \
  X(cuDevicePrimaryCtxRelease_v2, (int device)) \
  X(cuCtxGetCurrent, (void **context)) \
  X(cuCtxGetDevice, (int *device)) \
  X(cuCtxPushCurrent_v2, (void *context)) \
  X(cuCtxPopCurrent_v2, (void **context)) \
  X(cuCtxSynchronize, (void)) \
  X(cuModuleLoadDataEx, (void **module, const void *image, unsigned count, int *options, void **values)) \
  X(cuModuleUnload, (void *module)) \
  X(cuModuleGetFunction, (void **function, void *module, const char *name)) \
  X(cuFuncSetAttribute, (void *function, int attribute, int value)) \
  X(cuMemAlloc_v2, (void **memory, size_t bytes)) \
  X(cuMemFree_v2, (void *memory)) \
  X(cuPointerGetAttribute, (void *value, int attribute, const void *memory)) \
  X(cuMemcpyHtoDAsync_v2, (void *device, const void *host, size_t bytes, void *stream)) \
  X(cuMemcpyDtoHAsync_v2, (void *host, const void *device, size_t bytes, void *stream)) \
  X(cuMemsetD32Async, (void *device, unsigned value, size_t count, void *stream)) \
  X(cuStreamSynchronize, (void *stream)) \
  X(cuStreamIsCapturing, (void *stream, int *status)) \
  X(cuLaunchKernel, (void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, \
                     unsigned block_x, unsigned block_y, unsigned block_z, \
                     unsigned shared_bytes, void *stream, void **parameters, void **extra)) \
  X(cuGraphCreate, (void **graph, unsigned flags)) \
  X(cuGraphDestroy, (void *graph)) \
  X(cuGraphAddKernelNode, (void **node, void *graph, void *const *before, size_t count, const cuda_node *work)) \
  X(cuGraphInstantiateWithFlags, (void **executable, void *graph, unsigned long long flags)) \
  X(cuGraphExecKernelNodeSetParams, (void *executable, void *node, const cuda_node *work)) \
  X(cuGraphExecDestroy, (void *executable)) \
  X(cuGraphLaunch, (void *executable, void *stream))

/* Drivers before CUDA 12.3 lack some of these. */
#define ONNXC_OPTIONAL_DRIVER_CALLS(X) \
  X(cuGraphAddDependencies_v2, (void *graph, void *const *from, void *const *to, const cuda_edge *edges, size_t count)) \
  X(cuLaunchKernelEx, (const cuda_config *config, void *function, void **parameters, void **extra))
/* clang-format on */

typedef struct {
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define ONNXC_DECLARE_CALL(symbol, parameters) int(*symbol) parameters;
  ONNXC_DRIVER_CALLS(ONNXC_DECLARE_CALL)
  ONNXC_OPTIONAL_DRIVER_CALLS(ONNXC_DECLARE_CALL)
} cuda_driver;

/* What the handles that share weights have in common. */
typedef struct {
  cuda_driver driver;
  void *context, *code, *weights;
  void **functions;
  int device, holds_primary;
  size_t users;
} cuda_shared;

/* Launches in order: each is its kernel, its blocks and its arguments. */
typedef struct {
  int64_t *words;
  size_t size, capacity, launches;
  uint64_t topology; /* a hash of the kernels */
} cuda_record;

typedef struct {
  cuda_record record; /* what `executable` does at present */
  void *source, *executable;
  void **nodes;
  uint64_t last_use;
} cuda_graph;

typedef struct {
  void *memory;
  size_t bytes;
} cuda_block;

/* The handle's own blocks, which the model's follow. */
enum { CUDA_WORKSPACE, CUDA_STAGING, CUDA_OVERLAP, CUDA_OWN_BLOCKS };
enum { CUDA_MOST_GRAPHS = 256 };

typedef struct {
  const onnxc_cuda_module *module;
  cuda_shared *shared;
  const cuda_driver *driver;
  void *words;
  cuda_block *blocks;

  /* The call at hand. */
  void *stream;
  onnxc_status status;
  int is_captured;
  size_t flushes;
  cuda_record pending;
  void **places;     /* of the tensors on the device, then of the workspace */
  void **parameters; /* of one launch */

  cuda_graph graphs[CUDA_MOST_GRAPHS];
  size_t graph_count, node_count;
  uint64_t clock;
  int has_programmatic_edges;

  /* The graph that was launched last. If it was a whole run, `can_repeat` is
   * set, and the other two hold that run's arguments. */
  void *latest;
  int can_repeat;
  int64_t *latest_dims;
  void **latest_places;
} cuda_handle;

/* onnxc_cuda_driver.c. A failure leaves its cause for onnxc_cuda_error. */

ONNXC_CUDA_API onnxc_status onnxc_cuda_fail(onnxc_status status,
                                            const char *cause,
                                            const char *detail);
/* The status for the CUresult of the function `call`. */
ONNXC_CUDA_API onnxc_status onnxc_cuda_check(const cuda_driver *driver,
                                             int result, const char *call);
/* Loads the driver, and finds the current context's device or the first. */
ONNXC_CUDA_API onnxc_status onnxc_cuda_connect(cuda_shared *shared,
                                               int32_t *capability);

/* Calls the driver unless `status` holds a failure; a new one goes there. */
#define ONNXC_TRY(status, driver, call, ...)                                   \
  ((status) =                                                                  \
       (status) != ONNXC_OK                                                    \
           ? (status)                                                          \
           : onnxc_cuda_check(driver, (driver)->call(__VA_ARGS__), #call))
#define ONNXC_DRIVE(gpu, ...)                                                  \
  ONNXC_TRY((gpu)->status, (gpu)->driver, __VA_ARGS__)

/* onnxc_cuda_handle.c */

/* Makes the handle's CUDA context current until `leave`, which gives the status
 * of what was done between. NULL, with the cause in `status`, on failure. */
ONNXC_CUDA_API cuda_handle *onnxc_cuda_enter(const onnxc_context *context,
                                             onnxc_status *status);
ONNXC_CUDA_API onnxc_status onnxc_cuda_leave(cuda_handle *gpu);
/* Waits for the stream, and takes the status that a kernel may have left. */
ONNXC_CUDA_API void onnxc_cuda_finish(cuda_handle *gpu);

/* onnxc_cuda_run.c */

/* A capture records work without doing it, so nothing can wait for that: then
 * this fails the run, for `reason`. */
ONNXC_CUDA_API int onnxc_cuda_can_wait(cuda_handle *gpu, const char *reason);

/* onnxc_cuda_graphs.c */

/* Sends the pending launches to the stream. */
ONNXC_CUDA_API void onnxc_cuda_flush(cuda_handle *gpu);
ONNXC_CUDA_API void onnxc_cuda_drop_graphs(cuda_handle *gpu);

#endif /* ONNXC_CUDA_STATE_H */
