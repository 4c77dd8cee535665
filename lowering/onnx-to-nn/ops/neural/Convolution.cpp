//===- Convolution.cpp - Convolutions, plain and transposed ---------------===//

#include "dialects/nn/Compressed.h"
#include "lowering/onnx-to-nn/core/Helpers.h"
#include "lowering/onnx-to-nn/core/Operators.h"
#include "lowering/onnx-to-nn/ops/neural/Windows.h"

#include <map>

namespace onnxc::lowering {

static Ints kernelSize(const Node &node, Tensor weights) {
  requireRankAtLeast(weights, 3, "the weights");
  Shape shape = weights.shape();
  Ints stated = node.getInts("kernel_shape");
  std::optional<Ints> size = toConstants(ShapeRef(shape).drop_front(2));
  if (!size && stated.empty())
    fail(Problem::NeedsConstant,
         "the kernel's size must be known at compile time");
  if (stated.empty())
    return *size;
  shape.truncate(2);
  llvm::append_range(shape, stated);
  requireShape(weights, shape, "the weights");
  return stated;
}

static int64_t groupCount(const Node &node) {
  int64_t groups = node.getInt("group", 1);
  if (groups < 1)
    fail(Problem::BadAttribute, "the group count must be positive");
  return groups;
}

/// Adds any bias to a channels-last result, and puts the channels first.
static Tensor finish(Tensor y, Tensor bias) {
  if (bias)
    requireShape(bias, {y.dim(-1)}, "the bias");
  return channelsFirst(plus(y, bias));
}

Tensor convolve(const Node &node, Tensor x, Tensor weights, Tensor bias) {
  requireRankAtLeast(weights, 3, "the weights");
  Shape size(ShapeRef(weights.shape()).drop_front(2));
  Window window = toConstants(size) || !node.getInts("kernel_shape").empty()
                      ? paddedWindow(node, x, kernelSize(node, weights))
                      : dynamicWindow(node, x, size);
  Ints order = axisRange(2, weights.rank());
  order.append({1, 0});
  return finish(conv(channelsLast(x), transpose(weights, order), window,
                     groupCount(node)),
                bias);
}

static Tensor lowerConv(Node &node) {
  return convolve(node, node.input(0), node.input(1), node.optional(2));
}

//===----------------------------------------------------------------------===//
// ConvTranspose
//
// With stride s, input i and tap t meet at output i * s + t. So the outputs
// q * s + r of one phase r are a plain convolution with the taps r, r + s, ...
// in reverse. Phases with equally many taps are channels of one convolution,
// and all phases are then interleaved. With stride 2 and 3 taps:
//
//     y[2q]     = w[0] * x[q] + w[2] * x[q - 1]
//     y[2q + 1] = w[1] * x[q]
//
// A fourth tap of weight 0 would make the two phases alike, but would carry a
// NaN in x[q - 1] to y[2q + 1].
//===----------------------------------------------------------------------===//

namespace {
/// The part of the unpadded result that is kept, along each spatial axis.
struct Crop {
  Shape start, size;
};

/// Neighbouring phases along one axis that read the same inputs.
struct PhaseGroup {
  int64_t phases = 1;
  /// The first phase has `taps` taps from `firstTap` on, and each further phase
  /// those one higher.
  int64_t firstTap = 0, taps = 0;
  /// Output q reads the input q - delay with its first tap.
  int64_t delay = 0;
};

/// All phases along one axis.
struct Phases {
  Phases(int64_t size, int64_t stride, int64_t dilation);

  /// How far before q the earliest input of a group lies.
  int64_t lookBack(const PhaseGroup &group) const {
    return group.delay + (group.taps - 1) * inputStep;
  }

  /// The distance between the taps of a phase, and between their inputs.
  int64_t tapStep, inputStep;
  SmallVector<PhaseGroup, 2> groups;
  /// The outputs q that are computed.
  Extent begin, end;
};
} // namespace

static Crop transposedCrop(const Node &node, Tensor x, const Window &window) {
  size_t rank = window.size.size();
  Ints extra = spatialAttribute(node, "output_padding", rank, 0);
  Ints stated = node.getInts("output_shape");
  if (stated.size() == rank + 2)
    stated.erase(stated.begin(), stated.begin() + 2);
  if (!stated.empty() && stated.size() != rank)
    fail(Problem::BadAttribute, "output_shape does not fit the input's rank");
  StringRef rule = paddingRule(node);
  Crop crop;
  for (auto [axis, stride] : llvm::enumerate(window.strides)) {
    Extent extent = x.shape()[axis + 2];
    Extent full = (extent - 1) * stride + reach(window, axis) + extra[axis];
    Extent start = window.low[axis], size = full - start - window.high[axis];
    if (!stated.empty() || rule.starts_with("SAME")) {
      size = stated.empty() ? extent * stride : stated[axis];
      start = floorDiv(max(full - size, 0) + (rule == "SAME_UPPER" ? 0 : 1), 2);
    }
    node.builder.requireLessEqual(0, size, "0 and an extent of the output");
    crop.start.push_back(start);
    crop.size.push_back(size);
  }
  return crop;
}

Phases::Phases(int64_t size, int64_t stride, int64_t dilation)
    : tapStep(stride / std::gcd(stride, dilation)),
      inputStep(dilation / std::gcd(stride, dilation)) {
  std::map<int64_t, PhaseGroup> withTaps;
  for (int64_t tap = 0; tap < std::min(size, tapStep); ++tap)
    withTaps[tap * dilation % stride] = {
        .firstTap = tap,
        .taps = llvm::divideCeilSigned(size - tap, tapStep),
        .delay = tap * dilation / stride};
  int64_t covered = 0;
  auto skipTo = [&](int64_t phase) {
    if (phase > covered)
      groups.push_back({.phases = phase - covered});
    covered = phase + 1;
  };
  for (auto [phase, next] : withTaps) {
    skipTo(phase);
    PhaseGroup *last = groups.empty() ? nullptr : &groups.back();
    if (last && last->taps == next.taps && last->delay == next.delay &&
        last->firstTap + last->phases == next.firstTap)
      ++last->phases;
    else
      groups.push_back(next);
  }
  skipTo(stride);
}

/// [groups, C / groups, M / groups, size...] as [taps..., C / groups, (groups,
/// phases..., M / groups)], for one group of phases along each axis.
static Tensor phaseWeights(Tensor weights, ArrayRef<Phases> axes,
                           ArrayRef<PhaseGroup> chosen) {
  Ints order, phases;
  for (auto [axis, group] : llvm::enumerate(chosen)) {
    int64_t at = 3 + 2 * int64_t(axis);
    weights = cut(weights, at, axes[axis].tapStep);
    weights = flip(sliceAxis(weights, at, 0, group.taps), at);
    weights = sliceAxis(weights, at + 1, group.firstTap, group.phases);
    order.push_back(at);
    phases.push_back(at + 1);
  }
  order.append({1, 0});
  order.append(phases);
  order.push_back(2);
  return mergeAxes(transpose(weights, order), std::ssize(chosen) + 1, -1);
}

/// The outputs of one group of phases along each axis, as [N, (q, phases)...,
/// groups, M / groups].
static Tensor convolvePhases(Tensor x, Tensor weights, ArrayRef<Phases> axes,
                             ArrayRef<PhaseGroup> chosen) {
  int64_t rank = std::ssize(axes), groups = weights.dim(0).value();
  Window window;
  Shape shape = {x.dim(0)}, channels = {groups};
  Ints order = {0};
  for (int64_t axis = 0; axis < rank; ++axis) {
    const Phases &phases = axes[axis];
    const PhaseGroup &group = chosen[axis];
    window.size.push_back(group.taps);
    window.dilations.push_back(phases.inputStep);
    window.low.push_back(phases.lookBack(group) - phases.begin);
    window.high.push_back(phases.end - group.delay - x.dim(axis + 1));
    shape.append({phases.end - phases.begin, group.phases});
    channels.push_back(group.phases);
    order.append({1 + axis, rank + 2 + axis});
  }
  shape.append({groups, weights.dim(2)});
  if (llvm::is_contained(window.size, 0))
    return x.builder().full(shape, 0, x.elementType());
  channels.push_back(weights.dim(2));
  order.append({rank + 1, 2 * rank + 2});
  Tensor y = conv(x, phaseWeights(weights, axes, chosen), window, groups);
  return reshape(transpose(splitAxis(y, -1, channels), order), shape);
}

/// The same for all phases, along the axes that have no group chosen yet.
static Tensor joinPhases(Tensor x, Tensor weights, ArrayRef<Phases> axes,
                         SmallVector<PhaseGroup> chosen = {}) {
  auto axis = std::ssize(chosen);
  if (axis == std::ssize(axes))
    return convolvePhases(x, weights, axes, chosen);
  Tensors parts;
  chosen.emplace_back();
  for (const PhaseGroup &group : axes[axis].groups) {
    chosen.back() = group;
    parts.push_back(joinPhases(x, weights, axes, chosen));
  }
  return concat(parts, 2 + 2 * axis);
}

static Tensor lowerConvTranspose(Node &node) {
  Tensor x = node.input(0), weights = node.input(1);
  Window window = writtenWindow(node, x, kernelSize(node, weights));
  Crop crop = transposedCrop(node, x, window);
  int64_t groups = groupCount(node), rank = x.rank() - 2;
  Extent inputs =
      divideEvenly(node.builder, weights.dim(0), groups, "the input channels");

  // Only as many outputs are skipped as leave no group with negative padding.
  SmallVector<Phases> axes;
  Shape interleaved = {x.dim(0)};
  for (int64_t axis = 0; axis < rank; ++axis) {
    int64_t stride = window.strides[axis];
    Phases &phases =
        axes.emplace_back(window.size[axis], stride, window.dilations[axis]);
    phases.begin = floorDiv(crop.start[axis], stride);
    phases.end = ceilDiv(crop.start[axis] + crop.size[axis], stride);
    for (const PhaseGroup &group : phases.groups)
      if (group.taps) {
        phases.begin = min(phases.begin, phases.lookBack(group));
        phases.end = max(phases.end, x.dim(axis + 2) + group.delay);
      }
    interleaved.push_back((phases.end - phases.begin) * stride);
    crop.start[axis] -= phases.begin * stride;
  }
  interleaved.push_back(weights.dim(1) * groups);
  Tensor y = reshape(joinPhases(channelsLast(x),
                                splitAxis(weights, 0, {groups, inputs}), axes),
                     interleaved);
  for (int64_t axis = 0; axis < rank; ++axis)
    y = sliceAxis(y, axis + 1, crop.start[axis], crop.size[axis]);
  return finish(y, node.optional(2));
}

void addConvolution(OperatorTable &table) {
  table.addWidened("Conv", lowerConv);
  table.addWidened("ConvTranspose", lowerConvTranspose);
}

} // namespace onnxc::lowering
