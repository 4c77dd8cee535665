//===- Sampling.cpp - Operators that read images at computed points -------===//

#include "lowering/onnx-to-nn/core/Operators.h"
#include "lowering/onnx-to-nn/core/Routines.h"
#include "lowering/onnx-to-nn/ops/neural/Windows.h"

namespace onnxc::lowering {
namespace {

struct Sampler {
  StringRef mode = "linear", padding = "zeros";
  bool alignCorners = false;
};

/// The pixels that make up each of P points, as [N, taps, P].
struct Taps {
  Tensor offset, weight, inside;
};

/// A kernel that slides over the spatial axes.
struct Sliding {
  Sliding(Node &node, ShapeRef image, ShapeRef kernel);
  /// Where each tap lies in the padded image, as [kernel..., output...].
  Tensor paddedPositions(Builder &builder, size_t axis) const;

  Shape kernel, output, low, high;
  Ints strides, dilations;
};

} // namespace

Sliding::Sliding(Node &node, ShapeRef image, ShapeRef kernel)
    : kernel(kernel),
      strides(spatialAttribute(node, "strides", image.size(), 1)),
      dilations(spatialAttribute(node, "dilations", image.size(), 1)) {
  Ints pads = spatialAttribute(node, "pads", 2 * image.size(), 0);
  low = toShape(IntsRef(pads).take_front(image.size()));
  high = toShape(IntsRef(pads).drop_front(image.size()));
  for (auto [axis, extent] : llvm::enumerate(image)) {
    Extent padded = extent + low[axis] + high[axis];
    Extent span = (kernel[axis] - 1) * dilations[axis] + 1;
    node.builder.requireLessEqual(1, kernel[axis], "1 and the kernel's size");
    node.builder.requireLessEqual(span, padded,
                                  "the kernel and the padded image");
    output.push_back(floorDiv(padded - span, strides[axis]) + 1);
  }
}

Tensor Sliding::paddedPositions(Builder &builder, size_t axis) const {
  Shape shape = kernel;
  shape.append(output);
  return builder.iota(shape, int64_t(axis)) * dilations[axis] +
         builder.iota(shape, int64_t(kernel.size() + axis)) * strides[axis];
}

/// Keys' cubic convolution kernel, with a = -0.75.
static Tensor cubicWeight(Tensor d) {
  return where(d <= 1, (d * 1.25 - 2.25) * d * d + 1,
               ((d * -0.75 + 3.75) * d - 6) * d + 3);
}

static Tensor reflect(Tensor index, const Extent &size, bool alignCorners) {
  Extent period = alignCorners ? 2 * size - 2 : 2 * size;
  Tensor folded =
      where(index < 0, (alignCorners ? 0 : -1) - index, index) % period;
  return where(folded < size, folded,
               (alignCorners ? period : period - 1) - folded);
}

static Taps tapsAlong(Tensor point, const Extent &size,
                      const Sampler &sampler) {
  Builder &b = point.builder();
  bool nearest = sampler.mode == "nearest", cubic = sampler.mode == "cubic";
  point = unsqueeze(clip(point, -0x1p30, 0x1p30), 1);
  Tensor pixel = nearest ? round(point) : floor(point);
  Tensor weight = b.full(point.shape(), 1, point.elementType());
  if (!nearest) {
    Tensor steps =
        cast(b.arange(cubic ? 4 : 2) - int(cubic), point.elementType());
    Tensor distance = abs(point - pixel - unsqueeze(steps, 1));
    weight = cubic ? cubicWeight(distance) : 1 - distance;
    pixel = pixel + unsqueeze(steps, 1);
  }
  Tensor index = toI64(toI32(pixel));
  if (sampler.padding == "reflection")
    index = reflect(index, size, sampler.alignCorners);
  Tensor inside = sampler.padding == "zeros"
                      ? (index >= 0) & (index < size)
                      : b.full(index.shape(), 1, b.getI1Type());
  return {clip(index, 0, size - 1), weight, inside};
}

/// Interpolates [N, C, space...] at P points, given as [N, P] pixel coordinates
/// for each axis. The result is [N, C, P].
static Tensor sample(Tensor x, TensorsRef coordinates, const Sampler &sampler) {
  auto pairs = [](Fn fn, Tensor a, Tensor b) {
    return mergeAxes(map(fn, {unsqueeze(a, 2), unsqueeze(b, 1)}), 1, 2);
  };
  Taps all = tapsAlong(coordinates.front(), x.dim(2), sampler);
  for (int64_t axis = 3; axis < x.rank(); ++axis) {
    Taps next = tapsAlong(coordinates[axis - 2], x.dim(axis), sampler);
    all = {pairs(Fn::Add, all.offset * x.dim(axis), next.offset),
           pairs(Fn::Mul, all.weight, next.weight),
           pairs(Fn::And, all.inside, next.inside)};
  }
  Tensor pixels =
      gather(mergeAxes(x, 2, -1), unsqueeze(all.offset, 1), {0, 1, -1},
             {x.dim(0), x.dim(1), all.offset.dim(1), all.offset.dim(2)});
  Tensor terms =
      where(unsqueeze(all.inside, 1), pixels * unsqueeze(all.weight, 1), 0);
  return squeeze(sum(terms, {2}), 2);
}

static Tensor lowerGridSample(Node &node) {
  Tensor x = node.input(0);
  requireRankAtLeast(x, 3, "X");
  Tensor grid = requireFloats(node.input(1, x.rank()), "the grid");
  int64_t axes = x.rank() - 2;
  node.builder.requireEqual(grid.dim(0), x.dim(0),
                            "the batches of X and the grid");
  node.builder.requireEqual(grid.dim(-1), axes,
                            "the grid's last extent and the image's rank");
  Sampler sampler{
      node.getChoice("mode", {"linear", "nearest", "cubic"}),
      node.getChoice("padding_mode", {"zeros", "border", "reflection"}),
      node.getFlag("align_corners")};
  Tensor image = isFloat(x) ? x : toF64(x);
  Shape shape = grid.shape();
  ShapeRef space = ShapeRef(shape).slice(1, axes);
  grid = reshape(cast(grid, image.elementType()),
                 {x.dim(0), product(space), axes});
  Tensors coordinates;
  for (int64_t axis = 0; axis < axes; ++axis) {
    Tensor unit = pick(grid, 2, axes - 1 - axis) + 1;
    Extent size = x.dim(axis + 2);
    coordinates.push_back(sampler.alignCorners ? unit / 2 * (size - 1)
                                               : (unit * size - 1) / 2);
  }
  return cast(splitAxis(sample(image, coordinates, sampler), 2, space),
              x.elementType());
}

static Tensor lowerAffineGrid(Node &node) {
  Builder &b = node.builder;
  Tensor theta = requireFloats(node.input(0), "theta");
  int64_t axes = constantCount(node.input(1), "size") - 2;
  if (axes != 2 && axes != 3)
    fail(Problem::ShapeMismatch, "size must hold 4 or 5 values");
  Shape size = bindSizes(node.input(1), "size");
  requireShape(theta, {size[0], axes, axes + 1}, "theta");
  Shape shape(axes + 2, 1);
  shape.front() = theta.dim(0);
  shape.back() = axes;
  Tensor grid = reshape(pick(theta, 2, axes), shape);
  for (int64_t axis = 0; axis < axes; ++axis) {
    const Extent &length = size[axis + 2];
    Tensor twice = cast(b.arange(length) * 2, theta.elementType());
    Tensor unit = node.getFlag("align_corners") ? twice / max(length - 1, 1) - 1
                                                : (twice + 1) / length - 1;
    grid = grid + alongAxis(unit, axis + 1, axes + 2) *
                      reshape(pick(theta, 2, axes - 1 - axis), shape);
  }
  return grid;
}

/// Samples what each tap reads, as [N, C, taps * outputs].
static Tensor deformedColumns(Node &node, const Sliding &sliding) {
  Builder &b = node.builder;
  Tensor x = node.input(0), offsets = node.input(2);
  int64_t axes = x.rank() - 2, groups = node.getInt("offset_group");
  Extent taps = product(sliding.kernel), outputs = product(sliding.output);
  Extent images = x.dim(0) * groups, points = taps * outputs;
  auto perTap = [&](const Extent &count) {
    Shape shape = {x.dim(0), count * groups * taps};
    shape.append(sliding.output);
    return shape;
  };
  Extent channels = divideEvenly(b, x.dim(1), groups, "the channels of X");
  requireShape(offsets, perTap(axes), "offset");
  offsets = reshape(offsets, {images, taps, axes, outputs});
  Tensors coordinates;
  for (int64_t axis = 0; axis < axes; ++axis) {
    Tensor regular =
        flatten(sliding.paddedPositions(b, axis) - sliding.low[axis]);
    coordinates.push_back(mergeAxes(pick(offsets, 2, axis), 1, 2) +
                          cast(regular, x.elementType()));
  }
  Tensor grouped = mergeAxes(splitAxis(x, 1, {groups, channels}), 0, 1);
  Tensor columns = sample(grouped, coordinates, {});
  if (Tensor mask = node.optional(4)) {
    requireShape(mask, perTap(1), "mask");
    columns = columns * reshape(mask, {images, 1, points});
  }
  return reshape(columns, {x.dim(0), x.dim(1), points});
}

static Tensor lowerDeformConv(Node &node) {
  Tensor x = requireFloats(node.input(0), "X");
  requireRankAtLeast(x, 3, "X");
  Tensor weights = node.input(1, x.rank());
  Sliding sliding(node, ShapeRef(x.shape()).drop_front(2),
                  ShapeRef(weights.shape()).drop_front(2));
  int64_t groups = node.getInt("group");
  Extent filters =
      divideEvenly(node.builder, weights.dim(0), groups, "the filters");
  node.builder.requireEqual(x.dim(1), weights.dim(1) * groups,
                            "the channels of X and W");
  Extent depth = weights.dim(1) * product(sliding.kernel);
  Tensor columns = reshape(deformedColumns(node, sliding),
                           {x.dim(0), groups, depth, product(sliding.output)});
  Tensor y = mergeAxes(
      matmul(reshape(weights, {groups, filters, depth}), columns), 1, 2);
  if (Tensor bias = node.optional(3))
    y = y + alongAxis(bias, 1, 3);
  return splitAxis(y, 2, sliding.output);
}

static Tensor lowerCol2Im(Node &node) {
  Builder &b = node.builder;
  Tensor x = node.input(0, 3);
  Shape image = bindSizes(node.input(1, 1), "image_shape"),
        block = bindSizes(node.input(2, 1), "block_shape");
  if (image.size() != block.size())
    fail(Problem::ShapeMismatch,
         "image_shape and block_shape differ in length");
  Sliding sliding(node, image, block);
  Extent channels =
      divideEvenly(b, x.dim(1), product(block), "axis 1 of the input");
  Shape split = {channels}, padded = {x.dim(0), channels}, starts = {0, 0};
  Shape result = padded;
  split.append(block);
  Tensors indices;
  Ints axes = {0, 1};
  for (auto [axis, extent] : llvm::enumerate(image)) {
    padded.push_back(extent + sliding.low[axis] + sliding.high[axis]);
    indices.push_back(sliding.paddedPositions(b, axis));
    axes.push_back(-1);
  }
  starts.append(sliding.low);
  result.append(image);
  Tensor updates = splitAxis(splitAxis(x, 2, sliding.output), 1, split);
  Tensor sums = scatter(b.full(padded, 0, x.elementType()), updates, indices,
                        axes, Fn::Add);
  return slice(sums, starts, result, Shape(result.size(), 1));
}

void addSampling(OperatorTable &table) {
  table.addWidened("GridSample", lowerGridSample);
  table.addWidened("AffineGrid", lowerAffineGrid);
  table.addWidened("DeformConv", lowerDeformConv);
  table.addWidened("Col2Im", lowerCol2Im);
}

} // namespace onnxc::lowering
