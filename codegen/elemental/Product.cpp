//===- Product.cpp - A matmul or a convolution, as matrices ---------------===//

#include "codegen/elemental/Product.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::elemental {

Product::Product(Operation *op)
    : op(op), channels(shapeOf(op->getOperand(0)).back()) {
  Shape result = shapeOf(op->getResult(0));
  columns = result.pop_back_val();
  auto conv = dyn_cast<ConvOp>(op);
  if (!conv) {
    rows = result.pop_back_val();
    batch = result;
    return;
  }
  auto groups = int64_t(conv.getGroups());
  batch = {groups};
  rows = product(result);
  columns = floorDiv(columns, groups);
  channels = floorDiv(channels, groups);
  taps = product(toShape(conv.getWindow())).value();
}

Shape Product::resultIndex(ShapeRef batchIndex, const Extent &row,
                           const Extent &column) const {
  Shape index(batchIndex);
  if (isa<MatmulOp>(op)) {
    index.append({row, column});
    return index;
  }
  index = delinearize(row, ShapeRef(shapeOf(op->getResult(0))).drop_back());
  index.push_back(batchIndex[0] * columns + column);
  return index;
}

} // namespace onnxc::elemental
