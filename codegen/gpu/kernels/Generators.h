//===- Generators.h - One thread's work for each kind of anchor -*- C++ -*-===//

#ifndef ONNXC_CODEGEN_GPU_KERNELS_GENERATORS_H
#define ONNXC_CODEGEN_GPU_KERNELS_GENERATORS_H

#include "codegen/gpu/kernels/Stage.h"

namespace onnxc::gpu {

/// For a kernel without an anchor.
void elementwise(Stage &stage);
void generate(Stage &stage, nn::ScatterOp op);
void generate(Stage &stage, nn::ReduceOp op);
void generate(Stage &stage, nn::SoftmaxOp op);
void generate(Stage &stage, nn::NormalizeOp op);
void generate(Stage &stage, nn::PoolOp op);
void depthwiseConv(Stage &stage, nn::ConvOp op);
/// A matmul or a dense convolution.
void contraction(Stage &stage, mlir::Operation *op, bool tf32);
void attention(Stage &stage, nn::MatmulOp first, nn::SoftmaxOp softmax,
               nn::MatmulOp second);

} // namespace onnxc::gpu

#endif // ONNXC_CODEGEN_GPU_KERNELS_GENERATORS_H
