//===- Generators.cpp - Operators that make a tensor from little ----------===//

#include "lowering/onnx-to-nn/core/Helpers.h"
#include "lowering/onnx-to-nn/core/Operators.h"
#include "lowering/onnx-to-nn/core/Strings.h"

namespace onnxc::lowering {

static Tensor lowerConstant(Node &node) {
  mlir::ElementsAttr value = node.getElements("value");
  if (!value)
    fail(Problem::BadAttribute, "the attribute 'value' is missing");
  return constantOf(node, value);
}

static Tensor lowerConstantOfShape(Node &node) {
  Builder &b = node.builder;
  Tensor value =
      node.has("value") ? lowerConstant(node) : b.scalar(0, b.getF32Type());
  return broadcastTo(toScalar(value), bindSizes(node.input(0), "the extents"));
}

/// A scalar as an extent, if it is a whole number that extents can express.
static std::optional<Extent> wholeValue(Tensor x) {
  if (!isFloat(x)) {
    std::optional<Shape> known = x.extents();
    return known ? std::optional(known->front()) : std::nullopt;
  }
  if (std::optional<double> value = x.splat()) {
    bool whole = std::abs(*value) < 0x1p53 && *value == std::floor(*value);
    return whole ? std::optional<Extent>(static_cast<int64_t>(*value))
                 : std::nullopt;
  }
  auto converted = x.value().getDefiningOp<MapOp>();
  if (!converted || converted.getFn() != Fn::Cast || isHalf(x.elementType()))
    return std::nullopt;
  return wholeValue(x.builder().wrap(converted.getInputs().front()));
}

static Extent rangeLength(Tensor start, Tensor limit, Tensor delta) {
  if (delta.splat() == 0.0)
    fail(Problem::BadValue, "the step must not be 0");
  std::optional<Extent> from = wholeValue(start), to = wholeValue(limit),
                        step = wholeValue(delta);
  if (from && to && step && provesLess(0, *step))
    return ceilDiv(max(*to - *from, 0), *step);
  if (from && to && step && provesLess(*step, 0))
    return ceilDiv(max(*from - *to, 0), -*step);
  Tensor span = isFloat(start) ? toF64(limit) - toF64(start)
                               : toF64(toI64(limit) - toI64(start));
  return bindScalar(maximum(ceil(span / toF64(delta)), 0));
}

static Tensor lowerRange(Node &node) {
  Tensor start = toScalar(node.input(0)), delta = toScalar(node.input(2));
  Extent length = rangeLength(start, toScalar(node.input(1)), delta);
  Tensor steps = cast(node.builder.arange(length), start.elementType());
  return steps * delta + start;
}

static Tensor lowerEyeLike(Node &node) {
  Tensor x = node.input(0, 2);
  return cast(equal(positions(x, 1) - positions(x, 0), node.getInt("k")),
              node.getElementType("dtype", x.elementType()));
}

static Tensor lowerOneHot(Node &node) {
  Tensor indices = toI64(node.input(0)), values = flatten(node.input(2));
  requireShape(values, {2}, "the values");
  Extent depth = bindSizes(toScalar(node.input(1)), "the depth").front();
  int64_t rank = indices.rank() + 1;
  int64_t axis = checkedAxis(node.getInt("axis"), rank);
  Tensor hot = unsqueeze(where(indices < 0, indices + depth, indices), axis);
  return where(equal(hot, alongAxis(node.builder.arange(depth), axis, rank)),
               pick(values, 0, 1), pick(values, 0, 0));
}

void addGenerators(OperatorTable &table) {
  table.add("Constant", lowerConstant);
  table.add("ConstantOfShape", lowerConstantOfShape);
  table.addWidened("Range", lowerRange);
  table.add("EyeLike", lowerEyeLike);
  table.add("OneHot", lowerOneHot);
}

} // namespace onnxc::lowering
