//===- SumTile.h - Takes a block's sums through the epilogue ----*- C++ -*-===//

#ifndef ONNXC_CODEGEN_GPU_KERNELS_SUMTILE_H
#define ONNXC_CODEGEN_GPU_KERNELS_SUMTILE_H

#include "codegen/elemental/Product.h"
#include "codegen/gpu/kernels/KernelContext.h"

namespace onnxc::gpu {

/// A block's tile of sums, as [slices * rows, columns] at the start of shared
/// memory. Each multiplier scatters its sums over the threads in its own way.
/// Once they have passed through here, a thread can take adjacent ones.
struct SumTile {
  /// Slices are partial sums, which have yet to be added.
  int64_t rows, columns, slices = 1, sumBytes = 4;

  int64_t bytes() const;
  /// Stores one sum, or two from an even column on.
  void store(const KernelContext &context, const Extent &row,
             const Extent &column, Val sums) const;

  using Sink = llvm::function_ref<void(llvm::ArrayRef<Result>, const Lanes &)>;
  /// Adds the slices, and gives `sink` this thread's results, a few at a time.
  /// The tile starts at `row` and `column` of the matrix `batch` of `product`.
  void drain(const KernelContext &context, const Product &product,
             ShapeRef batch, const Extent &row, const Extent &column,
             Sink sink) const;
  /// The same, through the epilogue and on to the kernel's result.
  void finish(const KernelContext &context, const Product &product,
              ShapeRef batch, const Extent &row, const Extent &column) const;
};

/// What the blocks of a split leave for its second launch: `split` tensors of
/// one shape, in scratch memory.
struct PartialResults {
  void store(const Extent &part, llvm::ArrayRef<Result> results,
             const Lanes &lanes) const;
  Val load(const Extent &part, ShapeRef index, const Lanes &lanes) const;

  Buffer buffer;
  Shape shape;
};

} // namespace onnxc::gpu

#endif // ONNXC_CODEGEN_GPU_KERNELS_SUMTILE_H
