//===- Elementwise.cpp - Kernels without an anchor ------------------------===//
//
// A thread computes and stores one vector of the result. Usually neighbouring
// threads take neighbouring vectors. With `thread_axis = 1`, a result of shape
// [A, B, C] is dealt out in the order [A, C / width, B] instead.
//
//===----------------------------------------------------------------------===//

#include "codegen/gpu/kernels/Generators.h"
#include "codegen/gpu/kernels/Team.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {

/// The index into `shape` of the vector that thread `number` takes.
static Shape indexOfVector(ConfigAttr config, ShapeRef shape,
                           const Extent &number, const Lanes &lanes) {
  int64_t axis = config.getThreadAxis();
  if (axis < 0)
    return delinearize(number * lanes.count + lanes.lane, shape);
  ShapeRef inner = shape.drop_front(axis + 1);
  Shape order(shape.take_front(axis));
  order.append({floorDiv(product(inner), lanes.count), shape[axis]});
  Shape index = delinearize(number, order);
  Extent vector = index[axis];
  index.erase(index.begin() + axis);
  index.append(delinearize(vector * lanes.count + lanes.lane, inner));
  return index;
}

void elementwise(KernelContext &context) {
  Value result = context.tensors->result();
  Shape shape = shapeOf(result);
  int64_t width = context.config.getWidth();
  Team team(context, floorDiv(product(shape), width));
  Lanes lanes = Lanes::first(context.code, width, width);
  Shape index = indexOfVector(context.config, shape, team.item.index, lanes);
  Val value = context.tensors->read(result, index, lanes);
  context.code.when(team.item.inRange,
                    [&] { context.tensors->write(index, value, lanes); });
}

} // namespace onnxc::gpu
