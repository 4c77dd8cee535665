//===- Indexing.cpp - How indices pass through views ----------------------===//

#include "dialects/nn/Indexing.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace onnxc::nn {

Shape addIndices(Shape a, ShapeRef b) {
  for (auto [x, y] : llvm::zip(a, b))
    x += y;
  return a;
}

Extent dot(ShapeRef index, ShapeRef strides) {
  Extent offset = 0;
  for (auto [position, stride] : llvm::zip(index, strides))
    offset += position * stride;
  return offset;
}

static SmallVector<int64_t> longAxes(ShapeRef shape) {
  SmallVector<int64_t> axes;
  for (auto [axis, extent] : llvm::enumerate(shape))
    if (extent != 1)
      axes.push_back(int64_t(axis));
  return axes;
}

SmallVector<AxisGroup> matchAxes(ShapeRef from, ShapeRef to) {
  SmallVector<int64_t> fromAxes = longAxes(from), toAxes = longAxes(to);
  ArrayRef<int64_t> left = fromAxes, right = toAxes;
  // Extents that are equal may have different formulas, and then all the axes
  // between two such places fall into one run. So work in from both ends.
  SmallVector<AxisGroup> groups;
  while (left.size() > 1 && right.size() > 1 && from[left[0]] == to[right[0]] &&
         from[left[0]] != 0)
    groups.push_back({{left.consume_front()}, {right.consume_front()}});
  size_t leading = groups.size();
  while (!left.empty() || !right.empty()) {
    AxisGroup group;
    Extent leftSize = 1, rightSize = 1;
    auto grow = [](ArrayRef<int64_t> &rest, auto &run, ShapeRef shape) {
      run.insert(run.begin(), rest.back());
      return shape[rest.consume_back()];
    };
    do {
      bool leftIsShort = exactDiv(rightSize, leftSize).has_value() ||
                         provesLess(leftSize, rightSize);
      if (right.empty() || (leftIsShort && !left.empty()))
        leftSize *= grow(left, group.from, from);
      else
        rightSize *= grow(right, group.to, to);
    } while ((leftSize != rightSize || leftSize == 0) &&
             !(left.empty() && right.empty()));
    groups.insert(groups.begin() + leading, group);
  }
  return groups;
}

static Shape pick(ShapeRef values, ArrayRef<int64_t> axes) {
  return llvm::map_to_vector<4>(axes, [&](int64_t i) { return values[i]; });
}

Shape reshapeIndex(ShapeRef index, ShapeRef from, ShapeRef to) {
  Shape result(to.size());
  for (const AxisGroup &group : matchAxes(from, to)) {
    Extent offset = linearize(pick(index, group.from), pick(from, group.from));
    for (auto [axis, position] :
         llvm::zip(group.to, delinearize(offset, pick(to, group.to))))
      result[axis] = position;
  }
  return result;
}

Shape indexIntoInput(Operation *view, ShapeRef index) {
  Shape input = shapeOf(view->getOperand(0));
  Shape output = shapeOf(view->getResult(0)), result(index);
  if (isa<ReshapeOp>(view))
    return reshapeIndex(index, output, input);
  if (auto transpose = dyn_cast<TransposeOp>(view))
    return pick(index, invertPermutationVector(transpose.getOrder()));
  if (auto slice = dyn_cast<SliceOp>(view)) {
    for (auto [position, start, step] :
         llvm::zip(result, slice.getStarts(), slice.getSteps()))
      position = start + step * position;
    return result;
  }
  for (auto [position, from, to] : llvm::zip(result, input, output))
    if (from != to)
      position *= indicator(2, from);
  return result;
}

bool Strided::isDense(ShapeRef shape) const {
  Extent expected = 1;
  for (auto [extent, stride] : llvm::reverse(llvm::zip(shape, strides))) {
    if (extent != 1 && stride != expected)
      return false;
    expected *= extent;
  }
  return true;
}

std::optional<Strided> asStrided(Value tensor,
                                 function_ref<bool(Operation *)> isStored) {
  Shape counters;
  for (auto [axis, extent] : llvm::enumerate(shapeOf(tensor)))
    counters.push_back(
        extent == 1 ? 0
                    : Extent::counter("%axis" + std::to_string(axis), extent));
  Shape index = counters;
  for (Operation *op = tensor.getDefiningOp();
       isView(op) && !(isStored && isStored(op)); op = tensor.getDefiningOp()) {
    index = indexIntoInput(op, index);
    tensor = op->getOperand(0);
  }

  Strided strided{tensor, linearize(index, shapeOf(tensor)), {}};
  for (const Extent &counter : counters) {
    Extent origin = substitute(strided.offset, counter, 0);
    Extent stride = substitute(strided.offset, counter, 1) - origin;
    auto isUsed = [&](const Extent &other) { return stride.uses(other); };
    if (strided.offset != origin + stride * counter ||
        llvm::any_of(counters, isUsed))
      return std::nullopt;
    strided.strides.push_back(stride);
    strided.offset = origin;
  }
  return strided;
}

void markStored(Value tensor) {
  if (Operation *op = tensor.getDefiningOp())
    op->setAttr(kStoredAttr, UnitAttr::get(op->getContext()));
}

bool isMarkedStored(Operation *op) { return op->hasAttr(kStoredAttr); }

void markRecomputed(Value tensor) {
  if (Operation *op = sourceOfViews(tensor); isElemental(op))
    op->setAttr(kRecomputedAttr, UnitAttr::get(op->getContext()));
}

bool isMarkedRecomputed(Operation *op) {
  return op && op->hasAttr(kRecomputedAttr);
}

Operation *sourceOfViews(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  return isView(op) ? sourceOfViews(op->getOperand(0)) : op;
}

} // namespace onnxc::nn
