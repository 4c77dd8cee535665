//===- Levels.cpp - One model for several CPUs ----------------------------===//

#include "codegen/cpu/Levels.h"

#include "codegen/cpu/CostModel.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;

namespace onnxc::cpu {

/// Shrinks a tile of [rows, columns, panel] to the registers of `target`: the
/// most columns that divide the panel and leave room for a few rows.
static void retile(Operation *op, const Target &target) {
  constexpr int64_t kFewRows = 6;
  auto tile = op->getAttrOfType<DenseI64ArrayAttr>("tile");
  if (!tile || tile.size() != 3)
    return;
  int64_t rows = tile[0], panel = tile[2];
  int64_t lanes = lanesOf(
      target,
      getElementTypeOrSelf(op->getResult(0)).getIntOrFloatBitWidth() / 8);
  int64_t registers = target.vectorRegisters - (target.hasFma ? 1 : 2);
  int64_t vectors =
      std::max<int64_t>(registers / (std::min(rows, kFewRows) + 1), 1);
  while (vectors > 1 && panel % (vectors * lanes))
    --vectors;
  op->setAttr("tile",
              DenseI64ArrayAttr::get(
                  op->getContext(), {std::min(rows, registers / vectors - 1),
                                     std::gcd(vectors * lanes, panel), panel}));
}

void splitLevels(ModuleOp module) {
  SmallVector<Target, 1> targets = Target::of(module).levels();
  if (targets.size() == 1)
    return;
  SmallVector<ModuleOp> copies;
  for (const Target &target : targets) {
    ModuleOp copy = copies.emplace_back(module.clone());
    copy.removeSymNameAttr();
    target.attachTo(copy);
    if (copies.size() > 1)
      copy.walk([&](Operation *op) { retile(op, target); });
  }
  module.getBody()->clear();
  for (ModuleOp copy : copies)
    module.push_back(copy);
}

} // namespace onnxc::cpu
