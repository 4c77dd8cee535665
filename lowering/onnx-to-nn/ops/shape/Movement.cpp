//===- Movement.cpp - Operators that rearrange, cut and join --------------===//

#include "lowering/onnx-to-nn/core/Helpers.h"
#include "lowering/onnx-to-nn/core/Operators.h"
#include "lowering/onnx-to-nn/ops/shape/Axes.h"

namespace onnxc::lowering {

static Tensor lowerTranspose(Node &node) {
  Tensor x = node.input(0);
  Ints order = node.getInts("perm");
  if (!node.has("perm"))
    order.assign(llvm::to_vector(llvm::reverse(axisRange(0, x.rank()))));
  return transpose(x, order);
}

static Tensor lowerConcat(Node &node) {
  // Exporters stand for "nothing yet" by a vector of no elements, at any rank.
  Tensors parts = node.inputs();
  llvm::erase_if(parts, [](Tensor x) { return x.shape() == Shape{0}; });
  return parts.empty() ? node.input(0) : concat(parts, node.getInt("axis"));
}

static Shape splitSizes(Node &node, const Extent &total) {
  int64_t count = node.outputCount();
  if (Tensor given = node.optional(1); given && given.count() != 0) {
    Shape sizes = bindSizes(given, "the sizes of the parts");
    if (std::ssize(sizes) != count)
      fail(Problem::BadOperands, "there are " + Twine(sizes.size()) +
                                     " sizes for " + Twine(count) + " outputs");
    return sizes;
  }
  if (node.getInt("num_outputs", count) != count)
    fail(Problem::BadAttribute, "num_outputs is not the number of outputs");
  Extent part = ceilDiv(total, count);
  Shape sizes;
  for (int64_t i = 0; i < count; ++i)
    sizes.push_back(max(min(part, total - part * i), 0));
  return sizes;
}

static Values lowerSplit(Node &node) {
  Tensor x = node.input(0);
  int64_t axis = x.axis(node.getInt("axis"));
  Values parts;
  Extent start;
  for (const Extent &size : splitSizes(node, x.dim(axis))) {
    node.builder.requireLessEqual(start + size, x.dim(axis),
                                  "the end of a part and of the input");
    parts.push_back(sliceAxis(x, axis, start, size));
    start += size;
  }
  node.builder.requireEqual(start, x.dim(axis),
                            "the extents of the parts together and the input");
  return parts;
}

/// Pads with elements of `x` itself, after cropping by any negative amounts.
static Tensor padFromWithin(Tensor x, int64_t axis, const Extent &low,
                            const Extent &high, StringRef mode) {
  if (provesLessEqual(low, 0) && provesLessEqual(high, 0))
    return padAxis(x, axis, low, high);
  Builder &b = x.builder();
  Extent padded = x.dim(axis) + low + high;
  Extent kept = x.dim(axis) + min(low, 0) + min(high, 0);
  b.requireLessEqual(0, padded, "0 and a padded extent");
  b.requireLessEqual(min(padded, 1), kept, "1 and an extent to pad from");
  auto sourceOf = [&](Tensor at) {
    if (mode == "edge")
      return clip(at, 0, kept - 1);
    if (mode == "wrap")
      return (at % kept + kept) % kept;
    Extent period = 2 * (kept - 1);
    Tensor phase = abs(at) % period;
    return minimum(phase, period - phase);
  };
  // Positions that cannot be folded cost a division each on every run, and only
  // the borders need that.
  if (!padded.isConstant() && provesLessEqual(0, min(low, high)))
    return take(x,
                concat({sourceOf(b.arange(low) - low), b.arange(kept),
                        sourceOf(b.arange(high) + kept)},
                       0),
                axis);
  return take(x, sourceOf(b.arange(padded) - max(low, 0)) + max(-low, 0), axis);
}

static Tensor lowerPad(Node &node) {
  Tensor x = node.input(0), fill = node.optional(2), axes = node.optional(3);
  Shape pads = bindOffsets(node.input(1), "the pads");
  size_t count = axes ? constantCount(axes, "the axes") : x.rank();
  if (pads.size() != 2 * count)
    fail(Problem::ShapeMismatch, "there are " + Twine(pads.size()) +
                                     " pads for " + Twine(count) + " axes");
  Shape low = perAxis(ShapeRef(pads).take_front(count), axes, x.rank(), 0);
  Shape high = perAxis(ShapeRef(pads).take_back(count), axes, x.rank(), 0);
  StringRef mode =
      node.getChoice("mode", {"constant", "reflect", "edge", "wrap"});
  if (mode == "constant")
    return fill && fill.count() != 0 ? pad(x, low, high, toScalar(fill))
                                     : pad(x, low, high);
  for (int64_t axis = 0; axis < x.rank(); ++axis)
    x = padFromWithin(x, axis, low[axis], high[axis], mode);
  return x;
}

static Tensor lowerExpand(Node &node) {
  Tensor x = node.input(0);
  Shape given = bindSizes(node.input(1), "the extents");
  Shape shape = broadcastShapes(node.builder, x.shape(), given);
  // Only for its checks, as the given extents must broadcast too.
  broadcastTo(node.builder.full(given, 0, node.builder.getI1Type()), shape);
  return broadcastTo(x, shape);
}

static Tensor lowerTile(Node &node) {
  Tensor x = node.input(0);
  Shape repeats = bindSizes(node.input(1), "the repeats");
  if (std::ssize(repeats) != x.rank())
    fail(Problem::ShapeMismatch, "there must be one repeat for each axis");
  Shape spaced, repeated, tiled;
  for (auto [extent, times] : llvm::zip(x.shape(), repeats)) {
    if (times != 1) {
      spaced.push_back(1);
      repeated.push_back(times);
    }
    spaced.push_back(extent);
    repeated.push_back(extent);
    tiled.push_back(times * extent);
  }
  return reshape(broadcastTo(reshape(x, spaced), repeated), tiled);
}

static Tensor lowerDepthToSpace(Node &node) {
  Tensor x = node.input(0, 4);
  Extent block = node.getInt("blocksize");
  Extent rows = divideEvenly(node.builder, x.dim(1), block, "the channels");
  Extent channels = divideEvenly(node.builder, rows, block, "the channels");
  Tensor spread = node.getChoice("mode", {"DCR", "CRD"}) == "DCR"
                      ? transpose(splitAxis(x, 1, {block, block, channels}),
                                  {0, 3, 4, 1, 5, 2})
                      : transpose(splitAxis(x, 1, {channels, block, block}),
                                  {0, 1, 4, 2, 5, 3});
  return mergeAxes(mergeAxes(spread, 4, 5), 2, 3);
}

static Tensor lowerSpaceToDepth(Node &node) {
  Tensor x = node.input(0, 4);
  Extent block = node.getInt("blocksize");
  Extent height = divideEvenly(node.builder, x.dim(2), block, "the height");
  Extent width = divideEvenly(node.builder, x.dim(3), block, "the width");
  Tensor blocks = reshape(x, {x.dim(0), x.dim(1), height, block, width, block});
  bool depthFirst = node.getChoice("mode", {"DCR", "CRD"}) == "DCR";
  return mergeAxes(depthFirst ? transpose(blocks, {0, 3, 5, 1, 2, 4})
                              : transpose(blocks, {0, 1, 3, 5, 2, 4}),
                   1, 3);
}

static Tensor lowerTrilu(Node &node) {
  Tensor x = node.input(0), k = node.optional(1);
  requireRankAtLeast(x, 2, "the input");
  Operand diagonal = k ? Operand(toScalar(toI64(k))) : 0;
  Tensor offset = positions(x, -1) - positions(x, -2);
  return where(node.getFlag("upper") ? offset >= diagonal : offset <= diagonal,
               x, 0);
}

void addMovement(OperatorTable &table) {
  table.add("Transpose", lowerTranspose);
  table.add("Concat", lowerConcat);
  table.add("Split", lowerSplit);
  table.add("Pad", lowerPad);
  table.add("Expand", lowerExpand);
  table.add("Tile", lowerTile);
  table.add("DepthToSpace", lowerDepthToSpace);
  table.add("SpaceToDepth", lowerSpaceToDepth);
  table.add("Trilu", lowerTrilu);
}

} // namespace onnxc::lowering
