//===- LinearAlgebra.cpp - Determinants and inverses ----------------------===//

#include "lowering/onnx-to-nn/core/Operators.h"
#include "lowering/onnx-to-nn/core/Routines.h"

namespace onnxc::lowering {

/// Gaussian elimination with partial pivoting, on `n` rows of `width` elements.
/// It makes the leading square upper triangular, without clearing what lies
/// below the diagonal, and returns its determinant.
static Val eliminate(Code &code, Buffer matrix, const Extent &n,
                     const Extent &width) {
  Variable result(code.get(1, matrix.element));
  code.loop(n, [&](const Extent &k) {
    auto size = [&](Val row) {
      return applyFn(Fn::Abs, {matrix.load(row * width + k)});
    };
    Variable best(code.eval(k));
    code.loopFrom(k + 1, n, n, [&](const Extent &i) {
      best.set(select(size(code.eval(i)) > size(best.get()), i, best.get()));
    });
    Buffer top = matrix.advance(k * width),
           other = matrix.advance(best.get() * width);
    code.loopFrom(k, width, width, [&](const Extent &j) {
      Val kept = top.load(j);
      top.store(j, other.load(j));
      other.store(j, kept);
    });
    Val pivot = top.load(k);
    result.set(result.get() * select(equal(best.get(), k), pivot, -pivot));
    code.loopFrom(k + 1, n, n, [&](const Extent &i) {
      Buffer row = matrix.advance(i * width);
      Val factor = row.load(k) / select(equal(pivot, 0), 1, pivot);
      code.loopFrom(k + 1, width, width, [&](const Extent &j) {
        row.store(j, row.load(j) - factor * top.load(j));
      });
    });
  });
  return result.get();
}

/// Turns the rows [U | B], where U is upper triangular, into [U | X] with UX =
/// B.
static void substituteBack(Code &code, Buffer matrix, const Extent &n,
                           const Extent &width) {
  code.loop(n, [&](const Extent &fromEnd) {
    Extent k = n - 1 - fromEnd;
    Buffer row = matrix.advance(k * width);
    code.loopFrom(k + 1, n, n, [&](const Extent &i) {
      code.loopFrom(n, width, width, [&](const Extent &j) {
        row.store(j, row.load(j) - row.load(i) * matrix.load(i * width + j));
      });
    });
    code.loopFrom(n, width, width, [&](const Extent &j) {
      row.store(j, row.load(j) / row.load(k));
    });
  });
}

/// The input as f64.
static Tensor squareMatrices(const Node &node) {
  Tensor x = toF64(requireFloats(node.input(0), "X"));
  requireRankAtLeast(x, 2, "X");
  node.builder.requireEqual(x.dim(-2), x.dim(-1), "the rows and columns");
  Shape shape = x.shape();
  shape.back() = x.dim(-2);
  return reshape(x, shape);
}

/// For each matrix [A | B] with a square A: the determinant of A, and a matrix
/// in which the solution of AX = B stands in place of B.
static Tensors solve(Tensor systems) {
  Shape batch = systems.shape();
  Extent width = batch.pop_back_val(), n = batch.pop_back_val();
  return routine(systems.builder(), {systems},
                 {tensorType(batch, systems.elementType()), typeOf(systems)},
                 product(batch), [&](RoutineScope &s) {
                   Buffer matrix = s.outputs[1].advance(s.item * n * width);
                   s.code.loop(n * width, [&](const Extent &i) {
                     matrix.store(i, s.inputs[0].load(s.item * n * width + i));
                   });
                   s.outputs[0].store(s.item,
                                      eliminate(s.code, matrix, n, width));
                   if (width != n)
                     substituteBack(s.code, matrix, n, width);
                 });
}

static Tensor lowerDet(Node &node) {
  return cast(solve(squareMatrices(node))[0], node.input(0).elementType());
}

/// A singular matrix gives infinities or NaNs.
static Tensor lowerInverse(Node &node) {
  Tensor x = squareMatrices(node);
  Tensor identity = broadcastTo(
      toF64(equal(positions(x, x.axis(-2)), positions(x, x.axis(-1)))),
      x.shape());
  Tensor solved = solve(concat({x, identity}, -1))[1];
  return cast(sliceAxis(solved, -1, x.dim(-1), x.dim(-1)),
              node.input(0).elementType());
}

void addLinearAlgebra(OperatorTable &table) {
  table.add("Det", lowerDet);
  table.add("com.microsoft.Inverse", lowerInverse);
}

} // namespace onnxc::lowering
