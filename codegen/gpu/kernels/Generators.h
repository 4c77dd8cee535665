//===- Generators.h - One thread's work for each algorithm ------*- C++ -*-===//
//
// Each launches its grid and writes the code that every thread of it runs, as
// `context.config` says.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_CODEGEN_GPU_KERNELS_GENERATORS_H
#define ONNXC_CODEGEN_GPU_KERNELS_GENERATORS_H

#include "codegen/gpu/kernels/KernelContext.h"

namespace onnxc::gpu {

/// A matmul or a dense convolution, in tiles.
void contraction(KernelContext &context, mlir::Operation *op);
/// An nn.attention, or a matmul, a softmax and a matmul.
void attention(KernelContext &context,
               llvm::ArrayRef<mlir::Operation *> anchors);
void dotProducts(KernelContext &context, nn::MatmulOp op);
void reduction(KernelContext &context, nn::ReduceOp op);
/// A softmax or a normalization.
void rowwise(KernelContext &context, mlir::Operation *op);
void scatter(KernelContext &context, nn::ScatterOp op);
/// A depthwise convolution or a pool.
void slideWindow(KernelContext &context, mlir::Operation *op);
/// A kernel without an anchor.
void elementwise(KernelContext &context);

} // namespace onnxc::gpu

#endif // ONNXC_CODEGEN_GPU_KERNELS_GENERATORS_H
