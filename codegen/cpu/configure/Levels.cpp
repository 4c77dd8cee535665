//===- Levels.cpp - One model for several CPUs ----------------------------===//

#include "codegen/cpu/configure/Levels.h"

#include "codegen/cpu/configure/CostModel.h"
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
  op.setTile(ArrayRef<int64_t>{tile.rows, tile.columns, panel});
}

/// Puts before each level its variants with the dot-product instructions that
/// the model can use, where CPUs of that level may have them.
static SmallVector<Target> withDotVariants(ArrayRef<Target> levels,
                                           ModuleOp module) {
  bool hasBytes = false, hasHalves = false;
  module.walk([&](Operation *op) {
    if (!isa<nn::MatmulOp, nn::ConvOp>(op))
      return;
    Type input = nn::elementTypeOf(op->getOperand(0));
    hasBytes |= input.isUnsignedInteger(8) &&
                input != nn::elementTypeOf(op->getResult(0));
    hasHalves |= input.isBF16();
  });
  SmallVector<Target> all;
  for (const Target &level : levels) {
    bool isWide = level.has("avx512vl");
    Target variant = level;
    size_t best = all.size();
    auto add = [&](StringRef feature) {
      variant.features +=
          (variant.features.empty() ? "+" : ",+") + feature.str();
      all.insert(all.begin() + best, variant);
    };
    all.push_back(level);
    if (hasBytes && variant.integersPerDot != 4 && level.has("avx2") &&
        (isWide || !level.has("avx512f"))) {
      variant.integersPerDot = 4;
      add(isWide ? "avx512vnni" : "avxvnni");
    }
    if (hasHalves && variant.halvesPerDot != 2 && isWide) {
      variant.halvesPerDot = 2;
      add("avx512bf16");
    }
  }
  return all;
}

void splitLevels(ModuleOp module) {
  SmallVector<Target, 1> targets = Target::of(module).levels();
  if (targets.size() == 1)
    return;
  SmallVector<ModuleOp> copies;
  for (const Target &target : withDotVariants(targets, module)) {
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
