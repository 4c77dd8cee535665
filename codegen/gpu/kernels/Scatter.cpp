//===- Scatter.cpp - Updates at places that tensors choose ----------------===//
//
// In result[indices[i, j], j] = updates[i, j], two updates can collide only if
// they have the same j. So a team takes one position on the axes that no index
// tensor moves. Its members copy the input there together, and then one of them
// applies the updates in order.
//
//===----------------------------------------------------------------------===//

#include "codegen/gpu/kernels/Generators.h"
#include "codegen/gpu/kernels/Team.h"
#include "dialects/nn/Indexing.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {

/// Copies the block of the shape `moved` that starts at `position`.
static void copyInput(const KernelContext &context, const Team &team,
                      ScatterOp op, ShapeRef position, ShapeRef moved) {
  team.share(product(moved), {}, [&](ArrayRef<Clamped> steps, ValsRef) {
    SmallVector<Result> copies;
    for (const Clamped &step : steps) {
      Shape index = addIndices(delinearize(step.index, moved), position);
      copies.push_back({index, context.tensors->read(op.getInput(), index, {}),
                        team.item.inRange & step.inRange});
    }
    for (const Result &copy : copies)
      context.code.when(copy.inRange, [&] {
        context.tensors->write(copy.index, copy.value, {});
      });
    return Vals();
  });
}

/// The team's first member applies the updates that land at `position`. There
/// may be none, since the updates can be smaller than the result.
static void applyUpdates(const KernelContext &context, const Team &team,
                         ScatterOp op, ShapeRef position) {
  Code &code = context.code;
  Shape updates = shapeOf(op.getUpdates());
  Shape first(updates.size()), own = updates;
  Val applies = team.leads();
  for (auto [axis, source] : llvm::enumerate(op.getAxes()))
    if (source >= 0) {
      first[source] = position[axis];
      own[source] = 1;
      applies = applies & code.lessEqual(position[axis] + 1, updates[source]);
    }
  code.when(applies, [&] {
    code.loop(product(own), [&](const Extent &step) {
      context.tensors->update(op, addIndices(first, delinearize(step, own)),
                              {});
    });
  });
}

void scatter(KernelContext &context, ScatterOp op) {
  Shape fixed = shapeOf(op.getType()), moved = fixed;
  for (auto [axis, source] : llvm::enumerate(op.getAxes()))
    (source < 0 ? fixed : moved)[axis] = 1;
  Team team(context, product(fixed));
  Shape position = delinearize(team.item.index, fixed);
  copyInput(context, team, op, position, moved);
  context.barrier();
  applyUpdates(context, team, op, position);
}

} // namespace onnxc::gpu
