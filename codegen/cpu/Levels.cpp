//===- Levels.cpp - One model for several CPUs ----------------------------===//

#include "codegen/cpu/Levels.h"

#include "codegen/cpu/CostModel.h"
#include "dialects/nn/NN.h"

using namespace mlir;

namespace onnxc::cpu {

/// Chooses the tile of a contraction afresh, on the panels that it has.
template <typename Op>
static void retile(Op op, const Target &target) {
  int64_t panel = op.getTile() ? op.getTile()->back() : 1;
  if (panel == 1)
    return;
  nn::Shape rows = nn::shapeOf(op.getType());
  nn::Extent columns = rows.pop_back_val();
  if constexpr (std::is_same_v<Op, nn::ConvOp>) {
    columns = floorDiv(columns, int64_t(op.getGroups()));
    for (nn::Extent &extent : llvm::drop_begin(rows))
      extent = ceilDiv(extent, int64_t(op.getWinograd().value_or(1)));
  } else {
    rows = {rows.back()};
  }
  TileShape tile = chooseTile(target, nn::byteWidth(nn::elementTypeOf(op)),
                              nn::product(rows), columns);
  op.setTile(ArrayRef<int64_t>{tile.rows, tile.columns, panel});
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
    copy.walk([&](nn::MatmulOp op) { retile(op, target); });
    copy.walk([&](nn::ConvOp op) { retile(op, target); });
  }
  module.getBody()->clear();
  for (ModuleOp copy : copies)
    module.push_back(copy);
}

} // namespace onnxc::cpu
