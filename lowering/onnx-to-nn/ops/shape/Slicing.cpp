//===- Slicing.cpp - Slice, and what is known of its extents --------------===//

#include "dialects/nn/Evaluate.h"
#include "dialects/nn/Rewriting.h"
#include "lowering/onnx-to-nn/core/Helpers.h"
#include "lowering/onnx-to-nn/core/Operators.h"
#include "lowering/onnx-to-nn/ops/shape/Axes.h"
#include "support/symbolic/Cases.h"

namespace onnxc::lowering {

/// One of Slice's bounds, counted from the front and clamped to [low, high].
static Extent sliceBound(const Extent &bound, const Extent &extent,
                         const Extent &low, const Extent &high) {
  if (bound.isConstant() && !extent.isConstant() &&
      std::abs(bound.value()) >= kUnbounded)
    return bound.value() > 0 ? high : min(low, high);
  return min(max(bound + extent * indicator(bound, -1), low), high);
}

/// `end - start`, in a form that shows `x[-1:]` to have min(n, 1) elements.
static Extent distance(const Extent &start, const Extent &end) {
  const Atom *clamped = start.asAtom();
  return clamped && clamped->kind == Atom::Max
             ? min(end - clamped->lhs, end - clamped->rhs)
             : end - start;
}

namespace {
/// A run-time integer, as one element of a tensor plus a known amount.
struct Shifted {
  mlir::Value source;
  int64_t index;
  Extent amount;
};
} // namespace

/// The same integer, from an operand of the op that gives it.
static std::optional<Shifted> traceOperand(Shifted x) {
  mlir::Operation *op = x.source.getDefiningOp();
  auto isWide = [](mlir::Value value) {
    Type type = elementTypeOf(value);
    return type.isSignlessInteger(32) || type.isSignlessInteger(64);
  };
  if (!op || !llvm::all_of(op->getOperands(), isWide))
    return std::nullopt;
  if (llvm::isa<ReshapeOp>(op) ||
      (isMap(op, Fn::Cast) && elementTypeOf(x.source).isInteger(64)))
    return Shifted{op->getOperand(0), x.index, x.amount};
  if (auto joined = llvm::dyn_cast<ConcatOp>(op); joined && !joined.getAxis())
    for (mlir::Value part : joined.getInputs()) {
      Extent count = product(shapeOf(part));
      if (!count.isConstant())
        break;
      if (x.index < count.value())
        return Shifted{part, x.index, x.amount};
      x.index -= count.value();
    }
  bool adds = isMap(op, Fn::Add);
  if (adds || isMap(op, Fn::Sub))
    for (unsigned side = adds ? 0 : 1; side < 2; ++side)
      if (std::optional<Shape> known = knownExtents(op->getOperand(side)))
        return Shifted{op->getOperand(1 - side), x.index,
                       x.amount + (*known)[x.index] * (adds ? 1 : -1)};
  return std::nullopt;
}

/// How far each end lies past its start, where both follow from one run-time
/// value, as in `v[i:i+1]`. It is 0 where that is not known.
static Shape knownSpans(Tensor starts, Tensor ends, int64_t count) {
  auto trace = [](Tensor list, int64_t index) {
    Shifted x = {list.value(), index, 0};
    if (std::optional<Shape> known = list.extents())
      return Shifted{nullptr, 0, (*known)[index]};
    while (std::optional<Shifted> earlier = traceOperand(x))
      x = *earlier;
    return x;
  };
  Shape spans;
  for (int64_t index = 0; index < count; ++index) {
    Shifted start = trace(starts, index), end = trace(ends, index);
    bool isKnown = start.source == end.source && start.index == end.index;
    spans.push_back(isKnown ? end.amount - start.amount : 0);
  }
  return spans;
}

static Tensor lowerSlice(Node &node) {
  Tensor x = node.input(0), axes = node.optional(3);
  Shape givenStarts = bindOffsets(node.input(1), "the starts");
  Shape givenEnds = bindOffsets(node.input(2), "the ends");
  Shape givenSteps = node.optional(4) ? bindOffsets(node.input(4), "the steps")
                                      : Shape(givenStarts.size(), 1);
  if (givenEnds.size() != givenStarts.size() ||
      givenSteps.size() != givenStarts.size())
    fail(Problem::ShapeMismatch, "starts, ends and steps differ in length");
  Shape starts = perAxis(givenStarts, axes, x.rank(), 0);
  Shape ends = perAxis(givenEnds, axes, x.rank(), INT64_MAX);
  Shape steps = perAxis(givenSteps, axes, x.rank(), 1);
  Shape longest =
      perAxis(knownSpans(node.input(1), node.input(2), std::ssize(givenStarts)),
              axes, x.rank(), 0);
  Shape sizes = x.shape();
  for (auto [start, end, step, most, size] :
       llvm::zip(starts, ends, steps, longest, sizes)) {
    if (start == 0 && end == INT64_MAX && step == 1)
      continue;
    bool hasFixedSpan = !start.isConstant() && most.isConstant() &&
                        most.value() > 0 && most.value() <= kUnbounded;
    Extent stride = max(step, -step), backward = indicator(step, -1);
    node.builder.requireLessEqual(1, stride, "1 and the size of a step");
    // A longer step picks the same, and could overflow a 32-bit index.
    if (!step.isConstant())
      stride = min(stride, max(size, 1));
    start = sliceBound(start, size, 0, size - backward);
    end = sliceBound(end, size, -backward, size - backward);
    Extent span = backward == 0 ? distance(start, end)
                                : (end - start) * (1 - 2 * backward);
    size = simplifyByCases(ceilDiv(max(span, 0), stride));
    if (hasFixedSpan && backward == 0)
      size = min(size, ceilDiv(most, stride));
  }
  return slice(x, starts, sizes, steps);
}

void addSlicing(OperatorTable &table) { table.add("Slice", lowerSlice); }

} // namespace onnxc::lowering
