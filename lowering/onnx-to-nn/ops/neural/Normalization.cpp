//===- Normalization.cpp - Batch, layer, group and other norms ------------===//

#include "lowering/onnx-to-nn/core/Helpers.h"
#include "lowering/onnx-to-nn/core/Operators.h"

namespace onnxc::lowering {

namespace {
/// The statistics of a tensor over some of its axes.
struct Moments {
  Moments(Tensor x, IntsRef axes)
      : average(mean(x, axes)), deviation(x - average),
        variance(mean(deviation * deviation, axes)) {}

  Tensor average, deviation, variance;
};
} // namespace

static Tensor inverseRoot(Tensor variance, double epsilon) {
  return 1 / sqrt(variance + epsilon);
}

/// A parameter of `x`'s type that starts at its channel axis.
static Tensor perChannel(Tensor parameter, Tensor x) {
  if (x.rank() < 2)
    return toScalar(cast(parameter, x.elementType()));
  x.builder().requireEqual(parameter.dim(0), x.dim(1),
                           "the channels of a parameter and of the input");
  Shape shape = parameter.shape();
  shape.resize(x.rank() - 1, 1);
  return reshape(cast(parameter, x.elementType()), shape);
}

static Values lowerBatchNorm(Node &node) {
  Type statistics = node.input(3).elementType();
  Tensor x = widen(node.input(0));
  auto parameter = [&](unsigned i) { return perChannel(node.input(i), x); };
  Tensor average = parameter(3), variance = parameter(4);
  Values outputs = {Lowered()};
  if (node.getFlag("training_mode")) {
    Ints axes = axisRange(2, x.rank());
    axes.insert(axes.begin(), 0);
    Moments batch(x, axes);
    double momentum = node.getFloat("momentum");
    for (auto [running, current] : {std::pair(average, batch.average),
                                    std::pair(variance, batch.variance)})
      outputs.push_back(cast(
          flatten(running * momentum + current * (1 - momentum)), statistics));
    average = batch.average;
    variance = batch.variance;
  }
  Tensor scale = parameter(1) * inverseRoot(variance, node.getFloat("epsilon"));
  outputs[0] = cast(fma(x, scale, parameter(2) - average * scale),
                    node.input(0).elementType());
  return outputs;
}

static Tensor standardize(Tensor x, int64_t firstAxis, double epsilon) {
  Moments moments(x, axisRange(firstAxis, x.rank()));
  return moments.deviation * inverseRoot(moments.variance, epsilon);
}

static Tensor lowerInstanceNorm(Node &node) {
  Tensor x = node.input(0);
  requireRankAtLeast(x, 2, "the input");
  return standardize(x, 2, node.getFloat("epsilon")) *
             perChannel(node.input(1), x) +
         perChannel(node.input(2), x);
}

static Tensor lowerGroupNorm(Node &node) {
  Tensor x = node.input(0);
  requireRankAtLeast(x, 2, "the input");
  Extent groups = node.getInt("num_groups");
  Extent width = divideEvenly(node.builder, x.dim(1), groups, "the channels");
  Tensor y = standardize(splitAxis(x, 1, {groups, width}), 2,
                         node.getFloat("epsilon"));
  return mergeAxes(y, 1, 2) * perChannel(node.input(1), x) +
         perChannel(node.input(2), x);
}

/// Y, the mean and the inverse standard deviation, over the axes from `axis`
/// on. Those that nothing reads are dead code.
static Values layerNorm(Tensor x, Tensor scale, Tensor bias, int64_t axis,
                        double epsilon, bool center) {
  Ints axes = axisRange(x.axis(axis), x.rank());
  Moments moments(x, axes);
  Tensor y = normalize(x, axis, epsilon, center) * cast(scale, x.elementType());
  Tensor square = center ? moments.variance : mean(x * x, axes);
  return {plus(y, bias), toF32(moments.average),
          toF32(inverseRoot(square, epsilon))};
}

static Values lowerLayerNorm(Node &node) {
  return layerNorm(node.input(0), node.input(1), node.optional(2),
                   node.getInt("axis", -1), node.getFloat("epsilon", 1e-5),
                   true);
}

/// The result has the scale's type.
static Values lowerRmsNorm(Node &node) {
  Values all =
      layerNorm(widen(node.input(0)), node.input(1), {},
                node.getInt("axis", -1), node.getFloat("epsilon", 1e-5), false);
  return {cast(all[0].tensor(), node.input(1).elementType()), all[2]};
}

static Tensor lowerLpNormalization(Node &node) {
  Tensor x = node.input(0);
  int64_t axis = x.axis(node.getInt("axis")), p = node.getInt("p");
  if (p != 1 && p != 2)
    fail(Problem::BadAttribute, "p must be 1 or 2");
  // Scaled first, so that the squares neither overflow nor vanish.
  Tensor peak = reduce(Fn::Max, abs(x), {axis});
  Tensor unit = x / where((peak > 0) & (peak < kInfinity), peak, 1);
  Tensor norm =
      p == 1 ? sum(abs(unit), {axis}) : sqrt(sum(unit * unit, {axis}));
  return unit / where(equal(norm, 0), 1, norm);
}

static Tensor lowerLrn(Node &node) {
  Tensor x = node.input(0);
  requireRankAtLeast(x, 3, "the input");
  int64_t size = node.getInt("size");
  if (size < 1)
    fail(Problem::BadAttribute, "the size must be positive");
  // To the pool, the channels are a spatial axis.
  Window window{.size = {size}, .low = {(size - 1) / 2}, .high = {size / 2}};
  Tensor squares =
      reshape(pool(Fn::Add, mergeAxes(x * x, 2, -1), window), x.shape());
  double alpha = node.getFloat("alpha") / static_cast<double>(size);
  return x *
         pow(squares * alpha + node.getFloat("bias"), -node.getFloat("beta"));
}

void addNormalization(OperatorTable &table) {
  table.add("BatchNormalization", lowerBatchNorm);
  table.addWidened("InstanceNormalization", lowerInstanceNorm);
  table.addWidened("GroupNormalization", lowerGroupNorm);
  table.addWidened("LayerNormalization", lowerLayerNorm, 1);
  table.add("RMSNormalization", lowerRmsNorm);
  table.addWidened("LpNormalization", lowerLpNormalization);
  table.addWidened("LRN", lowerLrn);

  // ONNX Runtime's tools write this one into the default domain.
  table.add("SimplifiedLayerNormalization", lowerRmsNorm);
  table.add("com.microsoft.SimplifiedLayerNormalization", lowerRmsNorm);
}

} // namespace onnxc::lowering
