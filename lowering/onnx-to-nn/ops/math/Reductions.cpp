//===- Reductions.cpp - Reductions and searches along axes ----------------===//

#include "lowering/onnx-to-nn/core/Helpers.h"
#include "lowering/onnx-to-nn/core/Operators.h"
#include "lowering/onnx-to-nn/ops/shape/Axes.h"

namespace onnxc::lowering {

/// Keeps the reduced axes, with extent 1.
using Reduction = Tensor (*)(Tensor x, IntsRef axes);

/// Splits each axis in two, a kept and a reduced one, of which one has
/// extent 1.
static Tensor reduceMasked(Tensor x, Tensor mask, Reduction reduction) {
  Builder &b = x.builder();
  Tensor extents = b.extents(x.shape());
  Shape kept = b.bind(where(mask, 1, extents));
  Shape reduced = b.bind(where(mask, extents, 1));
  Shape split;
  Ints axes;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    split.append({kept[axis], reduced[axis]});
    axes.push_back(2 * axis + 1);
  }
  return reshape(reduction(reshape(x, split), axes), kept);
}

static Tensor lowerReduction(Node &node, Reduction reduction) {
  Tensor x = node.input(0), given = node.optional(1);
  bool keep = node.getFlag("keepdims");
  Ints axes;
  if (!given || given.count() == 0) {
    if (!node.getFlag("noop_with_empty_axes"))
      axes = axisRange(0, x.rank());
  } else if (std::optional<Ints> known = given.ints()) {
    axes = checkedAxes(*known, x.rank());
  } else {
    int64_t count = constantCount(given, "the axes");
    Tensor mask = axisMask(given, x.rank());
    Tensor result = reduceMasked(x, mask, reduction);
    return keep ? result : squeezeMasked(result, mask, count);
  }
  llvm::sort(axes);
  Tensor result = reduction(x, axes);
  return keep ? result : dropAxes(result, axes);
}

template <Fn Combine>
static Tensor plain(Tensor x, IntsRef axes) {
  return reduce(Combine, x, axes);
}

/// `Real`, with integers computed as f64.
template <Reduction Real>
static Tensor viaFloats(Tensor x, IntsRef axes) {
  return cast(Real(isFloat(x) ? x : toF64(x), axes), x.elementType());
}

static Tensor l2(Tensor x, IntsRef axes) { return sqrt(sum(x * x, axes)); }

static Tensor logSum(Tensor x, IntsRef axes) { return log(sum(x, axes)); }

static Tensor logSumExp(Tensor x, IntsRef axes) {
  Tensor peak = reduce(Fn::Max, x, axes);
  Tensor shift = where(abs(peak) < kInfinity, peak, 0);
  return logSum(exp(x - shift), axes) + shift;
}

static constexpr std::pair<llvm::StringLiteral, Reduction> reductions[] = {
    {"ReduceSum", sum},
    {"ReduceMean", mean},
    {"ReduceMax", plain<Fn::Max>},
    {"ReduceMin", plain<Fn::Min>},
    {"ReduceProd", plain<Fn::Mul>},
    {"ReduceL1", [](Tensor x, IntsRef axes) { return sum(abs(x), axes); }},
    {"ReduceSumSquare",
     [](Tensor x, IntsRef axes) { return sum(x * x, axes); }},
    {"ReduceL2", viaFloats<l2>},
    {"ReduceLogSum", viaFloats<logSum>},
    {"ReduceLogSumExp", viaFloats<logSumExp>}};

/// Where along `axis` the first or last extreme lies. NaN beats every number.
static Tensor findExtreme(Fn combine, Tensor x, int64_t axis, bool last) {
  Tensor found = equal(x, reduce(combine, x, {axis}));
  if (isFloat(x))
    found = found | isNaN(x);
  return last ? reduce(Fn::Max, where(found, positions(x, axis), 0), {axis})
              : reduce(Fn::Min, where(found, positions(x, axis), INT64_MAX),
                       {axis});
}

static Tensor lowerArgExtreme(Node &node, Fn combine) {
  Tensor x = node.input(0);
  int64_t axis = x.axis(node.getInt("axis"));
  node.builder.requireLessEqual(1, x.dim(axis), "1 and the extent searched");
  Tensor at = findExtreme(combine, x, axis, node.getFlag("select_last_index"));
  return node.getFlag("keepdims") ? at : squeeze(at, axis);
}

static Tensor lowerHardmax(Node &node) {
  Tensor x = node.input(0);
  int64_t axis = x.axis(node.getInt("axis"));
  return cast(equal(positions(x, axis), findExtreme(Fn::Max, x, axis, false)),
              x.elementType());
}

void addReductions(OperatorTable &table) {
  for (auto [name, reduction] : reductions)
    table.addWidened(name, [reduction](Node &node) {
      return lowerReduction(node, reduction);
    });
  table.addWidened("ArgMax",
                   [](Node &node) { return lowerArgExtreme(node, Fn::Max); });
  table.addWidened("ArgMin",
                   [](Node &node) { return lowerArgExtreme(node, Fn::Min); });
  table.addWidened("Hardmax", lowerHardmax);
  table.add("Softmax", [](Node &node) {
    return softmax(node.input(0), node.getInt("axis"));
  });
  table.add("LogSoftmax", [](Node &node) {
    return softmax(node.input(0), node.getInt("axis"), /*logarithm=*/true);
  });
}

} // namespace onnxc::lowering
