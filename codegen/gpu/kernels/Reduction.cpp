//===- Reduction.cpp - Reductions along any axes, and dot products --------===//
//
// A team computes one result. Each member accumulates its share of the terms, a
// vector at a time, and then the members combine their totals. If the last axis
// is not reduced, the lanes of that vector are separate results.
//
//===----------------------------------------------------------------------===//

#include "codegen/elemental/ReducedAxes.h"
#include "codegen/gpu/kernels/Generators.h"
#include "codegen/gpu/kernels/Team.h"
#include "dialects/nn/Indexing.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {

/// What gives the terms at `index` of the reduction's input.
using ReadTerms = function_ref<Val(ShapeRef index, const Lanes &)>;

/// Computes `result` from terms of the shape that `kept` and `reduced` make up
/// together; see ReducedAxes.
static void reduceByTeams(KernelContext &context, Value result, Fn fn,
                          ShapeRef kept, ShapeRef reduced, bool lanesAreResults,
                          ReadTerms read) {
  Combiner combine{fn, elementTypeOf(result)};
  int64_t width = context.config.getWidth();
  Team team(context, floorDiv(product(kept), lanesAreResults ? width : 1));
  Lanes lanes = Lanes::first(context.code, width, width);
  auto indexInto = [&](ShapeRef shape, const Extent &number, bool hasLanes) {
    return delinearize(hasLanes ? number * width + lanes.lane : number, shape);
  };
  Shape index = indexInto(kept, team.item.index, lanesAreResults);
  Val identity = combine.identity(context.code);

  auto accumulate = [&](ArrayRef<Clamped> steps, ValsRef totals) {
    Val part;
    for (const Clamped &step : steps) {
      Shape offset = indexInto(reduced, step.index, !lanesAreResults);
      Val terms = select(step.inRange, read(addIndices(index, offset), lanes),
                         identity);
      part = part ? combine(part, terms) : terms;
    }
    return Vals{combine(totals[0], part)};
  };
  Extent steps = floorDiv(product(reduced), lanesAreResults ? 1 : width);
  Val total = team.share(steps, identity.spread(width), accumulate)[0];
  if (!lanesAreResults)
    total = foldLanes(total, combine);
  index.truncate(shapeOf(result).size());
  context.finish(Result{index, team.combine(combine, total), team.leads()},
                 lanesAreResults ? lanes : Lanes());
}

void reduction(KernelContext &context, ReduceOp op) {
  ReducedAxes axes(op);
  reduceByTeams(context, op, op.getCombine(), axes.kept, axes.reduced,
                axes.keepsLastAxis(), [&](ShapeRef index, const Lanes &lanes) {
                  return context.tensors->read(op.getInput(), index, lanes);
                });
}

/// The terms have the shape [batch..., M, N, K], and K is reduced.
void dotProducts(KernelContext &context, MatmulOp op) {
  Type sumType = elementTypeOf(op);
  Shape kept = shapeOf(op.getType());
  size_t rowAxis = kept.size() - 2, columnAxis = kept.size() - 1;
  Shape reduced(kept.size(), 1);
  kept.push_back(1);
  reduced.push_back(shapeOf(op.getInput()).back());

  auto multiply = [&](ShapeRef index, const Lanes &lanes) {
    // The weights are transposed, so both operands are [batch..., M or N, K].
    auto read = [&](Value operand, size_t axis) {
      Shape at(index.take_front(rowAxis));
      at.append({index[axis], index.back()});
      Val x = context.tensors->read(operand, at, lanes);
      Type type = elementTypeOf(operand);
      return type == sumType ? x : kernel::apply(Fn::Cast, x, type, sumType);
    };
    Vals factors = {read(op.getInput(), rowAxis),
                    read(op.getWeights(), columnAxis)};
    return kernel::apply(Fn::Mul, factors, sumType, sumType);
  };
  reduceByTeams(context, op, Fn::Add, kept, reduced, /*lanesAreResults=*/false,
                multiply);
}

} // namespace onnxc::gpu
