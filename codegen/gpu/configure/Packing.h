//===- Packing.h - Lays out the operands of products ------------*- C++ -*-===//
//
// All of this is for a matmul or a dense convolution that is not packed yet.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_CODEGEN_GPU_CONFIGURE_PACKING_H
#define ONNXC_CODEGEN_GPU_CONFIGURE_PACKING_H

#include "codegen/gpu/configure/Algorithm.h"

namespace onnxc::gpu {

/// Whether a matmul always has so few rows or columns that it takes no longer
/// than reading its other operand.
bool isMatrixVectorProduct(const Workload &workload);
/// Such a matmul as a sum of products, which fusion can give a prologue.
nn::Tensor spellAsReduction(nn::Builder &builder, nn::MatmulOp op);

/// The depth of `op` once packed: constant weights are padded to whole chunks.
Extent packedDepth(mlir::Operation *op);
/// The length of the axis that a split of the depth would cut: all of a
/// matmul's depth, or a convolution's channels. It is 0 if `op` cannot be
/// split.
int64_t splittableLength(mlir::Operation *op);
/// The product with transposed weights, as the sum of `split` partial products.
nn::Tensor packForTiles(const Workload &workload, int64_t split);

} // namespace onnxc::gpu

#endif // ONNXC_CODEGEN_GPU_CONFIGURE_PACKING_H
