//===- RowTiles.cpp - Cuts a product's result into tiles ------------------===//

#include "codegen/cpu/microkernels/RowTiles.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {

void forEachColumnRun(Code &code, const Extent &first, int64_t width,
                      const Extent &total,
                      function_ref<void(const Extent &, const Extent &)> body) {
  Extent rest = mod(total, width);
  code.when(
      code.lessEqual(rest == 0 ? 0 : first + width, total),
      [&] { body(first, width); },
      [&] { body(floorDiv(total, width) * width, rest); });
}

RowTiles::RowTiles(const Extent &count, int64_t height)
    : count(count), tiles(ceilDiv(count, height)), height(height) {
  // A short last tile is mostly waiting, so 49 rows are 4 * 6 + 5 * 5.
  if (count.isConstant() && count != 0) {
    this->height = ceilDiv(count, tiles).value();
    fullTiles = count.value() - tiles.value() * (this->height - 1);
  }
}

int64_t RowTiles::evenBlocks(int64_t most) const {
  if (!tiles.isConstant() || tiles == 0)
    return most;
  return ceilDiv(tiles, ceilDiv(tiles, most)).value();
}

/// A block of unknown length may be short, so its first few tiles prefetch all
/// the next weights. Later ones ask for them again, which costs nothing.
int64_t RowTiles::shares(int64_t blockTiles) const {
  constexpr int64_t kFewTiles = 4;
  return tiles.isConstant() ? blockTiles : std::min(blockTiles, kFewTiles);
}

Extent RowTiles::begin(const Extent &tile) const {
  return fullTiles < 0 ? tile * height
                       : tile * (height - 1) + min(tile, fullTiles);
}

Extent RowTiles::rowsIn(const Extent &tile) const {
  return fullTiles < 0 ? min(count - tile * height, height)
                       : height - indicator(fullTiles, tile);
}

void RowTiles::emit(Code &code, const Extent &tile,
                    function_ref<void(ShapeRef)> body) const {
  auto withHeight = [&](int64_t rows, bool clamps) {
    Shape numbers;
    for (int64_t i = 0; i < rows; ++i)
      numbers.push_back(clamps ? min(begin(tile) + i, count - 1)
                               : begin(tile) + i);
    body(numbers);
  };
  if (fullTiles >= 0)
    return code.when(
        code.lessEqual(tile + 1, fullTiles), [&] { withHeight(height, false); },
        [&] { withHeight(height - 1, false); });
  if (height == 1)
    return withHeight(1, false);
  // The last tile has one of three heights, which waste fewest rows like this:
  // 1, 2 and 3; 1, 4 and 6; 1, 4 and 8.
  int64_t shorter = height < 7 ? llvm::divideCeilSigned(height * 2, 3)
                               : llvm::divideCeilSigned(height, 2);
  auto fewRows = [&] {
    code.when(
        code.lessEqual(shorter == 1 ? 0 : rowsIn(tile), 1),
        [&] { withHeight(1, false); }, [&] { withHeight(shorter, true); });
  };
  code.when(code.lessEqual(rowsIn(tile), shorter), fewRows,
            [&] { withHeight(height, true); });
}

} // namespace onnxc::cpu
