//===- Pooling.cpp - Pools over windows and over all of space -------------===//

#include "lowering/onnx-to-nn/core/Helpers.h"
#include "lowering/onnx-to-nn/core/Operators.h"
#include "lowering/onnx-to-nn/ops/neural/Windows.h"

namespace onnxc::lowering {

namespace {
/// A pooling node's windows over its [N, C, space...] input.
struct Pool {
  explicit Pool(const Node &node);

  Tensor combine(Fn fn, Tensor values) const {
    return channelsFirst(pool(fn, channelsLast(values), window));
  }
  /// [window, tap]: the position that each tap reads along a spatial axis.
  Tensor taps(int64_t axis, const Extent &windows) const;

  Tensor x;
  Window window;
  /// The padding after each axis, without the overhang of `ceil_mode`.
  Shape high;
};
} // namespace

Pool::Pool(const Node &node)
    : x(node.input(0)),
      window(paddedWindow(node, x, node.getInts("kernel_shape"))),
      high(window.high) {
  if (!node.getFlag("ceil_mode") || paddingRule(node) != "NOTSET")
    return;
  for (auto [axis, stride] : llvm::enumerate(window.strides)) {
    Extent extent = x.shape()[axis + 2], end = window.low[axis] + extent;
    Extent count = ceilDiv(end + high[axis] - reach(window, axis), stride) + 1;
    // No window may start in the padding at the end.
    fitWindows(window, axis, extent, min(count, ceilDiv(end, stride)));
  }
}

Tensor Pool::taps(int64_t axis, const Extent &windows) const {
  Builder &b = x.builder();
  return unsqueeze(b.arange(windows), 1) * window.strides[axis] +
         (b.arange(window.size[axis]) * window.dilations[axis] -
          window.low[axis]);
}

static Tensor lowerAveragePool(Node &node) {
  Pool windows(node);
  Tensor x = windows.x, total = windows.combine(Fn::Add, x);
  bool countPads = node.getFlag("count_include_pad");
  Tensor count = node.builder.scalar(1, node.builder.getI64Type());
  for (int64_t axis = 0; axis < x.rank() - 2; ++axis) {
    Extent low = windows.window.low[axis];
    Extent before = countPads ? low : 0,
           after = countPads ? windows.high[axis] : 0;
    if (before == low && provesLessEqual(windows.window.high[axis], after)) {
      count = count * windows.window.size[axis];
      continue;
    }
    Tensor at = windows.taps(axis, total.dim(axis + 2));
    Tensor inside = (at >= -before) & (at < x.dim(axis + 2) + after);
    count = count * alongAxis(sum(toI64(inside), {1}), axis + 2, x.rank());
  }
  return total / cast(maximum(count, 1), x.elementType());
}

/// The row-major position in space at which each window first has its `peak`.
static Tensor findPeaks(const Pool &windows, Tensor peak) {
  Tensor x = windows.x, values = x;
  Builder &b = x.builder();
  // These are laid out as [N, C, window, tap, window, tap...].
  Tensor position = b.scalar(0, b.getI64Type());
  Tensor inside = b.scalar(1, b.getI1Type());
  Shape shape = peak.shape();
  Ints tapAxes;
  auto extend = [](Tensor t) { return unsqueeze(unsqueeze(t, -1), -1); };
  for (int64_t axis = 0; axis < x.rank() - 2; ++axis) {
    Extent extent = x.dim(axis + 2);
    b.requireLessEqual(1, extent, "1 and a pooled extent");
    Tensor at = windows.taps(axis, shape[axis + 2]);
    Tensor clipped = clip(at, 0, extent - 1);
    values = take(values, clipped, 2 + 2 * axis);
    position = extend(position) * extent + at;
    inside = extend(inside) & equal(at, clipped);
    tapAxes.push_back(3 + 2 * axis);
    peak = unsqueeze(peak, tapAxes.back());
  }
  Tensor found = inside & (equal(values, peak) | isNaN(values));
  return reshape(reduce(Fn::Min, where(found, position, x.count()), tapAxes),
                 shape);
}

static Tensor toColumnMajor(Tensor position, ShapeRef space) {
  Tensor result = position * 0;
  for (const Extent &extent : llvm::reverse(space)) {
    result = result * extent + position % extent;
    position = position / extent;
  }
  return result;
}

static Values lowerMaxPool(Node &node) {
  Pool windows(node);
  Tensor x = windows.x, peak = windows.combine(Fn::Max, x);
  if (!node.uses(1))
    return peak;
  Shape shape = x.shape();
  ShapeRef space = ShapeRef(shape).drop_front(2);
  Tensor position = findPeaks(windows, peak);
  if (node.getFlag("storage_order"))
    position = toColumnMajor(position, space);
  Tensor plane = positions(x, 0) * x.dim(1) + positions(x, 1);
  return {peak, plane * product(space) + position};
}

static Tensor lowerMaxUnpool(Node &node) {
  Tensor x = node.input(0), indices = node.input(1);
  requireShape(indices, x.shape(), "the indices");
  Window window = writtenWindow(node, x, node.getInts("kernel_shape"));
  Shape shape = x.shape();
  for (auto [axis, stride] : llvm::enumerate(window.strides)) {
    shape[axis + 2] = (shape[axis + 2] - 1) * stride + window.size[axis] -
                      window.low[axis] - window.high[axis];
    node.builder.requireLessEqual(0, shape[axis + 2], "0 and an output extent");
  }
  if (Tensor stated = node.optional(2))
    shape = bindSizes(stated, "the extents");
  Tensor zeros = node.builder.full({product(shape)}, 0, x.elementType());
  Tensor at = checkedIndices(reshape(indices, {x.count()}), product(shape));
  return reshape(scatter(zeros, flatten(x), {at}, {-1}), shape);
}

/// The p-norm, where `total` does the summing.
static Tensor norm(const Node &node, llvm::function_ref<Tensor(Tensor)> total) {
  Tensor x = node.input(0);
  auto p = static_cast<double>(node.getInt("p"));
  if (p <= 0)
    fail(Problem::BadAttribute, "p must be positive");
  if (p == 1)
    return total(abs(x));
  return p == 2 ? sqrt(total(x * x)) : pow(total(pow(abs(x), p)), 1 / p);
}

static Ints spatialAxes(const Node &node) {
  requireRankAtLeast(node.input(0), 2, "the input");
  return axisRange(2, node.input(0).rank());
}

void addPooling(OperatorTable &table) {
  table.addWidened("MaxPool", lowerMaxPool);
  table.add("MaxUnpool", lowerMaxUnpool);
  table.addWidened("AveragePool", lowerAveragePool);
  table.addWidened("LpPool", [](Node &node) {
    return norm(node, [&](Tensor x) { return Pool(node).combine(Fn::Add, x); });
  });
  table.add("GlobalAveragePool",
            [](Node &node) { return mean(node.input(0), spatialAxes(node)); });
  table.add("GlobalMaxPool", [](Node &node) {
    return reduce(Fn::Max, node.input(0), spatialAxes(node));
  });
  table.addWidened("GlobalLpPool", [](Node &node) {
    return norm(node, [&](Tensor x) { return sum(x, spatialAxes(node)); });
  });
}

} // namespace onnxc::lowering
