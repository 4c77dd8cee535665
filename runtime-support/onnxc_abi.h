/* The types that every compiled model shares.
 *
 * This file is their one definition: each generated header carries a copy of
 * it. Layouts and numbers never change, so headers from different releases can
 * be included together. */
#ifndef ONNXC_ABI_H
#define ONNXC_ABI_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ONNXC_ABI_VERSION 1
#define ONNXC_MAX_RANK 12

typedef int32_t onnxc_status;
enum {
  ONNXC_OK = 0,
  ONNXC_BAD_EXTENT = 1,
  ONNXC_BAD_INDEX = 2,
  ONNXC_SHORT_WORKSPACE = 3,
  ONNXC_NO_MEMORY = 4,
  ONNXC_UNSUPPORTED_CPU = 5,
  ONNXC_WRONG_WEIGHTS = 6,
  ONNXC_BAD_ARGUMENT = 7,
  ONNXC_EXTERN_FAILED = 8,
  ONNXC_NO_DEVICE = 9,
  ONNXC_DEVICE_FAILED = 10
};

static inline const char *onnxc_status_text(onnxc_status status) {
  switch (status) {
  case ONNXC_OK:
    return "success";
  case ONNXC_BAD_EXTENT:
    return "an extent is out of bounds or does not fit the model";
  case ONNXC_BAD_INDEX:
    return "an index is out of range";
  case ONNXC_SHORT_WORKSPACE:
    return "the workspace is too small";
  case ONNXC_NO_MEMORY:
    return "out of memory";
  case ONNXC_UNSUPPORTED_CPU:
    return "this CPU lacks instructions that the model was compiled for";
  case ONNXC_WRONG_WEIGHTS:
    return "the weights are missing, damaged or from another build";
  case ONNXC_BAD_ARGUMENT:
    return "an argument is null or has a value that the model cannot take";
  case ONNXC_EXTERN_FAILED:
    return "an external operator failed";
  case ONNXC_NO_DEVICE:
    return "no usable GPU or driver";
  case ONNXC_DEVICE_FAILED:
    return "the GPU reported a failure";
  default:
    return "unknown status";
  }
}

/* One piece of a parallel loop. `worker` is below the executor's `workers`. */
typedef void (*onnxc_task)(void *closure, size_t index, size_t worker);

/* `parallel_for` calls `task` once for each index below `count` and returns
 * when all calls have. Calls that overlap in time get different workers. */
typedef struct onnxc_executor {
  void (*parallel_for)(void *state, size_t count, onnxc_task task,
                       void *closure);
  void *state;
  size_t workers;
} onnxc_executor;

/* `allocate` returns memory aligned as malloc's is, or NULL. */
typedef struct onnxc_allocator {
  void *(*allocate)(void *state, size_t bytes);
  void (*release)(void *state, void *memory);
  void *state;
} onnxc_allocator;

/* What a run may use. Zero means the default in every field, and a NULL
 * context means all defaults. */
typedef struct onnxc_context {
  void *workspace; /* default: from the allocator, for the length of the run */
  size_t workspace_bytes;
  const onnxc_executor *executor;   /* default: the calling thread alone */
  const onnxc_allocator *allocator; /* default: malloc and free */
  const void *weights;              /* the whole external weights file */
  size_t weights_bytes;
  void *gpu;     /* the handle that NAME_open makes */
  void *stream;  /* a CUstream or cudaStream_t; default: the legacy stream */
  uint64_t seed; /* of random operators; default: new numbers in every run */
  uint64_t reserved[7];
} onnxc_context;

/* Element types have the numbers of ONNX's TensorProto.DataType. */
typedef int32_t onnxc_type;
enum {
  ONNXC_TYPE_NONE = 0, /* an optional that holds nothing */
  ONNXC_TYPE_FLOAT = 1,
  ONNXC_TYPE_UINT8 = 2,
  ONNXC_TYPE_INT8 = 3,
  ONNXC_TYPE_UINT16 = 4,
  ONNXC_TYPE_INT16 = 5,
  ONNXC_TYPE_INT32 = 6,
  ONNXC_TYPE_INT64 = 7,
  ONNXC_TYPE_STRING = 8,
  ONNXC_TYPE_BOOL = 9,
  ONNXC_TYPE_FLOAT16 = 10,
  ONNXC_TYPE_DOUBLE = 11,
  ONNXC_TYPE_UINT32 = 12,
  ONNXC_TYPE_UINT64 = 13,
  ONNXC_TYPE_BFLOAT16 = 16,
  ONNXC_TYPE_FLOAT8E4M3FN = 17,
  ONNXC_TYPE_FLOAT8E4M3FNUZ = 18,
  ONNXC_TYPE_FLOAT8E5M2 = 19,
  ONNXC_TYPE_FLOAT8E5M2FNUZ = 20,
  ONNXC_TYPE_UINT4 = 21,
  ONNXC_TYPE_INT4 = 22,
  ONNXC_TYPE_FLOAT4E2M1 = 23,
  ONNXC_TYPE_FLOAT8E8M0 = 24,
  ONNXC_TYPE_UINT2 = 25,
  ONNXC_TYPE_INT2 = 26,
  ONNXC_TYPE_FLOAT6E2M3 = 27,
  ONNXC_TYPE_FLOAT6E3M2 = 28,
  ONNXC_TYPE_SEQUENCE = 1000 /* rank 1; the elements are onnxc_tensor */
};

/* The element of a string tensor: UTF-8, with no terminator. */
typedef struct onnxc_string {
  const char *data;
  size_t length;
} onnxc_string;

/* A value that carries its own shape. As an output it is filled in by the run,
 * and `data` is one block from the allocator that holds all that it refers to:
 * give it back with NAME_free. */
typedef struct onnxc_tensor {
  int64_t shape[ONNXC_MAX_RANK];
  onnxc_type type;
  int32_t rank;
  void *data;
#if UINTPTR_MAX <= 0xffffffff
  void *reserved; /* keeps the size the same on every target */
#endif
} onnxc_tensor;

enum {
  ONNXC_TENSOR_BOXED = 1, /* passed as a pointer to an onnxc_tensor */
  ONNXC_TENSOR_SEQUENCE = 2,
  ONNXC_TENSOR_OPTIONAL = 4
};

/* An input or output. For a sequence, the type and shape are its elements'. */
typedef struct onnxc_tensor_info {
  const char *name;     /* as in the ONNX file */
  const int64_t *shape; /* -1 where the extent is dynamic */
  const int32_t *dims;  /* per axis, the model's dim that it equals, or -1 */
  onnxc_type type;
  int32_t rank;
  int32_t flags;   /* ONNXC_TENSOR_* */
  int32_t partner; /* the output or input that shares its state, or -1 */
} onnxc_tensor_info;

/* A dynamic extent: a field of NAME_dims. */
typedef struct onnxc_dim_info {
  int64_t min, max;
  const char *name;
  const void *reserved;
} onnxc_dim_info;

/* What a loader needs of a model for a GPU. All but `error` take a context that
 * `open` has given a handle. */
typedef struct onnxc_gpu_calls {
  onnxc_status (*open)(onnxc_context *context, const onnxc_context *share);
  void (*close)(onnxc_context *context);
  /* NAME_run, with the arguments of onnxc_model's `run`. */
  onnxc_status (*enqueue)(const onnxc_context *context, const int64_t *dims,
                          void *const *tensors);
  onnxc_status (*wait)(const onnxc_context *context);
  const char *(*error)(void);
  /* Device memory, for a program that has no other way to it. `allocate` gives
   * NULL on failure. The copies follow the stream's work, and wait for it. */
  void *(*allocate)(const onnxc_context *context, size_t bytes);
  void (*release)(const onnxc_context *context, void *memory);
  onnxc_status (*upload)(const onnxc_context *context, void *device,
                         const void *host, size_t bytes);
  onnxc_status (*download)(const onnxc_context *context, void *host,
                           const void *device, size_t bytes);
  const void *reserved[7];
} onnxc_gpu_calls;

/* What NAME_model returns: a model's interface, for loaders. `dims` arguments
 * hold `dim_count` values and may be NULL when there are none. */
typedef struct onnxc_model {
  int32_t abi_version;
  int32_t input_count, output_count, dim_count;
  const char *name;
  const onnxc_tensor_info *inputs;
  const onnxc_tensor_info *outputs;
  const onnxc_dim_info *dims;
  /* `tensors` holds the pointers that NAME_run takes: inputs, then outputs.
   * They are in host memory: for a GPU this is NAME_run_host. */
  onnxc_status (*run)(const onnxc_context *context, const int64_t *dims,
                      void *const *tensors);
  /* SIZE_MAX when `dims` are not valid. */
  size_t (*workspace_bytes)(const int64_t *dims, size_t workers);
  /* Writes the output's extents, with -1 for those that depend on values. */
  onnxc_status (*output_shape)(const int64_t *dims, size_t output,
                               int64_t *shape);
  void (*free_tensor)(const onnxc_context *context, onnxc_tensor *tensor);
  const char *weights_file;   /* its name when the weights are external */
  const onnxc_gpu_calls *gpu; /* NULL for the CPU */
  /* For `dims` that are in bounds but not valid: the rule that they break, or
   * NULL. It writes 1 to `concerned` for each dim of that rule. May be NULL. */
  const char *(*broken_rule)(const int64_t *dims, uint8_t *concerned);
  /* The ONNX file's metadata, sorted by key: `metadata_count` pairs of a key
   * and its value. A terminator follows each of these strings. */
  const onnxc_string *metadata;
  size_t metadata_count;
  const void *reserved[3];
} onnxc_model;

#ifdef __cplusplus
}
#endif

#endif /* ONNXC_ABI_H */

/* Maps. These stand outside the guard above, which a header from a release
 * without maps may have set.
 *
 * A map is an onnxc_tensor of ONNXC_TYPE_MAP whose data is two onnxc_tensor of
 * rank 1 and one length: the keys and the values. In an onnxc_tensor_info, the
 * type is that of its values, and the keys are int64 unless they are strings.
 */
#ifndef ONNXC_TYPE_MAP
#define ONNXC_TYPE_MAP 1001
#define ONNXC_TENSOR_MAP 8
#define ONNXC_TENSOR_STRING_KEYS 16
#endif
