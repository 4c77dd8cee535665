//===- Reduction.cpp - Reductions along any axes --------------------------===//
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

void reduction(KernelContext &context, ReduceOp op) {
  ReducedAxes axes(op);
  ShapeRef kept = axes.kept, reduced = axes.reduced;
  bool lanesAreResults = axes.keepsLastAxis();
  Combiner combine{op.getCombine(), elementTypeOf(op)};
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
      Val terms = context.tensors->read(op.getInput(),
                                        addIndices(index, offset), lanes);
      terms = select(step.inRange, terms, identity);
      part = part ? combine(part, terms) : terms;
    }
    return Vals{combine(totals[0], part)};
  };
  Extent steps = floorDiv(product(reduced), lanesAreResults ? 1 : width);
  Val total = team.share(steps, identity.spread(width), accumulate)[0];
  if (!lanesAreResults)
    total = foldLanes(total, combine);
  context.finish(Result{index, team.combine(combine, total), team.leads()},
                 lanesAreResults ? lanes : Lanes());
}

} // namespace onnxc::gpu
