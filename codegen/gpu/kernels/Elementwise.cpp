//===- Elementwise.cpp - Kernels without an anchor ------------------------===//

#include "codegen/gpu/configure/CostModel.h"
#include "codegen/gpu/kernels/Generators.h"
#include "codegen/gpu/kernels/Team.h"
#include "dialects/nn/Indexing.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {

namespace {
struct Source {
  /// Where in an input an element is read, and the size of that input.
  Extent offset;
  int64_t bytes = 0;
};
} // namespace

/// The largest input that maps and views lead to from `index` of `tensor`.
static Source largestSource(Value tensor, ShapeRef index,
                            DenseSet<Value> &seen) {
  Operation *op = tensor.getDefiningOp();
  if (!seen.insert(tensor).second)
    return {};
  if (!op)
    return {linearize(index, shapeOf(tensor)),
            typical(byteSize(tensor.getType()))};
  if (isView(op))
    return largestSource(op->getOperand(0), indexIntoInput(op, index), seen);
  Source largest;
  if (isa<MapOp>(op))
    for (Value operand : op->getOperands())
      if (Source source = largestSource(operand, index, seen);
          source.bytes > largest.bytes)
        largest = source;
  return largest;
}

/// An axis other than the last along which the main input lies in memory.
static std::optional<size_t> transposedAxis(Value result) {
  constexpr int64_t kShortestRun = 8;
  Shape shape = shapeOf(result);
  auto offsetOf = [&](ShapeRef index) {
    DenseSet<Value> seen;
    return largestSource(result, index, seen).offset;
  };
  for (size_t axis = 0; axis + 1 < shape.size(); ++axis) {
    Shape origin(shape.size()), next = origin;
    next[axis] = 1;
    if (typical(shape[axis]) >= kShortestRun &&
        typical(product(ShapeRef(shape).drop_front(axis + 1))) >=
            kShortestRun &&
        offsetOf(next) - offsetOf(origin) == 1)
      return axis;
  }
  return std::nullopt;
}

/// A thread stores one vector. Its neighbours read the elements beside its own,
/// so in a transposition they take other rows.
void elementwise(KernelContext &context) {
  Value result = context.tensors->result();
  Shape shape = shapeOf(result);
  std::optional<size_t> turned = transposedAxis(result);
  size_t rowAxes = shape.size() - (turned ? *turned + 1 : 0);
  Shape outer(ShapeRef(shape).drop_back(rowAxes)),
      inner(ShapeRef(shape).take_back(rowAxes));
  int64_t width = context.lanesFor(product(inner));
  Extent vectors = floorDiv(product(inner), width);
  Team team(context, product(outer) * vectors);

  Shape index;
  Extent vector = team.item.index;
  if (turned) {
    Shape grid = outer;
    grid.insert(grid.end() - 1, vectors);
    index = delinearize(team.item.index, grid);
    vector = index.end()[-2];
    index.erase(index.end() - 2);
  }
  Lanes lanes = Lanes::first(context.code, width, width);
  index.append(delinearize(vector * width + lanes.lane, inner));
  Val value = context.tensors->read(result, index, lanes);
  context.code.when(team.item.isReal,
                    [&] { context.tensors->write(index, value, lanes); });
}

} // namespace onnxc::gpu
