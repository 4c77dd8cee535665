//===- Contraction.h - A product, as its blocks see it ----------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_GPU_KERNELS_CONTRACTION_H
#define ONNXC_CODEGEN_GPU_KERNELS_CONTRACTION_H

#include "codegen/gpu/configure/CostModel.h"
#include "codegen/gpu/kernels/Staging.h"

namespace onnxc::gpu {

/// A tile of a product's sums, at the start of shared memory. Passing through
/// there lets each thread take adjacent results through the epilogue, whichever
/// way they were computed, and lets one copy of that serve them all.
struct SumTile {
  /// Slices are partial sums, to be added.
  int64_t rows, columns, slices = 1;

  int64_t pitch() const { return Tiling::pitchOf(columns); }
  /// For the tile at `row` and `column` of one matrix of the result of `op`.
  void finish(const KernelContext &context, mlir::Operation *op, ShapeRef batch,
              const Extent &row, const Extent &column) const;
};

} // namespace onnxc::gpu

#endif // ONNXC_CODEGEN_GPU_KERNELS_CONTRACTION_H
