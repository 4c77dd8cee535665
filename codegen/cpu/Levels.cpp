//===- Levels.cpp - One model for several CPUs ----------------------------===//

#include "codegen/cpu/Levels.h"

#include "codegen/cpu/CostModel.h"
#include "codegen/cpu/Pairs.h"
#include "dialects/nn/NN.h"

using namespace mlir;

namespace onnxc::cpu {

/// Chooses the tile of a contraction afresh, on the panels that it has.
template <typename Op>
static void retile(Op op, const Target &target) {
  if (!op.getTile())
    return;
  int64_t width = (*op.getTile())[1], panel = (*op.getTile())[2];
  if (panel == 1)
    return op.setTile(
        ArrayRef<int64_t>{turnedTile(target, width).rows, width, 1});
  nn::Shape rows = nn::shapeOf(op.getType());
  nn::Extent columns = rows.pop_back_val();
  if constexpr (std::is_same_v<Op, nn::ConvOp>) {
    columns = floorDiv(columns, int64_t(op.getGroups()));
    for (nn::Extent &extent : llvm::drop_begin(rows))
      extent = ceilDiv(extent, int64_t(op.getWinograd().value_or(1)));
  } else {
    rows = {rows.back()};
  }
  Type input = nn::elementTypeOf(op.getInput());
  TileShape tile =
      input == nn::elementTypeOf(op)
          ? chooseTile(target, nn::byteWidth(input), nn::product(rows), columns)
          : chooseDotTile(target, input, nn::product(rows), columns);
  if (!target.hasAdders)
    op->removeAttr(kPairedAttr);
  if (op->hasAttr(kPairedAttr))
    tile = choosePairedTile(target);
  op.setTile(ArrayRef<int64_t>{tile.rows, tile.columns, panel});
}

/// Puts before each level twins with the dot products and the adders that the
/// model can use, where CPUs of that level may have them.
static SmallVector<Target> withTwins(ArrayRef<Target> levels, ModuleOp module) {
  bool hasBytes = false, hasHalves = false, hasPairs = false;
  module.walk([&](Operation *op) {
    if (!isa<nn::MatmulOp, nn::ConvOp>(op))
      return;
    Type input = nn::elementTypeOf(op->getOperand(0));
    hasBytes |= input.isUnsignedInteger(8) &&
                input != nn::elementTypeOf(op->getResult(0));
    hasHalves |= input.isBF16();
    hasPairs |= op->hasAttr(kPairedAttr);
  });
  SmallVector<Target> all;
  for (const Target &level : levels) {
    bool isWide = level.has("avx512vl");
    Target twin = level;
    size_t best = all.size();
    auto add = [&](StringRef feature) {
      twin.features += (twin.features.empty() ? "+" : ",+") + feature.str();
      all.insert(all.begin() + best, twin);
    };
    all.push_back(level);
    if (hasBytes && twin.integersPerDot != 4 && level.has("avx2") &&
        (isWide || !level.has("avx512f"))) {
      twin.integersPerDot = 4;
      add(isWide ? "avx512vnni" : "avxvnni");
    }
    if (hasHalves && twin.halvesPerDot != 2 && isWide) {
      twin.halvesPerDot = 2;
      add("avx512bf16");
    }
    if (hasPairs && !level.hasAdders && mayHaveAdders(level)) {
      // Of the CPUs with adders, only those with AVX-512 have dot products.
      if (!isWide)
        twin = level;
      twin.hasAdders = true;
      add("sse4a,+vaes"); // How the run-time check tells them.
    }
  }
  return all;
}

void splitLevels(ModuleOp module) {
  SmallVector<Target, 1> targets = Target::of(module).levels();
  if (targets.size() == 1)
    return;
  SmallVector<ModuleOp> copies;
  for (const Target &target : withTwins(targets, module)) {
    ModuleOp copy = copies.emplace_back(module.clone());
    copy.removeSymNameAttr();
    target.attachTo(copy);
    copy.walk([&](nn::MatmulOp op) { retile(op, target); });
    copy.walk([&](nn::ConvOp op) { retile(op, target); });
  }
  module.getBody()->clear();
  for (ModuleOp copy : copies)
    module.push_back(copy);
}

} // namespace onnxc::cpu
