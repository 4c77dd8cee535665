//===- Cuda.h - The cuda dialect --------------------------------*- C++ -*-===//
//
// A GPU kernel is a func.func of kernel IR with the attribute `cuda.threads`.
// It takes a pointer per buffer and an index per symbol, and each of its
// launch's items is one block. There an index has 32 bits.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_DIALECTS_CUDA_CUDA_H
#define ONNXC_DIALECTS_CUDA_CUDA_H

#include "dialects/kernel/Kernel.h"

#include "dialects/cuda/CudaDialect.h.inc"
#include "dialects/cuda/CudaEnums.h.inc"
#define GET_OP_CLASSES
#include "dialects/cuda/CudaOps.h.inc"

namespace onnxc::cuda {

inline constexpr int64_t kWarpSize = 32;
/// So many neighbouring items of an nn.routine are the threads of one block. If
/// its items fill whole blocks, a routine may have barriers.
inline constexpr int64_t kRoutineThreads = 128;

/// Attributes of a kernel's function; the numbers are i64.
namespace attrs {
/// The threads of each block.
inline constexpr llvm::StringLiteral kThreads = "cuda.threads";
/// Its dynamic shared memory, if it has any.
inline constexpr llvm::StringLiteral kSharedBytes = "cuda.shared_bytes";
/// How many blocks must fit a multiprocessor, if that is to limit registers.
inline constexpr llvm::StringLiteral kResidentBlocks = "cuda.resident_blocks";
/// It has an await_previous, and so allows a programmatic dependent launch: it
/// may start while the previous kernel still runs.
inline constexpr llvm::StringLiteral kDependentLaunch = "cuda.dependent_launch";
/// On an argument: nothing on the GPU ever writes that buffer.
inline constexpr llvm::StringLiteral kConstant = "cuda.constant";
/// On arithmetic with indices, which otherwise never overflows: it may, and
/// must then wrap around.
inline constexpr llvm::StringLiteral kWraps = "cuda.wraps";
} // namespace attrs

/// Whether `op` is a GPU kernel's function.
bool isKernel(mlir::Operation *op);

} // namespace onnxc::cuda

#endif // ONNXC_DIALECTS_CUDA_CUDA_H
