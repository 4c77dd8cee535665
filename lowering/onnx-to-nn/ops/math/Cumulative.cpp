//===- Cumulative.cpp - Running sums and products -------------------------===//

#include "lowering/onnx-to-nn/core/Operators.h"
#include "lowering/onnx-to-nn/core/Routines.h"

#include <numbers>

namespace onnxc::lowering {

static Tensor lowerCumulative(Node &node, Fn combine) {
  Tensor input = node.input(0);
  bool reverse = node.getFlag("reverse");
  RowThreads threads = rowThreadsFor(node);
  return withAxis(node.input(1), input.rank(), input.rank(), [&](int64_t axis) {
    Tensor x = reverse ? flip(input, axis) : input;
    if (node.getFlag("exclusive"))
      x = padAxis(x, axis, 1, -1, combine == Fn::Mul ? 1 : 0);
    map(combine, {x, x}); // Checks the type.
    x = combine == Fn::Add
            ? cumulativeSum(x, axis, threads)
            : accumulate(x, axis, [](Val a, Val b) { return a * b; }, threads);
    return reverse ? flip(x, axis) : x;
  });
}

static Val logAddExp(Val a, Val b) {
  Val gap = -applyFn(Fn::Abs, {a - b});
  Val rest = applyFn(Fn::Log1p, {applyFn(Fn::Exp, {gap})});
  // Equal infinities have no difference.
  return applyFn(Fn::Max, {a, b}) +
         select(equal(a, b), std::numbers::ln2, rest);
}

void addCumulative(OperatorTable &table) {
  table.addWidened("CumSum",
                   [](Node &node) { return lowerCumulative(node, Fn::Add); });
  table.addWidened("CumProd",
                   [](Node &node) { return lowerCumulative(node, Fn::Mul); });
  table.add("LogCumSumExp", [](Node &node) {
    Tensor x = requireFloats(node.input(0), "X");
    return cast(accumulate(toF64(x), node.getInt("axis"), logAddExp,
                           rowThreadsFor(node)),
                x.elementType());
  });
}

} // namespace onnxc::lowering
