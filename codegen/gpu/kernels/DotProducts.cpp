//===- DotProducts.cpp - A matmul with very few rows or columns -----------===//
//
// A team computes `columns` neighbouring results of one row:
//
//     for each of this member's vectors along the depth:
//       x = input[row, vector]
//       for each column: sums[column] += dot(x, weights[column, vector])
//     add the members' sums, and take them through the epilogue
//
// Each weight is read once for a row. A compressed one is expanded in a
// register.
//
//===----------------------------------------------------------------------===//

#include "codegen/gpu/kernels/Generators.h"
#include "codegen/gpu/kernels/Team.h"
#include "dialects/nn/Rewriting.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {

/// The vector `step` of one row of `operand`, as elements of `sumType`. The
/// weights are transposed, so both operands are [batch..., M or N, K].
static Val readVector(const KernelContext &context, Value operand,
                      ShapeRef batch, const Extent &row, const Extent &step,
                      const Lanes &lanes, Type sumType) {
  // Only tensor cores need compressed weights rounded to halves.
  if (Operation *op = operand.getDefiningOp();
      isMap(op, Fn::Cast) && elementTypeOf(op->getOperand(0)) == sumType)
    operand = op->getOperand(0);
  Shape index(batch);
  index.append({row, step * lanes.count + lanes.lane});
  Val x = context.tensors->read(operand, index, lanes).spread(lanes.count);
  Type type = elementTypeOf(operand);
  return type == sumType ? x : kernel::apply(Fn::Cast, x, type, sumType);
}

static Val dot(Val a, Val b) {
  Val sum = laneOf(a, 0) * laneOf(b, 0);
  for (int64_t i = 1; i < a.lanes(); ++i)
    sum = fma(laneOf(a, i), laneOf(b, i), sum);
  return sum;
}

void dotProducts(KernelContext &context, MatmulOp op) {
  Code &code = context.code;
  Combiner add{Fn::Add, elementTypeOf(op)};
  int64_t width = context.config.getWidth(),
          columns = context.config.getColumns();
  Shape items = shapeOf(op.getType());
  items.back() = floorDiv(items.back(), columns);
  Team team(context, product(items));
  Shape index = delinearize(team.item.index, items);
  ShapeRef batch = ShapeRef(index).drop_back(2);
  Extent row = index.end()[-2], firstColumn = index.back() * columns;
  Lanes lanes = Lanes::first(code, width, width);

  auto accumulate = [&](ArrayRef<Clamped> steps, ValsRef carried) {
    Vals sums(carried);
    for (const Clamped &step : steps) {
      auto read = [&](Value operand, const Extent &number) {
        return readVector(context, operand, batch, number, step.index, lanes,
                          add.element);
      };
      Val x = read(op.getInput(), row);
      for (auto [i, sum] : llvm::enumerate(sums)) {
        Val weights = read(op.getWeights(), firstColumn + int64_t(i));
        sum = sum + select(step.inRange, dot(x, weights), add.identity(code));
      }
    }
    return sums;
  };
  Vals sums = team.share(floorDiv(shapeOf(op.getInput()).back(), width),
                         Vals(columns, add.identity(code)), accumulate);
  Lanes results = Lanes::first(code, columns, columns);
  index.back() = firstColumn + results.lane;
  context.finish(
      Result{index, team.combine(add, joinLanes(sums)), team.leads()}, results);
}

} // namespace onnxc::gpu
