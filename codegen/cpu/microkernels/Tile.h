//===- Tile.h - The register tile of every contraction ----------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_CPU_MICROKERNELS_TILE_H
#define ONNXC_CODEGEN_CPU_MICROKERNELS_TILE_H

#include "codegen/elemental/Lanes.h"

namespace onnxc::cpu {

using namespace elemental;

/// In bytes, and in 32-bit words.
constexpr int64_t kCacheLine = 64, kLineWords = kCacheLine / 4;

inline Val sumLanes(Val vector) {
  return foldLanes(vector, [](Val a, Val b) { return a + b; });
}

/// An axis to step along in memory.
struct Axis {
  Extent size, stride;
};
using Axes = llvm::SmallVector<Axis, 4>;

/// The same walk over as few axes as its strides allow.
Axes mergeAxes(llvm::ArrayRef<Axis> axes);
Extent sizeOf(llvm::ArrayRef<Axis> axes);
/// The offset of step `position` of that walk.
Extent offsetAlong(llvm::ArrayRef<Axis> axes, const Extent &position);

/// Packed weights: [count, depth, width], with the strides of those axes.
struct Panels {
  Buffer buffer;
  Extent count, depth;
  int64_t width;
  Shape strides;
  /// In place of memory, for weights that are computed as they are read.
  std::function<Val(const Extent &panel, const Extent &k, const Extent &column,
                    int64_t lanes)>
      compute = nullptr;
};

/// Adds to `sums` the products of the elements in two words; see kernel.dot.
struct Dot {
  Val operator()(Val a, Val b, Val sums) const;

  mlir::Type left, right;
  bool bounded = false;
};

/// The 32-bit words that begin `offset` elements into `buffer`.
Val loadWords(Buffer buffer, const Extent &offset, int64_t lanes = 1);

/// sum[i][j] = the sum over k of rows[i][k] * weights[k][j], all in registers:
/// each step loads a few vectors of weights, and for each row broadcasts one
/// element and multiplies it into them.
struct Tile {
  llvm::SmallVector<Buffer> rows;
  /// How k walks through each row.
  Axes depth;
  /// If set, a step multiplies words of narrow elements.
  std::optional<Dot> dot;
  /// Whether the lanes are neighbouring steps, and each vector one column.
  bool alongDepth = false;
  /// The weights of step `k`, for one of `vectors` registers' worth of columns.
  std::function<Val(const Extent &k, int64_t vector)> weightsAt;
  /// Where those of k = 0 are in the panels, unless they are computed.
  llvm::SmallVector<Buffer> weights;
  /// The distance between the weights of one k and the next.
  Extent weightStride;
  /// Of one register.
  int64_t lanes = 1;
  int64_t vectors = 1;
  /// What the sums start with, row by row, unless that is zero.
  Vals starts;
  /// Further steps, each with an offset into the rows and weights of its own.
  struct Extra {
    Extent count;
    Buffer offsets, weights;
  };
  Extra extra;
  /// Memory to prefetch on the way, at so many bytes for each k.
  llvm::SmallVector<Buffer> ahead;
  int64_t aheadBytes = 0;

  /// A tile with no rows yet, for `columns` columns of `panels` from `first`.
  /// They may lie in several panels; any past the last repeat it.
  Tile(const Panels &panels, const Extent &first, int64_t columns,
       int64_t registerLanes);

  /// Has `count` lanes run along the depth, whose last axis they must divide.
  /// The panels are one column wide.
  void turn(int64_t count);
  /// Has this tile, the `number`th of `count` on the same weights, prefetch its
  /// share of those that lie `distance` further on.
  void prefetchShare(const Extent &distance, const Extent &number,
                     int64_t count);
  /// Emits the loops, and gives the sums row by row.
  Vals sum(mlir::Type element) const;
  /// The same, and stores row i at `target[i * stride]`.
  void emit(Buffer target, const Extent &stride) const;
};

/// Calls `body` for the `width` columns from `first`, a multiple of `width`, or
/// in another branch for what is left of `total`.
void forEachColumnRun(
    Code &code, const Extent &first, int64_t width, const Extent &total,
    llvm::function_ref<void(const Extent &first, const Extent &count)> body);

/// Cuts `count` rows into tiles of at most `height`.
class RowTiles {
public:
  RowTiles(const Extent &count, int64_t height);

  Extent size() const { return tiles; }
  /// At most `most` tiles, chosen so that all blocks are about as long.
  int64_t evenBlocks(int64_t most) const;
  /// Among how many tiles of such a block to share out the prefetching.
  int64_t shares(int64_t blockTiles) const;
  Extent begin(const Extent &tile) const;
  Extent rowsIn(const Extent &tile) const;
  /// Calls `body`, in a branch for each height that `tile` may have, with the
  /// number of each row. A spare row repeats the last.
  void emit(Code &code, const Extent &tile,
            llvm::function_ref<void(ShapeRef rows)> body) const;

private:
  Extent count, tiles;
  int64_t height;
  /// If not negative, this many tiles are full and the rest one row shorter.
  int64_t fullTiles = -1;
};

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_MICROKERNELS_TILE_H
