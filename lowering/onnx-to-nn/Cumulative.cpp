//===- Cumulative.cpp - Running sums and products, and determinants -------===//

#include "lowering/onnx-to-nn/Operators.h"
#include "lowering/onnx-to-nn/Routines.h"

#include <numbers>

namespace onnxc::lowering {

static Tensor lowerCumulative(Node &node, Fn combine) {
  Tensor input = node.input(0);
  bool reverse = node.getFlag("reverse");
  return withAxis(node.input(1), input.rank(), input.rank(), [&](int64_t axis) {
    Tensor x = reverse ? flip(input, axis) : input;
    if (node.getFlag("exclusive"))
      x = padAxis(x, axis, 1, -1, combine == Fn::Mul ? 1 : 0);
    map(combine, {x, x}); // Checks the type.
    x = combine == Fn::Add
            ? cumulativeSum(x, axis)
            : accumulate(x, axis, [](Val a, Val b) { return a * b; });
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

/// Gaussian elimination with partial pivoting, which uses up the matrix.
static Val determinant(Code &code, Buffer matrix, const Extent &n) {
  Variable result(code.get(1, matrix.element));
  code.loop(n, [&](const Extent &k) {
    auto size = [&](Val row) {
      return applyFn(Fn::Abs, {matrix.load(row * n + k)});
    };
    Variable best(code.eval(k));
    code.loopFrom(k + 1, n, n, [&](const Extent &i) {
      best.set(select(size(code.eval(i)) > size(best.get()), i, best.get()));
    });
    Buffer top = matrix.advance(k * n), other = matrix.advance(best.get() * n);
    code.loopFrom(k, n, n, [&](const Extent &j) {
      Val kept = top.load(j);
      top.store(j, other.load(j));
      other.store(j, kept);
    });
    Val pivot = top.load(k);
    result.set(result.get() * select(equal(best.get(), k), pivot, -pivot));
    code.loopFrom(k + 1, n, n, [&](const Extent &i) {
      Buffer row = matrix.advance(i * n);
      Val factor = row.load(k) / select(equal(pivot, 0), 1, pivot);
      code.loopFrom(k + 1, n, n, [&](const Extent &j) {
        row.store(j, row.load(j) - factor * top.load(j));
      });
    });
  });
  return result.get();
}

static Tensor lowerDet(Node &node) {
  Tensor x = toF64(requireFloats(node.input(0), "X"));
  requireRankAtLeast(x, 2, "X");
  Shape batch = x.shape();
  Extent n = batch.pop_back_val();
  node.builder.requireEqual(batch.pop_back_val(), n, "the rows and columns");
  Tensors results = routine(
      node.builder, {x}, {tensorType(batch, x.elementType()), typeOf(x)},
      product(batch), [&](RoutineScope &s) {
        Buffer matrix = s.outputs[1].advance(s.item * n * n);
        s.code.loop(n * n, [&](const Extent &i) {
          matrix.store(i, s.inputs[0].load(s.item * n * n + i));
        });
        s.outputs[0].store(s.item, determinant(s.code, matrix, n));
      });
  return cast(results[0], node.input(0).elementType());
}

void addCumulative(OperatorTable &table) {
  table.addWidened("CumSum",
                   [](Node &node) { return lowerCumulative(node, Fn::Add); });
  table.addWidened("CumProd",
                   [](Node &node) { return lowerCumulative(node, Fn::Mul); });
  table.add("LogCumSumExp", [](Node &node) {
    Tensor x = requireFloats(node.input(0), "X");
    return cast(accumulate(toF64(x), node.getInt("axis"), logAddExp),
                x.elementType());
  });
  table.add("Det", lowerDet);
}

} // namespace onnxc::lowering
