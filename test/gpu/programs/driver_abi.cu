// Compiles if what the shim declares of the CUDA driver agrees with cuda.h.

// It then declares each function under the name of its symbol.
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>

#include "onnxc_cuda_state.h"

template <typename T>
constexpr size_t kPointeeBytes = 0;
template <typename T>
  requires requires { sizeof(T); }
constexpr size_t kPointeeBytes<T *> = sizeof(T);

/// The shim has `void *` for handles and for addresses on the device.
template <typename Ours, typename Theirs>
constexpr bool kPassedAlike =
    sizeof(Ours) == sizeof(Theirs) &&
    (!kPointeeBytes<Ours> || kPointeeBytes<Ours> == kPointeeBytes<Theirs>);

template <typename... Ours, typename... Theirs>
constexpr bool calledAlike(int (*)(Ours...), CUresult (*)(Theirs...)) {
  return (kPassedAlike<Ours, Theirs> && ...);
}

#define SAME_CALL(SYMBOL, PARAMETERS)                                          \
  static_assert(calledAlike(cuda_driver().SYMBOL, SYMBOL));
ONNXC_DRIVER_CALLS(SAME_CALL)
ONNXC_OPTIONAL_DRIVER_CALLS(SAME_CALL)

#define SAME_PLACE(OURS, FIELD, THEIRS, THEIR_FIELD)                           \
  static_assert(offsetof(OURS, FIELD) == offsetof(THEIRS, THEIR_FIELD))
SAME_PLACE(cuda_node, grid, CUDA_KERNEL_NODE_PARAMS_v1, gridDimX);
SAME_PLACE(cuda_node, block, CUDA_KERNEL_NODE_PARAMS_v1, blockDimX);
SAME_PLACE(cuda_node, shared_bytes, CUDA_KERNEL_NODE_PARAMS_v1, sharedMemBytes);
SAME_PLACE(cuda_node, parameters, CUDA_KERNEL_NODE_PARAMS_v1, kernelParams);
SAME_PLACE(cuda_edge, from_port, CUgraphEdgeData, from_port);
SAME_PLACE(cuda_edge, type, CUgraphEdgeData, type);
SAME_PLACE(cuda_attribute, value, CUlaunchAttribute, value);
SAME_PLACE(cuda_config, block, CUlaunchConfig, blockDimX);
SAME_PLACE(cuda_config, shared_bytes, CUlaunchConfig, sharedMemBytes);
SAME_PLACE(cuda_config, stream, CUlaunchConfig, hStream);
SAME_PLACE(cuda_config, attributes, CUlaunchConfig, attrs);
SAME_PLACE(cuda_config, attribute_count, CUlaunchConfig, numAttrs);
static_assert(sizeof(cuda_attribute) == sizeof(CUlaunchAttribute));

#define SAME_NUMBER(PREFIX, NAME)                                              \
  static_assert(+CUDA_##NAME == +CU_##PREFIX##_##NAME)
SAME_NUMBER(DEVICE_ATTRIBUTE_COMPUTE, CAPABILITY_MAJOR);
SAME_NUMBER(DEVICE_ATTRIBUTE_COMPUTE, CAPABILITY_MINOR);
SAME_NUMBER(POINTER_ATTRIBUTE, DEVICE_ORDINAL);
SAME_NUMBER(JIT, ERROR_LOG_BUFFER);
SAME_NUMBER(JIT, ERROR_LOG_BUFFER_SIZE_BYTES);
SAME_NUMBER(FUNC_ATTRIBUTE, MAX_DYNAMIC_SHARED_SIZE_BYTES);
SAME_NUMBER(LAUNCH_ATTRIBUTE, PROGRAMMATIC_STREAM_SERIALIZATION);
SAME_NUMBER(GRAPH_KERNEL_NODE, PORT_PROGRAMMATIC);
SAME_NUMBER(GRAPH_DEPENDENCY, TYPE_PROGRAMMATIC);
