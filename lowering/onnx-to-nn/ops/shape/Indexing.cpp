//===- Indexing.cpp - Reading and writing at computed indices -------------===//

#include "lowering/onnx-to-nn/ops/shape/Indexing.h"

#include "lowering/onnx-to-nn/core/Helpers.h"
#include "lowering/onnx-to-nn/core/Operators.h"

namespace onnxc::lowering {

namespace {
/// The elements that a gather reads or a scatter writes; see nn.gather.
struct Selection {
  Tensors indices;
  Ints axes;
  Shape shape;
};
} // namespace

static Tensor read(Tensor x, const Selection &at) {
  return gather(x, at.indices, at.axes, at.shape);
}

static Tensor write(Tensor x, const Selection &at, Tensor updates,
                    std::optional<Fn> combine = std::nullopt) {
  requireShape(updates, at.shape, "the updates");
  return scatter(x, reshape(updates, at.shape), at.indices, at.axes, combine);
}

/// `indices`, broadcast to `shape`, stand in for the position along `axis`.
static Selection selectAlong(Tensor x, Tensor indices, int64_t axis,
                             Shape shape) {
  if (std::ssize(shape) != x.rank())
    fail(Problem::ShapeMismatch, "the shapes " + pretty(x.shape()) + " and " +
                                     pretty(shape) + " differ in rank");
  Ints axes = axisRange(0, x.rank());
  axes[x.axis(axis)] = -1;
  return {{checkedIndices(indices, x.dim(axis))}, axes, shape};
}

static Selection selectElements(Node &node) {
  return selectAlong(node.input(0), node.input(1), node.getInt("axis"),
                     node.input(1).shape());
}

/// The last axis of the indices holds tuples, each of which selects a slice.
static Selection selectSlices(Node &node) {
  Tensor x = node.input(0), tuples = toI64(node.input(1));
  requireRankAtLeast(tuples, 1, "the indices");
  int64_t batch = node.getInt("batch_dims", 0);
  std::optional<int64_t> width = tuples.dim(-1).constant();
  if (!width)
    fail(Problem::DynamicRank, "the last extent of the indices is dynamic");
  if (batch < 0 || batch >= tuples.rank() || batch + *width > x.rank())
    fail(Problem::ShapeMismatch, "the indices " + pretty(tuples.shape()) +
                                     " do not fit the data " +
                                     pretty(x.shape()));

  Selection at{{}, axisRange(0, batch), tuples.shape()};
  at.shape.pop_back();
  for (int64_t axis : at.axes)
    node.builder.requireEqual(at.shape[axis], x.dim(axis),
                              "the batch extents of the indices and the data");
  Shape spaced = at.shape;
  at.axes.append(*width, -1);
  for (int64_t axis = batch + *width; axis < x.rank(); ++axis) {
    at.axes.push_back(std::ssize(at.shape));
    at.shape.push_back(x.dim(axis));
    spaced.push_back(1);
  }
  for (int64_t i = 0; i < *width; ++i)
    at.indices.push_back(
        reshape(checkedIndices(pick(tuples, -1, i), x.dim(batch + i)), spaced));
  return at;
}

static Tensor scatterMean(Tensor x, const Selection &at, Tensor updates) {
  Builder &b = x.builder();
  Type wide = isFloat(x) ? Type(b.getF64Type()) : b.getI64Type();
  Tensor total = write(cast(x, wide), at, cast(updates, wide), Fn::Add);
  Tensor count =
      write(b.full(x.shape(), 1, wide), at, b.full(at.shape, 1, wide), Fn::Add);
  if (!isFloat(x))
    total = total - floorMod(total, count);
  return cast(total / count, x.elementType());
}

static Tensor lowerScatter(Node &node, const Selection &at) {
  Tensor x = node.input(0), updates = node.input(2);
  StringRef reduction =
      node.getChoice("reduction", {"none", "add", "mul", "max", "min", "mean"});
  if (reduction == "mean")
    return scatterMean(x, at, updates);
  return write(x, at, updates, symbolizeFn(reduction));
}

Tensor lookUp(Tensor x, Tensor indices, int64_t axis) {
  return take(x, checkedIndices(indices, x.dim(axis)), axis);
}

Tensor reverseSequences(Tensor x, Tensor lengths, int64_t timeAxis,
                        int64_t batchAxis) {
  requireShape(lengths, {x.dim(batchAxis)}, "the sequence lengths");
  Tensor length = alongAxis(toI64(lengths), batchAxis, x.rank());
  Tensor time = positions(x, timeAxis);
  return read(x, selectAlong(x, where(time < length, length - 1 - time, time),
                             timeAxis, x.shape()));
}

Tensor writeRows(Tensor cache, Tensor update, Tensor starts, int64_t axis,
                 bool circular) {
  Shape shape = cache.shape();
  shape[cache.axis(axis)] = update.dim(axis);
  requireShape(update, shape, "the update");
  Tensor rows = positions(update, axis);
  if (starts) {
    requireShape(starts, {cache.dim(0)}, "the write indices");
    rows = rows + alongAxis(toI64(starts), 0, cache.rank());
  }
  if (circular)
    rows = rows % cache.dim(axis);
  return write(cache, selectAlong(cache, rows, axis, shape), update);
}

void addIndexing(OperatorTable &table) {
  table.add("Gather", [](Node &node) {
    return lookUp(node.input(0), node.input(1), node.getInt("axis"));
  });
  table.add("GatherElements", [](Node &node) {
    return read(node.input(0), selectElements(node));
  });
  table.add("GatherND",
            [](Node &node) { return read(node.input(0), selectSlices(node)); });
  for (StringRef name : {"Scatter", "ScatterElements"})
    table.add(name, [](Node &node) {
      return lowerScatter(node, selectElements(node));
    });
  table.add("ScatterND",
            [](Node &node) { return lowerScatter(node, selectSlices(node)); });
  table.add("TensorScatter", [](Node &node) {
    return writeRows(
        node.input(0), node.input(1), node.optional(2), node.getInt("axis"),
        node.getChoice("mode", {"linear", "circular"}) == "circular");
  });
  table.add("ReverseSequence", [](Node &node) {
    Ints axes =
        checkedAxes({node.getInt("time_axis"), node.getInt("batch_axis")}, 2);
    return reverseSequences(node.input(0), node.input(1), axes[0], axes[1]);
  });
}

} // namespace onnxc::lowering
