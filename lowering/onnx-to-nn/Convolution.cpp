//===- Convolution.cpp - Convolutions, plain and transposed ---------------===//

#include "lowering/onnx-to-nn/Activations.h"
#include "lowering/onnx-to-nn/Helpers.h"
#include "lowering/onnx-to-nn/Operators.h"
#include "lowering/onnx-to-nn/Windows.h"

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

static Tensor lowerFusedConv(Node &node) {
  Tensor y = plus(lowerConv(node), node.optional(3));
  StringRef name = node.getString("activation", "");
  SmallVector<double> parameters = node.getFloats("activation_params");
  if (name.empty())
    return y;
  if (name == "Clip" && parameters.size() == 2)
    return clip(y, parameters[0], parameters[1]);
  Activation activation = activationNamed(name);
  if (!parameters.empty())
    activation.alpha = parameters[0];
  if (parameters.size() > 1)
    activation.beta = parameters[1];
  return activation(y);
}

//===----------------------------------------------------------------------===//
// ConvTranspose
//
// With stride s, input i and tap t meet at output i * s + t. So the outputs
// q * s + r of one phase r are a plain convolution with the taps r, r + s, ...
// in reverse. One convolution computes all phases, as channels, which are then
// interleaved.
//===----------------------------------------------------------------------===//

namespace {
/// The part of the unpadded result that is kept, along each spatial axis.
struct Crop {
  Shape start, size;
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

/// Splits the taps along `axis` into [reversed taps of a phase, phases].
static Tensor splitPhases(Tensor weights, int64_t axis, int64_t stride,
                          int64_t dilation) {
  Extent span = (weights.dim(axis) - 1) * dilation + 1;
  Tensor dilated = mergeAxes(
      padAxis(unsqueeze(weights, axis + 1), axis + 1, 0, dilation - 1), axis,
      axis + 1);
  Extent taps = ceilDiv(span, stride);
  Tensor whole = padAxis(dilated, axis, 0, taps * stride - dilated.dim(axis));
  return flip(splitAxis(whole, axis, {taps, stride}), axis);
}

/// [C, M / groups, size...] as [taps..., C / groups, (groups, phases..., M /
/// groups)]. An axis of stride 1 leaves its dilation to the convolution.
static Tensor phaseWeights(Tensor weights, const Window &window,
                           int64_t groups) {
  int64_t rank = std::ssize(window.size);
  Extent inputs = divideEvenly(weights.builder(), weights.dim(0), groups,
                               "the input channels");
  weights = splitAxis(weights, 0, {groups, inputs});
  Ints order, phases;
  for (int64_t axis = 0; axis < rank; ++axis) {
    int64_t stride = window.strides[axis], at = 3 + 2 * axis;
    weights = splitPhases(weights, at, stride,
                          stride == 1 ? 1 : window.dilations[axis]);
    order.push_back(at);
    phases.push_back(at + 1);
  }
  order.append({1, 0});
  order.append(phases);
  order.push_back(2);
  return mergeAxes(transpose(weights, order), rank + 1, -1);
}

/// [N, space..., (groups, phases..., M / groups)] as [N, space * phases..., M].
static Tensor interleavePhases(Tensor y, IntsRef strides, int64_t groups,
                               const Extent &outputs) {
  int64_t rank = std::ssize(strides);
  Shape channels = {groups}, merged = {y.dim(0)};
  Ints order = {0};
  for (int64_t axis = 0; axis < rank; ++axis) {
    channels.push_back(strides[axis]);
    order.append({1 + axis, rank + 2 + axis});
    merged.push_back(y.dim(1 + axis) * strides[axis]);
  }
  channels.push_back(outputs);
  order.append({rank + 1, 2 * rank + 2});
  merged.push_back(outputs * groups);
  return reshape(transpose(splitAxis(y, -1, channels), order), merged);
}

static Tensor lowerConvTranspose(Node &node) {
  Tensor x = node.input(0), weights = node.input(1);
  Window window = writtenWindow(node, x, kernelSize(node, weights));
  Crop crop = transposedCrop(node, x, window);
  int64_t groups = groupCount(node), rank = x.rank() - 2;

  Window phases;
  for (int64_t axis = 0; axis < rank; ++axis) {
    int64_t stride = window.strides[axis];
    int64_t overlap = (reach(window, axis) - 1) / stride;
    Extent &start = crop.start[axis];
    Extent skipped = min(floorDiv(start, stride), overlap);
    Extent end = ceilDiv(start + crop.size[axis], stride);
    phases.size.push_back(stride == 1 ? window.size[axis] : overlap + 1);
    phases.dilations.push_back(stride == 1 ? window.dilations[axis] : 1);
    phases.low.push_back(overlap - skipped);
    phases.high.push_back(max(end - x.dim(axis + 2), 0));
    start -= skipped * stride;
  }
  Tensor y = conv(channelsLast(x), phaseWeights(weights, window, groups),
                  phases, groups);
  y = interleavePhases(y, window.strides, groups, weights.dim(1));
  for (int64_t axis = 0; axis < rank; ++axis)
    y = sliceAxis(y, axis + 1, crop.start[axis], crop.size[axis]);
  return finish(y, node.optional(2));
}

void addConvolution(OperatorTable &table) {
  table.addWidened("Conv", lowerConv);
  table.addWidened("ConvTranspose", lowerConvTranspose);
  table.addWidened("com.microsoft.FusedConv", lowerFusedConv);
}

} // namespace onnxc::lowering
