//===- Generators.h - One thread's work for each kind of anchor -*- C++ -*-===//

#ifndef ONNXC_CODEGEN_GPU_KERNELS_GENERATORS_H
#define ONNXC_CODEGEN_GPU_KERNELS_GENERATORS_H

#include "codegen/gpu/kernels/KernelContext.h"

namespace onnxc::gpu {

/// For a kernel without an anchor.
void elementwise(KernelContext &context);
void generate(KernelContext &context, nn::ScatterOp op);
void generate(KernelContext &context, nn::ReduceOp op);
void generate(KernelContext &context, nn::SoftmaxOp op);
void generate(KernelContext &context, nn::NormalizeOp op);
void generate(KernelContext &context, nn::PoolOp op);
void depthwiseConv(KernelContext &context, nn::ConvOp op);
/// A matmul or a dense convolution.
void contraction(KernelContext &context, mlir::Operation *op, bool tf32);
void attention(KernelContext &context, nn::MatmulOp first,
               nn::SoftmaxOp softmax, nn::MatmulOp second);

} // namespace onnxc::gpu

#endif // ONNXC_CODEGEN_GPU_KERNELS_GENERATORS_H
