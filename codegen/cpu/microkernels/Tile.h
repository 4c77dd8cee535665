//===- Tile.h - The loops around a microkernel ------------------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_CPU_MICROKERNELS_TILE_H
#define ONNXC_CODEGEN_CPU_MICROKERNELS_TILE_H

#include "codegen/cpu/microkernels/Axes.h"
#include "codegen/cpu/microkernels/Microkernel.h"

namespace onnxc::cpu {

/// In bytes, and in 32-bit words.
constexpr int64_t kCacheLine = 64, kLineWords = kCacheLine / 4;

/// Packed weights as [count, depth, width], with the strides of those axes.
struct Panels {
  Buffer buffer;
  Extent count;
  int64_t width;
  Shape strides;
  /// In place of memory, for weights that are computed as they are read.
  std::function<Val(const Extent &panel, const Extent &k, const Extent &column,
                    int64_t lanes)>
      compute = nullptr;
};

/// The weights of step `k`, for one of a tile's registers of columns.
using WeightsAt = std::function<Val(const Extent &k, int64_t vector)>;

/// A few rows times a few registers of columns, summed in registers:
///
///     for k in depth:
///       for i in rows:
///         for j in vectors:
///           sums[i][j] = multiply(rows[i][k], weightsAt(k, j), sums[i][j])
struct Tile {
  /// A tile with no rows yet, for `columns` columns of `panels` from `first`.
  /// They may lie in several panels; any past the last repeat it.
  Tile(std::shared_ptr<Microkernel> microkernel, const Panels &panels,
       const Extent &first, int64_t columns);

  int64_t lanes() const { return microkernel->traits.lanes; }

  /// Has this tile, the `number`th of `count` on the same weights, prefetch its
  /// share of those that lie `distance` further on.
  void prefetchShare(const Extent &distance, const Extent &number,
                     int64_t count);

  Vals zeros(mlir::Type element) const;
  /// `sums` after one step, which is `offset` into each row.
  Vals step(Vals sums, ValsRef weights, const Extent &offset) const;
  /// `sums` after all steps of the depth.
  Vals accumulate(ValsRef sums) const;
  /// Stores row i at `target[i * stride]`.
  void store(ValsRef sums, Buffer target, const Extent &stride) const;
  /// All of those in turn.
  void emit(Buffer target, const Extent &stride) const {
    store(accumulate(zeros(target.element)), target, stride);
  }

  std::shared_ptr<Microkernel> microkernel;
  llvm::SmallVector<Buffer> rows;
  /// How the steps walk through each row.
  Axes depth;
  /// The steps in one trip of the innermost loop; 0 leaves that to the tile.
  int64_t unroll = 0;
  int64_t vectors;
  WeightsAt weightsAt;
  /// Where each vector's weights start, unless they are computed.
  llvm::SmallVector<Buffer> weights;
  /// The distance between the weights of one step and the next.
  Extent weightStride;
  /// Memory to prefetch on the way, at so many bytes for each step.
  struct Stream {
    Buffer start;
    int64_t bytes;
  };
  llvm::SmallVector<Stream> ahead;
};

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_MICROKERNELS_TILE_H
