//===- RowTiles.h - Cuts a product's result into tiles ----------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_CPU_MICROKERNELS_ROWTILES_H
#define ONNXC_CODEGEN_CPU_MICROKERNELS_ROWTILES_H

#include "codegen/elemental/Lanes.h"

namespace onnxc::cpu {

using namespace elemental;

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

#endif // ONNXC_CODEGEN_CPU_MICROKERNELS_ROWTILES_H
