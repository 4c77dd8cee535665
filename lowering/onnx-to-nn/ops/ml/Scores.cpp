//===- Scores.cpp - What the models of ai.onnx.ml share -------------------===//

#include "lowering/onnx-to-nn/ops/ml/Scores.h"

#include "lowering/onnx-to-nn/core/Strings.h"

#include <numbers>

namespace onnxc::lowering {

Tensor samplesOf(Node &node) {
  Tensor x = node.input(0);
  x = x.rank() == 1 ? unsqueeze(x, 0) : node.input(0, 2);
  return x.elementType().isF64() ? x : toF32(x);
}

Tensor parameters(Node &node, StringRef name, IntsRef shape, Type element) {
  SmallVector<double> values = node.getFloats(name);
  if (*llvm::min_element(shape) < 0 ||
      product(toShape(shape)) != std::ssize(values))
    fail(Problem::BadAttribute,
         "the attribute '" + name + "' has " + Twine(values.size()) +
             " values, which do not fill " + pretty(toShape(shape)));
  return node.builder.floats(values, shape, element);
}

Tensor classLabels(Node &node, StringRef integersName) {
  SmallVector<StringRef> strings = node.getStrings("classlabels_strings");
  if (!strings.empty())
    return constantStrings(node, strings, std::ssize(strings));
  if (node.getInts(integersName).empty())
    fail(Problem::BadAttribute, "the class labels are missing");
  return intList(node.builder, node.getInts(integersName));
}

PostTransform postTransformOf(Node &node) {
  SmallVector<StringRef> names = {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO",
                                  "PROBIT"};
  return PostTransform(
      llvm::find(names, node.getChoice("post_transform", names)) -
      names.begin());
}

/// Winitzki's approximation, which ONNX's reference also uses.
static Tensor inverseErf(Tensor x) {
  constexpr double a = 0.147;
  Tensor logarithm = log((1 - x) * (1 + x)),
         v = logarithm * 0.5 + 2 / (std::numbers::pi * a);
  Tensor size = sqrt(sqrt(v * v - logarithm / a) - v);
  return where(x < 0, -size, size);
}

Tensor transformScores(Tensor scores, PostTransform transform) {
  switch (transform) {
  case PostTransform::Softmax:
    return softmax(scores, 1);
  case PostTransform::Logistic:
    return sigmoid(scores);
  case PostTransform::SoftmaxZero: {
    Tensor powers = where(abs(scores) > 1e-7,
                          exp(scores - reduce(Fn::Max, scores, {1})), 0);
    Tensor total = sum(powers, {1});
    return where(equal(total, 0), 0.5, powers / total);
  }
  case PostTransform::Probit:
    return inverseErf(scores * 2 - 1) * std::numbers::sqrt2;
  default:
    return scores;
  }
}

Tensor bestColumn(Tensor scores) {
  Tensor keys = orderKeys(scores);
  Tensor columns = where(equal(keys, reduce(Fn::Max, keys, {1})),
                         positions(keys, 1), keys.dim(1) - 1);
  return squeeze(reduce(Fn::Min, columns, {1}), 1);
}

} // namespace onnxc::lowering
