/* What the host code of a model for a GPU calls.
 *
 * That code only records launches and copies. They reach the device as a graph
 * when the run ends, or when it has to read a value back. Objects that onnxc
 * has written rely on these layouts and signatures, so they never change. */
#ifndef ONNXC_CUDA_H
#define ONNXC_CUDA_H

#include "onnxc_abi.h"

/* A .cu file carries its own copy of the shim, and keeps that to itself. */
#ifndef ONNXC_CUDA_API
#ifdef __cplusplus
#define ONNXC_CUDA_API extern "C"
#else
#define ONNXC_CUDA_API
#endif
#endif

typedef struct onnxc_cuda_kernel {
  const char *name;
  const void *address; /* when nvcc has compiled it */
  int32_t threads, shared_bytes, parameters, dependent_launch;
} onnxc_cuda_kernel;

enum {
  ONNXC_CUDA_SETS_STATUS = 1,
  ONNXC_CUDA_READS_SEED = 2,
  ONNXC_CUDA_REPEATS = 4,   /* its launches follow from its arguments alone */
  ONNXC_CUDA_ONE_DEVICE = 8 /* no later kind of GPU runs it */
};

enum {
  /* Kernel 0 takes a source, a target, a number of vectors of so many bytes to
   * copy first, and the bytes in all. A thread copies a vector or a byte. */
  ONNXC_CUDA_COPY_KERNEL = 0,
  ONNXC_CUDA_VECTOR_BYTES = 16,
  /* Where things lie in the `words` of a program. */
  ONNXC_CUDA_STATUS_AT = 0,
  ONNXC_CUDA_SEED_AT = 16,
  ONNXC_CUDA_REPEATABLE_SEED_AT = 32
};

typedef struct onnxc_cuda_module {
  /* Either the kernels' text, or what finds a CUfunction by its `address`. */
  const char *ptx;
  int32_t (*find)(void **function, const void *address);
  const onnxc_cuda_kernel *kernels;
  int64_t weights_bytes;
  int32_t kernel_count, input_count, output_count, dim_count, block_count;
  int32_t capability; /* 90 for sm_90 */
  int32_t flags;
  int32_t reserved;
} onnxc_cuda_module;

/* Records a run. All pointers but the context, the dims and boxes lead
 * to aligned device memory. */
typedef onnxc_status (*onnxc_cuda_program)(const onnxc_context *context,
                                           const int64_t *dims,
                                           void *const *tensors,
                                           void *workspace, const void *weights,
                                           void *words);

/* The compute capability of the GPU that would be opened, or 0 if none. */
ONNXC_CUDA_API int32_t onnxc_cuda_capability(void);
/* The number of the GPU that holds `memory`, or for NULL of the one that would
 * be opened. It is -1 if the driver knows of none. */
ONNXC_CUDA_API int32_t onnxc_cuda_device(const void *memory);

/* The members of onnxc_gpu_calls. `weights` is ignored when sharing. */
ONNXC_CUDA_API onnxc_status onnxc_cuda_open(const onnxc_cuda_module *module,
                                            onnxc_context *context,
                                            const onnxc_context *share,
                                            const void *weights);
ONNXC_CUDA_API void onnxc_cuda_close(onnxc_context *context);
ONNXC_CUDA_API onnxc_status onnxc_cuda_wait(const onnxc_context *context);
ONNXC_CUDA_API const char *onnxc_cuda_error(void);
ONNXC_CUDA_API void *onnxc_cuda_allocate(const onnxc_context *context,
                                         size_t bytes);
ONNXC_CUDA_API void onnxc_cuda_release(const onnxc_context *context,
                                       void *memory);
ONNXC_CUDA_API onnxc_status onnxc_cuda_upload(const onnxc_context *context,
                                              void *device, const void *host,
                                              size_t bytes);
ONNXC_CUDA_API onnxc_status onnxc_cuda_download(const onnxc_context *context,
                                                void *host, const void *device,
                                                size_t bytes);

/* `bytes` has the size of each tensor (0 for a box) and then the workspace's.
 * `weights` serves a run on host memory whose context has no handle. */
ONNXC_CUDA_API onnxc_status onnxc_cuda_run(
    const onnxc_cuda_module *module, onnxc_cuda_program program,
    const onnxc_context *context, const int64_t *dims, void *const *tensors,
    const size_t *bytes, int32_t on_host, const void *weights);
/* The same with `seeds` in place of the context's. They lie as they are to lie
 * in the words, from ONNXC_CUDA_SEED_AT on. */
ONNXC_CUDA_API onnxc_status onnxc_cuda_run_seeded(
    const onnxc_cuda_module *module, onnxc_cuda_program program,
    const onnxc_context *context, const int64_t *dims, void *const *tensors,
    const size_t *bytes, int32_t on_host, const void *weights,
    const uint64_t *seeds);

/* The steps of a program, which take the context's `gpu`. After one has failed
 * the others do nothing, and the run ends with its status. */
ONNXC_CUDA_API void onnxc_cuda_launch(void *handle, int32_t kernel,
                                      int64_t blocks, const int64_t *arguments);
ONNXC_CUDA_API void onnxc_cuda_copy(void *handle, void *target,
                                    const void *source, size_t bytes);
/* Waits for all that has been recorded, and copies to host memory. */
ONNXC_CUDA_API onnxc_status onnxc_cuda_read(void *handle, void *host,
                                            const void *device, size_t bytes);
/* The numbered block, grown to at least `bytes`, or NULL. */
ONNXC_CUDA_API void *onnxc_cuda_block(void *handle, int32_t number,
                                      size_t bytes, int32_t keep);

/* Copies a sequence or optional of `type` into a block; NULL on failure. */
ONNXC_CUDA_API void *onnxc_cuda_send(void *handle, int32_t block,
                                     const onnxc_tensor *box, onnxc_type type,
                                     size_t element_bytes);
/* At `device` is a box, followed by the `bytes` that it refers to. Reads them
 * into `box` and its `data`. */
ONNXC_CUDA_API onnxc_status onnxc_cuda_receive(void *handle, onnxc_tensor *box,
                                               const void *device,
                                               size_t bytes);

#endif /* ONNXC_CUDA_H */
