//===- Scatter.cpp - Updates at places that tensors choose ----------------===//
//
// In result[indices[i, j], j] = updates[i, j], two updates can collide only if
// they have the same j. So a thread takes one position on the axes that no
// index tensor moves, and applies the updates there in order. The result holds
// the input already.
//
//===----------------------------------------------------------------------===//

#include "codegen/gpu/kernels/Generators.h"
#include "codegen/gpu/kernels/Team.h"
#include "dialects/nn/Indexing.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {

void scatter(KernelContext &context, ScatterOp op) {
  Shape own = shapeOf(op.getUpdates()), positions(own.size(), 1);
  for (int64_t axis : op.getAxes())
    if (axis >= 0)
      std::swap(positions[axis], own[axis]);
  Team team(context, product(positions));
  Shape first = delinearize(team.item.index, positions);
  context.code.when(team.leads(), [&] {
    context.code.loop(product(own), [&](const Extent &step) {
      context.tensors->update(op, addIndices(first, delinearize(step, own)),
                              {});
    });
  });
}

} // namespace onnxc::gpu
