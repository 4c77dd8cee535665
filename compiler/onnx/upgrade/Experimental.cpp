//===- Experimental.cpp - Operators that left the standard ----------------===//
//
// Opset 10 dropped its experimental operators, but models of that time, such as
// those converted from Core ML and CNTK, still use them.
//
//===----------------------------------------------------------------------===//

#include "compiler/onnx/upgrade/Upgrade.h"
#include "support/Diagnostics.h"

using namespace mlir;

namespace onnxc::onnxir {
namespace {

/// `x` times the attribute `name`.
Value scaled(OldNode &old, Value x, StringRef name) {
  Value factor = old.b.real(old.takeFloat(name, 1));
  return old.b.op("Mul", {x, old.b.castLike(factor, x)});
}

Value scale(OldNode &old) { return scaled(old, old.x(), "scale"); }

Value affine(OldNode &old) {
  Value beta = old.b.castLike(old.b.real(old.takeFloat("beta", 0)), old.x());
  return old.b.op("Add", {scaled(old, old.x(), "alpha"), beta});
}

Value imageScaler(OldNode &old) {
  Builder &b = old.b;
  auto bias = old.take<DenseF32ArrayAttr>("bias");
  if (!bias)
    return scale(old);
  Value perChannel = b.op("Reshape", {b.reals(bias), b.integers({-1, 1, 1})});
  return b.op("Add", {scale(old), b.castLike(perChannel, old.x())});
}

Value scaledTanh(OldNode &old) {
  return scaled(old, old.b.op("Tanh", {scaled(old, old.x(), "beta")}), "alpha");
}

Value parametricSoftplus(OldNode &old) {
  return scaled(old, old.b.op("Softplus", {scaled(old, old.x(), "beta")}),
                "alpha");
}

Value dynamicSlice(OldNode &old) { return old.b.op("Slice", old.node.inputs); }

Value meanVarianceNormalization(OldNode &old) {
  Builder &b = old.b;
  SmallVector<int64_t> axes = {0, 2, 3};
  if (old.takeInt("across_channels", 0) != 0)
    axes = {0, 1, 2, 3};
  if (old.takeInt("normalize_variance", 1) != 0)
    return b.op("MeanVarianceNormalization", {old.x()},
                {{"axes", b.getDenseI64ArrayAttr(axes)}});
  return b.op("Sub",
              {old.x(), b.op("ReduceMean", {old.x(), b.integers(axes)})});
}

struct Experimental {
  StringLiteral name;
  size_t minInputs, maxInputs;
  Value (*build)(OldNode &);
};

constexpr Experimental operators[] = {
    {"Affine", 1, 1, affine},
    {"DynamicSlice", 3, 4, dynamicSlice},
    {"ImageScaler", 1, 1, imageScaler},
    {"MeanVarianceNormalization", 1, 1, meanVarianceNormalization},
    {"ParametricSoftplus", 1, 1, parametricSoftplus},
    {"Scale", 1, 1, scale},
    {"ScaledTanh", 1, 1, scaledTanh},
};

const Experimental *find(const Node &node) {
  const auto *found = llvm::find_if(operators, [&](const Experimental &entry) {
    return entry.name == node.name;
  });
  return found == std::end(operators) ? nullptr : found;
}

} // namespace

bool isExperimental(const Node &node, int opset) {
  return find(node) && (opset < 9 || node.name != "MeanVarianceNormalization");
}

FailureOr<Values> buildExperimental(Node &node, Builder &b) {
  const Experimental &definition = *find(node);
  if (node.inputs.size() < definition.minInputs ||
      node.inputs.size() > definition.maxInputs || node.outputCount != 1 ||
      llvm::is_contained(node.inputs, Value()))
    return report(b.loc, Problem::BadOperands)
           << "it must have " << definition.minInputs
           << " input(s) and one output";
  OldNode old{node, 1, b};
  Value result = definition.build(old);
  if (!node.attributes.empty())
    return report(b.loc, Problem::BadAttribute)
           << "the operator has no attribute '"
           << node.attributes.begin()->getName().strref() << "'";
  report(b.loc, Problem::ToleratedViolation)
      << "the operator was experimental, and has left the standard";
  return Values{result};
}

} // namespace onnxc::onnxir
