//===- Reduction.cpp - Reductions along any axes --------------------------===//
//
// A team gives one result, or one vector of them if the last axis is kept.
//
//===----------------------------------------------------------------------===//

#include "codegen/elemental/ReducedAxes.h"
#include "codegen/gpu/configure/CostModel.h"
#include "codegen/gpu/kernels/Generators.h"
#include "codegen/gpu/kernels/Team.h"
#include "dialects/nn/Indexing.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {

/// The teams that read side by side: a whole line of memory between them,
/// unless that leaves too few blocks.
static int64_t teamsAbreast(const KernelContext &context, const Extent &items,
                            const Extent &row, int64_t vectorBytes) {
  constexpr int64_t kSectorBytes = 32;
  int64_t teams = std::min(Gpu::kLineBytes / vectorBytes, kWarpSize);
  while (teams > 1 && (teams > typical(row) ||
                       (teams * vectorBytes > kSectorBytes &&
                        typical(items) < teams * context.gpu.multiprocessors)))
    teams /= 2;
  return teams;
}

void generate(KernelContext &context, ReduceOp op) {
  Code &code = context.code;
  ReducedAxes axes(op);
  bool keepsLanes = axes.keepsLastAxis();
  Extent row = axes.rowLength(keepsLanes ? axes.kept : axes.reduced);
  int64_t width = context.lanesFor(row);
  Extent items = floorDiv(product(axes.kept), keepsLanes ? width : 1);
  Extent steps = floorDiv(product(axes.reduced), keepsLanes ? 1 : width);
  int64_t stride = keepsLanes
                       ? teamsAbreast(context, items, floorDiv(row, width),
                                      kChunkBytes * width / context.widest)
                       : 1;
  Team team(context, items, Team::sizeFor(context.gpu, items, steps, stride),
            stride);

  Lanes lanes = Lanes::first(code, width, width);
  auto indexInto = [&](ShapeRef part, const Extent &number, bool hasLanes) {
    return delinearize(hasLanes ? number * width + lanes.lane : number, part);
  };
  Shape index = indexInto(axes.kept, team.item.index, keepsLanes);
  Type element = elementTypeOf(op);
  Val identity =
      kernel::scalarConstant(code, identityOf(op.getCombine(), element));
  auto merge = [&](Val a, Val b) {
    return kernel::apply(op.getCombine(), {a, b}, element, element);
  };
  auto accumulate = [&](ArrayRef<Clamped> some, ValsRef totals) {
    Val part;
    for (const Clamped &step : some) {
      Shape source =
          addIndices(index, indexInto(axes.reduced, step.index, !keepsLanes));
      Val x =
          select(step.isReal,
                 context.tensors->read(op.getInput(), source, lanes), identity);
      part = part ? merge(part, x) : x;
    }
    return Vals{merge(totals[0], part)};
  };
  Val total = team.share(steps, identity.spread(width), accumulate)[0];
  if (!keepsLanes)
    total = foldLanes(total, merge);
  context.finish(Result{index, team.combine(op.getCombine(), total, element),
                        team.leads()},
                 keepsLanes ? lanes : Lanes());
}

} // namespace onnxc::gpu
