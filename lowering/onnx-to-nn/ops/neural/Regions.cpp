//===- Regions.cpp - Pooling over regions of interest ---------------------===//

#include "lowering/onnx-to-nn/core/Operators.h"
#include "lowering/onnx-to-nn/core/Routines.h"

namespace onnxc::lowering {

namespace {
/// One output pixel of one region, with all its channels.
struct Bin {
  Code &code;
  Buffer image, result;
  /// The region's x1, y1, x2 and y2.
  Buffer region;
  /// Rows come first in these.
  Shape imageSize, bins, position;
  Extent channels;

  Val regionStart(int axis) const { return region.load(1 - axis); }
  Val regionEnd(int axis) const { return region.load(3 - axis); }
  Val real(const Arg &value) const { return code.get(value, image.element); }
  Buffer pixel(Val y, Val x) const {
    return image.advance((y * imageSize[1] + x) * channels);
  }
  void update(function_ref<Val(const Extent &channel)> value) const {
    code.loop(channels, [&](const Extent &c) { result.store(c, value(c)); });
  }
};

/// The two pixels around a point on one axis.
struct Neighbours {
  std::array<Val, 2> index, weight;
};
} // namespace

static Val toWhole(Val x) {
  Type i32 = x.code().getI32Type();
  return kernel::apply(Fn::Cast, {x}, x.type(), i32).to(x.code().getI64Type());
}

static Tensor poolRegions(Node &node, Tensor regions, Tensor images,
                          IntsRef bins, function_ref<void(const Bin &)> pool) {
  Builder &b = node.builder;
  Tensor x = moveAxis(requireFloats(node.input(0, 4), "X"), 1, -1);
  if (bins.size() != 2 || bins[0] < 1 || bins[1] < 1)
    fail(Problem::BadAttribute, "the output needs a positive height and width");
  Extent count = regions.dim(0), channels = x.dim(3);
  requireShape(images, {count}, "the batch indices");
  b.require((images >= 0) & (images < x.dim(0)), ONNXC_BAD_INDEX,
            "a region's batch index is out of range");
  b.requireLessEqual(1, x.dim(1) * x.dim(2), "one pixel and the image's area");
  regions = cast(regions, x.elementType()) * node.getFloat("spatial_scale");
  Shape grid = {count, bins[0], bins[1]};
  Type result =
      tensorType({count, bins[0], bins[1], channels}, x.elementType());
  auto body = [&](RoutineScope &s) {
    Shape at = delinearize(s.item, grid);
    Val image = s.inputs[2].load(at[0]) * (x.dim(1) * x.dim(2) * channels);
    pool({s.code,
          s.inputs[0].advance(image),
          s.outputs[0].advance(s.item * channels),
          s.inputs[1].advance(at[0] * 4),
          {x.dim(1), x.dim(2)},
          toShape(bins),
          {at[1], at[2]},
          channels});
  };
  return moveAxis(
      routine(b, {x, regions, images}, {result}, product(grid), body)[0], -1,
      1);
}

/// Points more than a pixel outside the image get no weight.
static Neighbours neighboursOf(const Bin &bin, int axis, Val point) {
  Extent size = bin.imageSize[axis];
  Val inside = (point >= -1) & (point <= bin.real(size));
  point = minimum(maximum(point, 0), bin.real(size - 1));
  Val low = minimum(toWhole(point), size - 1), share = point - bin.real(low);
  return {{low, minimum(low + 1, size - 1)},
          {select(inside, 1 - share, 0), select(inside, share, 0)}};
}

static void alignBin(const Bin &bin, bool halfPixel, int64_t ratio,
                     bool averages) {
  std::array<Val, 2> start, step, samples;
  for (int axis : {0, 1}) {
    Val length = bin.regionEnd(axis) - bin.regionStart(axis);
    Val size = (halfPixel ? length : maximum(length, 1)) / bin.bins[axis];
    start[axis] = bin.regionStart(axis) - (halfPixel ? 0.5 : 0.0) +
                  size * bin.position[axis];
    samples[axis] = ratio > 0 ? bin.code.get(ratio, bin.code.getI64Type())
                              : maximum(toWhole(applyFn(Fn::Ceil, {size})), 0);
    step[axis] = size / samples[axis];
  }
  auto forSamples = [&](int axis, function_ref<void(const Neighbours &)> body) {
    bin.code.loopFrom(0, samples[axis], kUnbounded, [&](const Extent &i) {
      body(neighboursOf(bin, axis,
                        start[axis] + (bin.real(i) + 0.5) * step[axis]));
    });
  };
  Val total = samples[0] * samples[1];
  Val first =
      averages ? bin.real(0) : select(total > 0, bin.real(-kInfinity), 0);
  bin.update([&](const Extent &) { return first; });
  forSamples(0, [&](const Neighbours &y) {
    forSamples(1, [&](const Neighbours &x) {
      bin.update([&](const Extent &c) {
        Val value = bin.result.load(c);
        for (int i : {0, 1})
          for (int j : {0, 1}) {
            Val term = y.weight[i] * x.weight[j] *
                       bin.pixel(y.index[i], x.index[j]).load(c);
            value = averages ? value + term : maximum(value, term);
          }
        return value;
      });
    });
  });
  if (averages)
    bin.update([&](const Extent &c) {
      return bin.result.load(c) / maximum(total, 1);
    });
}

static Tensor lowerRoiAlign(Node &node) {
  Tensor regions = node.input(1, 2);
  node.builder.requireEqual(regions.dim(1), 4, "the columns of rois and 4");
  bool halfPixel =
      node.getChoice("coordinate_transformation_mode",
                     {"half_pixel", "output_half_pixel"}) == "half_pixel";
  bool averages = node.getChoice("mode", {"avg", "max"}) == "avg";
  int64_t ratio = std::min(node.getInt("sampling_ratio"), kUnbounded);
  return poolRegions(
      node, regions, toI64(node.input(2)),
      {node.getInt("output_height"), node.getInt("output_width")},
      [&](const Bin &bin) { alignBin(bin, halfPixel, ratio, averages); });
}

static void maximizeBin(const Bin &bin) {
  auto nearest = [](Val x) { return toWhole(select(x < 0, x - 0.5, x + 0.5)); };
  std::array<Val, 2> begin, end;
  for (int axis : {0, 1}) {
    Val start = nearest(bin.regionStart(axis));
    Val size = bin.real(maximum(nearest(bin.regionEnd(axis)) - start + 1, 1)) /
               bin.bins[axis];
    auto edge = [&](Fn rounding, const Extent &number) {
      Val at = toWhole(applyFn(rounding, {size * number})) + start;
      return minimum(maximum(at, 0), bin.imageSize[axis]);
    };
    begin[axis] = edge(Fn::Floor, bin.position[axis]);
    end[axis] = edge(Fn::Ceil, bin.position[axis] + 1);
  }
  Val first = select((begin[0] < end[0]) & (begin[1] < end[1]),
                     bin.real(-kInfinity), 0);
  bin.update([&](const Extent &) { return first; });
  Code &code = bin.code;
  code.loopFrom(begin[0], end[0], bin.imageSize[0], [&](const Extent &y) {
    code.loopFrom(begin[1], end[1], bin.imageSize[1], [&](const Extent &x) {
      Buffer pixel = bin.pixel(code.eval(y), code.eval(x));
      bin.update([&](const Extent &c) {
        return maximum(pixel.load(c), bin.result.load(c));
      });
    });
  });
}

static Tensor lowerMaxRoiPool(Node &node) {
  Tensor rows = node.input(1, 2);
  node.builder.requireEqual(rows.dim(1), 5, "the columns of rois and 5");
  return poolRegions(node, sliceAxis(rows, 1, 1, 4), toI64(pick(rows, 1, 0)),
                     node.getInts("pooled_shape"), maximizeBin);
}

void addRegions(OperatorTable &table) {
  table.addWidened("RoiAlign", lowerRoiAlign);
  table.addWidened("MaxRoiPool", lowerMaxRoiPool);
}

} // namespace onnxc::lowering
