//===- Patches.cpp - Cuts a convolution into patches ----------------------===//

#include "codegen/cpu/kernels/Patches.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {

/// The axes of the input along which the window has several taps.
static SmallVector<int64_t, 2> longAxes(ConvOp op) {
  SmallVector<int64_t, 2> axes;
  for (auto [i, taps] : llvm::enumerate(op.getWindow()))
    if (taps > 1)
      axes.push_back(int64_t(i) + 1);
  return axes;
}

PatchAxis::PatchAxis(ConvOp op, int64_t axis, int64_t edge)
    : axis(axis), scheme(1, 1), dilation(1),
      inputs(shapeOf(op.getInput())[axis]),
      outputs(shapeOf(op.getType())[axis]) {
  if (axis == 0)
    return;
  scheme = {edge, op.getWindow()[axis - 1], elementTypeOf(op).isInteger()};
  dilation = op.getDilations()[axis - 1];
  padding = op.getLow()[axis - 1];
}

Patches::Patches(ConvOp op, int64_t edge)
    : down(op, longAxes(op).size() == 2 ? longAxes(op).front() : 0, edge),
      across(op, longAxes(op).back(), edge), grid(shapeOf(op.getType())) {
  grid.pop_back();
  grid[down.axis] = down.patches();
  grid[across.axis] = across.patches();
}

SmallVector<int64_t, 3> Patches::edgesFor(ConvOp op) {
  Shape input = shapeOf(op.getInput()), result = shapeOf(op.getType());
  for (auto [i, taps] : llvm::enumerate(op.getWindow())) {
    bool isPadded = op.getLow()[i] != 0 || input[i + 1] != result[i + 1];
    if (op.getStrides()[i] != 1 || (taps == 1 && isPadded))
      return {};
  }
  SmallVector<int64_t, 2> axes = longAxes(op);
  auto tapsOn = [&](int64_t axis) { return op.getWindow()[axis - 1]; };
  // Rounding errors multiply from axis to axis, so two allow only 6 points
  // each.
  if (axes.size() == 2 && tapsOn(axes[0]) == 3 && tapsOn(axes[1]) == 3)
    return {2, 4};
  // Eight whole points would take numbers past 16 bits.
  bool isWhole = elementTypeOf(op).isInteger();
  SmallVector<int64_t, 3> edges;
  if (axes.size() == 1 && tapsOn(axes[0]) >= 3)
    for (int64_t points : {4, 6, 8})
      if (points > tapsOn(axes[0]) && (points < 8 || !isWhole))
        edges.push_back(points + 1 - tapsOn(axes[0]));
  return edges;
}

Shape Patches::indexOf(ShapeRef place, const Extent &row, const Extent &column,
                       const Extent &channel) const {
  Shape index(place);
  index[down.axis] = row;
  index[across.axis] = column;
  index.push_back(channel);
  return index;
}

} // namespace onnxc::cpu
