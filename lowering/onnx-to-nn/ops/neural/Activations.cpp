//===- Activations.cpp - Activation functions -----------------------------===//

#include "lowering/onnx-to-nn/ops/neural/Activations.h"

#include "lowering/onnx-to-nn/core/Helpers.h"
#include "lowering/onnx-to-nn/core/Operators.h"

#include <numbers>

namespace onnxc::lowering {

static Tensor elu(Tensor x, double alpha, double = 0) {
  return where(x < 0, alpha * map(Fn::Expm1, {x}), x);
}

static Tensor hardSigmoid(Tensor x, double alpha, double beta) {
  return clip(fma(x, alpha, beta), 0, 1);
}

static Tensor celu(Tensor x, double alpha, double) {
  return where(x < 0, alpha * map(Fn::Expm1, {x / alpha}), x);
}

static Tensor hardSwish(Tensor x, double, double) {
  return x * hardSigmoid(x, 1.0 / 6, 0.5);
}

/// x times the normal distribution function. For f32 that is not 1 + erf, which
/// loses the digits of the negative tail: the polynomial is a minimax fit to
/// the tail's logarithm, which leaves the function an error below 6e-8.
static Tensor gelu(Tensor x) {
  if (!x.elementType().isF32())
    return x * 0.5 * (erf(x * (1 / std::numbers::sqrt2)) + 1);
  Tensor distance = abs(x);
  Tensor logarithm = x.builder().scalar(-7.00180181e-07, x.elementType());
  for (double coefficient :
       {1.20446748e-05, -5.73575344e-05, -0.000262798421, 0.00510384189,
        -0.0365207568, -0.318258941, -0.797889709, -0.693147123})
    logarithm = fma(logarithm, distance, coefficient);
  Tensor tail = exp(logarithm);
  return x * where(x < 0, tail, 1 - tail);
}

/// (1 + tanh(u)) / 2 is sigmoid(2u), which does not cancel.
Tensor tanhGelu(Tensor x) {
  double scale = 2 * std::sqrt(2 / std::numbers::pi);
  return x * sigmoid(x * fma(x * x, 0.044715 * scale, scale));
}

static Tensor swish(Tensor x, double alpha) {
  return x * sigmoid(alpha == 1 ? x : x * alpha);
}

/// These are also operators, with their parameters as attributes.
static constexpr Activation operators[] = {
    {"Relu", {}, {}, [](Tensor x, double, double) { return maximum(x, 0); }},
    {"Tanh", {}, {}, [](Tensor x, double, double) { return tanh(x); }},
    {"Sigmoid", {}, {}, [](Tensor x, double, double) { return sigmoid(x); }},
    {"Softplus", {}, {}, [](Tensor x, double, double) { return softplus(x); }},
    {"Softsign",
     {},
     {},
     [](Tensor x, double, double) { return x / (abs(x) + 1); }},
    {"Elu", 1.0, {}, elu},
    {"HardSigmoid", 0.2, 0.5, hardSigmoid},
    {"LeakyRelu",
     0.01,
     {},
     [](Tensor x, double alpha, double) { return where(x < 0, x * alpha, x); }},
    {"ThresholdedRelu",
     1.0,
     {},
     [](Tensor x, double alpha, double) { return where(x > alpha, x, 0); }},
    {"Affine", 1.0, 0.0,
     [](Tensor x, double alpha, double beta) { return x * alpha + beta; }},
    {"ScaledTanh", 1.0, 1.0,
     [](Tensor x, double alpha, double beta) {
       return tanh(x * beta) * alpha;
     }},
    {"ParametricSoftplus", 1.0, 1.0,
     [](Tensor x, double alpha, double beta) {
       return softplus(x * beta) * alpha;
     }},
    {"Selu", 1.67326319217681884765625, 1.05070102214813232421875,
     [](Tensor x, double alpha, double gamma) { return elu(x, alpha) * gamma; },
     "gamma"},
    {"Celu", 1.0, {}, celu},
    {"HardSwish", {}, {}, hardSwish},
};

Activation activationNamed(StringRef name) {
  for (const Activation &activation : operators)
    if (name.equals_insensitive(activation.name))
      return activation;
  fail(Problem::BadAttribute, "the activation '" + name + "' is unknown");
}

static Tensor lowerClip(Node &node) {
  Tensor x = node.input(0);
  if (Tensor low = node.optional(1))
    x = maximum(x, toScalar(low));
  if (Tensor high = node.optional(2))
    x = minimum(x, toScalar(high));
  return x;
}

static Tensor lowerShrink(Node &node) {
  Tensor input = node.input(0);
  Tensor x = isFloat(input) ? input : toF64(input);
  double bias = node.getFloat("bias"), threshold = node.getFloat("lambd");
  return cast(
      where(x < -threshold, x + bias, where(x > threshold, x - bias, 0)),
      input.elementType());
}

void addActivations(OperatorTable &table) {
  for (const Activation &activation : operators)
    table.addWidened(activation.name, [&activation](Node &node) {
      return activation.function(
          node.input(0), node.getFloat("alpha", activation.alpha.value_or(0)),
          node.getFloat(activation.betaName, activation.beta.value_or(0)));
    });
  table.add("Clip", lowerClip);
  table.addWidened("Shrink", lowerShrink);
  table.addWidened("PRelu", [](Node &node) {
    Tensor x = node.input(0);
    return where(x < 0, x * node.input(1), x);
  });
  table.addWidened("Swish", [](Node &node) {
    return swish(node.input(0), node.getFloat("alpha"));
  });
  table.addWidened("Mish", [](Node &node) {
    return node.input(0) * tanh(softplus(node.input(0)));
  });
  table.addWidened("Gelu", [](Node &node) {
    bool exact = node.getChoice("approximate", {"none", "tanh"}) == "none";
    return exact ? gelu(node.input(0)) : tanhGelu(node.input(0));
  });
}

} // namespace onnxc::lowering
