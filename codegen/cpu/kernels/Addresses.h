//===- Addresses.h - Where a tensor's elements come from --------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_CPU_KERNELS_ADDRESSES_H
#define ONNXC_CODEGEN_CPU_KERNELS_ADDRESSES_H

#include "codegen/cpu/kernels/Generators.h"

namespace onnxc::cpu {

/// The memory from which `tensor` has its element at `index`, through any views
/// and widening casts. Null if more is computed on the way. This is for
/// prefetching, so the index may lie outside the tensor.
Buffer addressOf(const KernelContext &context, mlir::Value tensor, Shape index);

/// The kernel's inputs from which `tensor` is computed.
llvm::SmallVector<mlir::Value> inputsBehind(mlir::Value tensor);

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_KERNELS_ADDRESSES_H
