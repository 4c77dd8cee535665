//===- SumTile.h - Takes a block's sums through the epilogue ----*- C++ -*-===//

#ifndef ONNXC_CODEGEN_GPU_KERNELS_SUMTILE_H
#define ONNXC_CODEGEN_GPU_KERNELS_SUMTILE_H

#include "codegen/elemental/Product.h"
#include "codegen/gpu/kernels/KernelContext.h"

namespace onnxc::gpu {

/// A block's tile of sums, as [slices, rows, pitch] at the start of shared
/// memory. Each multiplier scatters its sums over the threads in its own way.
/// Once they have passed through here, a thread can take adjacent ones.
struct SumTile {
  /// Slices are partial sums, which have yet to be added.
  int64_t rows, columns, slices = 1, sumBytes = 4;

  /// The padding spreads the rows of a fragment over the banks.
  int64_t pitch() const { return columns + 8; }
  int64_t bytes() const { return slices * rows * pitch() * sumBytes; }
  /// Adds the slices, applies the epilogue and stores the results. The tile
  /// starts at `row` and `column` of the matrix `batch` of `product`.
  void finish(const KernelContext &context, const Product &product,
              ShapeRef batch, const Extent &row, const Extent &column) const;
};

} // namespace onnxc::gpu

#endif // ONNXC_CODEGEN_GPU_KERNELS_SUMTILE_H
