//===- Scatter.cpp - Updates at places that tensors choose ----------------===//

#include "codegen/gpu/kernels/Generators.h"
#include "codegen/gpu/kernels/Team.h"
#include "dialects/nn/Indexing.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {

/// Updates can collide only if they agree on all axes that no index tensor
/// moves. So a team takes one position on those axes: together it copies the
/// input there, and then one member applies the updates in order.
void generate(KernelContext &context, ScatterOp op) {
  Code &code = context.code;
  Shape shape = shapeOf(op.getType()), domain = shapeOf(op.getUpdates());
  Shape fixed = shape, moved = shape, steps = domain;
  for (auto [axis, source] : llvm::enumerate(op.getAxes())) {
    (source < 0 ? fixed : moved)[axis] = 1;
    if (source >= 0)
      steps[source] = 1;
  }
  int64_t stride = shape.empty() || op.getAxes().back() < 0 ? 1 : 8;
  Team team(context, product(fixed),
            Team::sizeFor(context.gpu, product(fixed), product(moved), stride),
            stride);
  Shape position = delinearize(team.item.index, fixed);

  team.share(product(moved), {}, [&](ArrayRef<Clamped> some, ValsRef) {
    SmallVector<Result> copies;
    for (const Clamped &step : some) {
      Shape index = addIndices(position, delinearize(step.index, moved));
      copies.push_back({index, context.tensors->read(op.getInput(), index, {}),
                        team.item.isReal & step.isReal});
    }
    for (const Result &copy : copies)
      code.when(copy.isReal,
                [&] { context.tensors->write(copy.index, copy.value, {}); });
    return Vals();
  });
  context.barrier();

  Val applies = team.leads();
  Shape first(domain.size());
  for (auto [axis, source] : llvm::enumerate(op.getAxes()))
    if (source >= 0) {
      first[source] = position[axis];
      applies = applies & code.lessEqual(position[axis] + 1, domain[source]);
    }
  code.when(applies, [&] {
    code.loop(product(steps), [&](const Extent &step) {
      context.tensors->update(op, addIndices(first, delinearize(step, steps)),
                              {});
    });
  });
}

} // namespace onnxc::gpu
