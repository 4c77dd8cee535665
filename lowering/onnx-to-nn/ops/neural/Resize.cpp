//===- Resize.cpp - Resampling, one axis at a time ------------------------===//
//
// Each output position maps to a position in the input. That is computed in
// f32, with ONNX Runtime's steps in their order, because a rounding error can
// pick another pixel or leave the image. From 14 to 78, output 39 lies exactly
// on pixel 7, but 39 / f32(78 / 14) is just below 7.
//
//===----------------------------------------------------------------------===//

#include "lowering/onnx-to-nn/core/Helpers.h"
#include "lowering/onnx-to-nn/core/Operators.h"
#include "lowering/onnx-to-nn/ops/math/Cast.h"

namespace onnxc::lowering {

namespace {
/// How one axis is resized. The tensors are scalars of the positions' type.
struct Stretch {
  int64_t axis;
  Extent from, to;
  Tensor scale;
  /// The region of interest, for tf_crop_and_resize.
  Tensor start, end;

  /// The scale, if it is known to be a whole number.
  std::optional<int64_t> wholeScale() const;
};

class Resizer {
public:
  explicit Resizer(Node &node);
  Tensor run() const;

private:
  Tensor real(const Operand &value) const {
    return node.builder.scalar(value, positionType);
  }
  void readScales(Tensor scales);
  void readSizes(Tensor sizes);
  void readRegion();
  Tensor isCopied(const Stretch &stretch) const;
  Tensor transformed(const Stretch &stretch, Tensor at) const;
  Tensor sourcePositions(const Stretch &stretch) const;
  bool onlyRepeats(int64_t scale) const;
  Tensor nearest(Tensor x, const Stretch &stretch, Tensor source) const;
  Tensor weigh(Tensor distance) const;
  Tensor interpolate(Tensor x, const Stretch &stretch, Tensor source) const;
  Tensor resizeAxis(Tensor x, const Stretch &stretch) const;

  Node &node;
  StringRef mode, transform, rounding;
  Type positionType;
  /// Whether each scale is just the ratio of the extents.
  bool scalesAreRatios = false;
  SmallVector<Stretch> stretches;
};
} // namespace

static std::optional<Extent> quotient(const Extent &to, const Extent &from) {
  if (to == from)
    return 1;
  return from == 0 ? std::nullopt : exactDiv(to, from);
}

std::optional<int64_t> Stretch::wholeScale() const {
  std::optional<Extent> ratio = quotient(to, from);
  if (!ratio || !ratio->isConstant() || ratio->value() < 1)
    return std::nullopt;
  bool exact = scale.splat() == double(ratio->value());
  return exact ? ratio->constant() : std::nullopt;
}

Resizer::Resizer(Node &node)
    : node(node), mode(node.getChoice("mode", {"nearest", "linear", "cubic"})),
      transform(
          node.getChoice("coordinate_transformation_mode",
                         {"half_pixel", "half_pixel_symmetric",
                          "pytorch_half_pixel", "align_corners", "asymmetric",
                          "tf_half_pixel_for_nn", "tf_crop_and_resize"})),
      rounding(node.getChoice(
          "nearest_mode",
          {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
      positionType(node.builder.getF32Type()) {
  Tensor x = node.input(0), scales = node.optional(2), sizes = node.optional(3);
  if (mode != "nearest" && x.elementType().isF64())
    positionType = x.elementType();
  for (int64_t axis : node.has("axes")
                          ? checkedAxes(node.getInts("axes"), x.rank())
                          : axisRange(0, x.rank()))
    stretches.push_back({.axis = axis, .from = x.dim(axis)});
  bool byScales = !sizes || sizes.count() == 0;
  if (byScales && !scales)
    fail(Problem::BadOperands, "either scales or sizes must be given");
  requireShape(byScales ? scales : sizes, {std::ssize(stretches)},
               byScales ? "the scales" : "the sizes");
  if (byScales)
    readScales(scales);
  else
    readSizes(sizes);
  if (transform == "tf_crop_and_resize")
    readRegion();
}

/// floor(extent * scale). The product is an f32, as exporters expect: 10 * 0.7
/// is 7, though the nearest f32 to 0.7 lies below it.
static Extent scaledExtent(const Extent &extent, Tensor scale) {
  constexpr int64_t grain = 1024;
  std::optional<double> known = scale.splat();
  if (known && !(*known > 0 && *known < kUnbounded))
    fail(Problem::BadValue, "the scales must be positive, and in range");
  if (known && *known * grain == std::floor(*known * grain))
    return floorDiv(extent * static_cast<int64_t>(*known * grain), grain);
  return bindScalar(floor(toF32(scale) * extent));
}

void Resizer::readScales(Tensor scales) {
  for (auto [i, stretch] : llvm::enumerate(stretches)) {
    stretch.scale = real(pick(scales, 0, static_cast<int64_t>(i)));
    stretch.to = scaledExtent(stretch.from, stretch.scale);
  }
}

void Resizer::readSizes(Tensor sizes) {
  Tensor common;
  StringRef policy = node.getChoice("keep_aspect_ratio_policy",
                                    {"stretch", "not_larger", "not_smaller"});
  for (auto [stretch, size] :
       llvm::zip(stretches, bindSizes(sizes, "the sizes"))) {
    stretch.to = size;
    // A common factor of the extents cancels, so that the scale is a constant.
    std::optional<Extent> ratio = quotient(size, stretch.from);
    stretch.scale = ratio ? real(*ratio) : real(size) / stretch.from;
    Fn tightest = policy == "not_larger" ? Fn::Min : Fn::Max;
    common = common ? map(tightest, {common, stretch.scale}) : stretch.scale;
  }
  scalesAreRatios = policy == "stretch";
  if (scalesAreRatios)
    return;
  for (Stretch &stretch : stretches) {
    stretch.scale = common;
    stretch.to = bindScalar(floor(toF64(common * stretch.from) + 0.5));
  }
}

void Resizer::readRegion() {
  Tensor region = cast(node.input(1), positionType);
  int64_t count = std::ssize(stretches);
  requireShape(region, {2 * count}, "the region of interest");
  for (int64_t i = 0; i < count; ++i) {
    stretches[i].start = pick(region, 0, i);
    stretches[i].end = pick(region, 0, count + i);
  }
}

/// Whether the scales are too near 1 to change any extent. ONNX Runtime and
/// PyTorch then copy the input; with antialiasing, they decide for each axis.
Tensor Resizer::isCopied(const Stretch &stretch) const {
  Tensor yes = node.builder.scalar(1, node.builder.getI1Type()), copied = yes;
  if (scalesAreRatios || transform == "tf_crop_and_resize")
    return ~yes;
  for (const Stretch &each :
       node.getFlag("antialias") ? ArrayRef(stretch) : ArrayRef(stretches)) {
    std::optional<double> scale = each.scale.splat();
    if (scale && (*scale < 1 || *scale >= 2))
      return ~yes;
    if (each.to != each.from)
      copied = copied & equal(real(each.to), each.from);
  }
  return copied;
}

/// The coordinate transformation of the output positions `at`.
Tensor Resizer::transformed(const Stretch &stretch, Tensor at) const {
  Tensor several = real(stretch.to) > 1;
  Extent span = stretch.from - 1, gaps = max(stretch.to - 1, 1);
  if (transform == "asymmetric")
    return at / stretch.scale;
  if (transform == "align_corners")
    return at * span / gaps;
  if (transform == "tf_half_pixel_for_nn")
    return where(equal(stretch.scale, 1), at, (at + 0.5) / stretch.scale);
  if (transform == "tf_crop_and_resize") {
    Tensor step = at * (stretch.end - stretch.start) * span / gaps;
    return where(several, stretch.start * span + step,
                 (stretch.start + stretch.end) * span / 2);
  }
  if (transform == "half_pixel_symmetric") {
    Tensor kept = stretch.to / (stretch.scale * stretch.from);
    Tensor offset = real(stretch.from) / 2 * (1 - kept);
    Tensor center = (toF64(at) + 0.5) / toF64(stretch.scale);
    return cast(toF64(offset) + center - 0.5, positionType);
  }
  Tensor centered = (at + 0.5) / stretch.scale - 0.5;
  return transform == "pytorch_half_pixel" ? where(several, centered, 0)
                                           : centered;
}

/// Where in the input each position of the output lies.
Tensor Resizer::sourcePositions(const Stretch &stretch) const {
  Tensor at = cast(node.builder.arange(stretch.to), positionType);
  return where(isCopied(stretch), at, transformed(stretch, at));
}

/// Whether resizing by a whole `scale` gives each element that many times.
bool Resizer::onlyRepeats(int64_t scale) const {
  if (transform == "tf_crop_and_resize")
    return false;
  if (scale == 1)
    return true;
  if (transform == "tf_half_pixel_for_nn")
    return mode == "nearest" && rounding == "floor";
  if (mode != "nearest" || transform == "align_corners")
    return false;
  if (transform == "asymmetric")
    return rounding == "floor" ||
           (rounding == "round_prefer_floor" && scale == 2);
  return rounding.starts_with("round");
}

static Tensor takeClipped(Tensor x, Tensor at, int64_t axis) {
  return take(x, clip(toI64(at), 0, x.dim(axis) - 1), axis);
}

Tensor Resizer::nearest(Tensor x, const Stretch &stretch, Tensor source) const {
  // ONNX Runtime takes a position this near to the middle as a tie.
  constexpr double tie = 1e-6;
  Tensor at = rounding == "ceil" ? ceil(source) : floor(source);
  if (rounding.starts_with("round")) {
    Tensor pastMiddle = source - at - 0.5;
    Tensor up =
        rounding == "round_prefer_ceil" ? pastMiddle >= -tie : pastMiddle > tie;
    at = where(up, at + 1, at);
  }
  return takeClipped(x, at, stretch.axis);
}

/// The filter: a triangle, or Keys' cubic.
Tensor Resizer::weigh(Tensor d) const {
  if (mode == "linear")
    return maximum(1 - d, 0);
  double a = node.getFloat("cubic_coeff_a");
  Tensor near = (d * (a + 2) - (a + 3)) * d * d + 1;
  Tensor far = (((d - 5) * d + 8) * d - 4) * a;
  return where(d <= 1, near, where(d < 2, far, 0));
}

Tensor Resizer::interpolate(Tensor x, const Stretch &stretch,
                            Tensor source) const {
  bool antialias = node.getFlag("antialias");
  bool excludeOutside = node.getFlag("exclude_outside");
  int64_t axis = stretch.axis, support = mode == "linear" ? 1 : 2;
  // Antialiasing widens the filter by as much as the axis shrinks.
  Tensor shrink = antialias ? minimum(stretch.scale, 1) : real(1);
  Extent radius = bindScalar(where(shrink > 0, ceil(support / shrink), 1), 1);

  // These are [output position, tap].
  Tensor center = unsqueeze(source, 1);
  Tensor at =
      floor(center) +
      cast(node.builder.arange(2 * radius) + (1 - radius), positionType);
  Tensor weights = weigh(abs(at - center) * shrink);
  if (excludeOutside)
    weights = where((at >= 0) & (at < stretch.from), weights, 0);
  if (antialias || excludeOutside)
    weights = weights / sum(weights, {1});
  weights = cast(weights, x.elementType());

  // The scale of the batch or the channels may be known to be 1 only at run
  // time. A NaN must then not reach the next image through a weight of 0.
  bool mayStay = axis < 2 && !stretch.scale.splat();
  auto weighted = [&](Tensor values, Tensor by) {
    return mayStay ? where(equal(by, 0), 0, values * by) : values * by;
  };
  if (radius != support) {
    Shape spaced = weights.shape();
    spaced.append(x.rank() - axis - 1, 1);
    Tensor terms = weighted(takeClipped(x, at, axis), reshape(weights, spaced));
    return squeeze(sum(terms, {axis + 1}), axis + 1);
  }
  Tensor total;
  for (int64_t tap = 0; tap < 2 * support; ++tap)
    total = plus(weighted(takeClipped(x, pick(at, 1, tap), axis),
                          alongAxis(pick(weights, 1, tap), axis, x.rank())),
                 total);
  return total;
}

Tensor Resizer::resizeAxis(Tensor x, const Stretch &stretch) const {
  std::optional<int64_t> scale = stretch.wholeScale();
  if (scale && onlyRepeats(*scale))
    return repeat(x, stretch.axis, *scale);
  node.builder.requireLessEqual(min(stretch.to, 1), stretch.from,
                                "1 and an extent to resize");
  Tensor source = sourcePositions(stretch);
  return mode == "nearest" ? nearest(x, stretch, source)
                           : interpolate(x, stretch, source);
}

Tensor Resizer::run() const {
  Tensor x = node.input(0);
  bool rounds = mode != "nearest" && !isFloat(x);
  Tensor y = rounds ? toF64(x) : x;
  for (const Stretch &stretch : llvm::reverse(stretches))
    y = resizeAxis(y, stretch);
  if (transform == "tf_crop_and_resize")
    for (const Stretch &stretch : stretches) {
      Tensor source =
          alongAxis(sourcePositions(stretch), stretch.axis, y.rank());
      y = where(
          (source < 0) | (source > stretch.from - 1),
          cast(real(node.getFloat("extrapolation_value")), y.elementType()), y);
    }
  return rounds ? saturate(round(y), x.elementType()) : y;
}

void addResize(OperatorTable &table) {
  table.addWidened("Resize", [](Node &node) { return Resizer(node).run(); });
}

} // namespace onnxc::lowering
