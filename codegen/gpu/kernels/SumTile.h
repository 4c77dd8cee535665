//===- SumTile.h - Takes a block's sums through the epilogue ----*- C++ -*-===//

#ifndef ONNXC_CODEGEN_GPU_KERNELS_SUMTILE_H
#define ONNXC_CODEGEN_GPU_KERNELS_SUMTILE_H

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

  /// The matrix that the tile is a part of, and where it starts in that.
  struct Place {
    Extent rows, columns, firstRow, firstColumn;
    mlir::Type element;
    /// Of the matrix's elements in their tensor.
    llvm::function_ref<Shape(const Extent &row, const Extent &column)> indexOf;
  };
  using Sink = llvm::function_ref<void(llvm::ArrayRef<Result>, const Lanes &)>;
  /// Adds the slices, and gives `sink` this thread's results, a few at a time.
  void drain(const KernelContext &context, const Place &place, Sink sink) const;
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
