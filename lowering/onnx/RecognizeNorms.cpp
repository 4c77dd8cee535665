//===- RecognizeNorms.cpp - Finds norms that are spelled out --------------===//
//
// Before opset 17 exporters wrote a layer norm over the last axis as
//
//   d = x - mean(x);  y = d / sqrt(mean(d ^ 2) + epsilon) * scale + bias
//
// and an RMS norm is the same with x for d. Only the quotient is replaced:
// the shapes of scale and bias are not known here, and fusion takes them in.
//
//===----------------------------------------------------------------------===//

#include "dialects/onnx/Builder.h"
#include "lowering/onnx/Matching.h"
#include "lowering/onnx/Passes.h"

using namespace mlir;

namespace onnxc {

#define GEN_PASS_DEF_RECOGNIZENORMS
#include "lowering/onnx/Passes.h.inc"

namespace {

/// The value of a constant f32 that no broadcast could raise the rank with.
std::optional<float> scalar(Value value) {
  auto constant =
      dyn_cast_if_present<DenseElementsAttr>(onnxir::constantValue(value));
  if (!constant || constant.size() != 1 || constant.getType().getRank() > 1 ||
      !constant.getElementType().isF32())
    return std::nullopt;
  return constant.getSplatValue<float>();
}

/// The `x` of `mean(x)` along the last axis, which is kept.
Value averaged(Value value) {
  Operation *mean = producer(value, "ReduceMean");
  if (!mean || mean->getNumOperands() != 2)
    return {};
  Builder b(value.getContext());
  Attribute axes = onnxir::constantValue(mean->getOperand(1));
  bool fits = axes == b.getI64TensorAttr({-1}) &&
              mean->getAttr("keepdims") == b.getI64IntegerAttr(1);
  return fits ? mean->getOperand(0) : Value();
}

/// The `x` of `x ^ 2` or `x * x`.
Value squared(Value value) {
  if (Operation *power = producer(value, "Pow"))
    return scalar(power->getOperand(1)) == 2 ? power->getOperand(0) : Value();
  Operation *product = producer(value, "Mul");
  return product && llvm::all_equal(product->getOperands())
             ? product->getOperand(0)
             : Value();
}

/// The `x` of `1 / x`.
Value inverted(Value value) {
  if (Operation *reciprocal = producer(value, "Reciprocal"))
    return reciprocal->getOperand(0);
  Operation *quotient = producer(value, "Div");
  return quotient && scalar(quotient->getOperand(0)) == 1
             ? quotient->getOperand(1)
             : Value();
}

/// The epsilon of `sqrt(mean(x ^ 2) + epsilon)`.
std::optional<float> epsilonOf(Value divisor, Value x) {
  Operation *root = producer(divisor, "Sqrt");
  Operation *sum = root ? producer(root->getOperand(0), "Add") : nullptr;
  for (unsigned side = 0; sum && side < 2; ++side)
    if (squared(averaged(sum->getOperand(side))) == x)
      return scalar(sum->getOperand(1 - side));
  return std::nullopt;
}

/// Replaces `op`, which computes `x / divisor`, if that is a norm.
bool replaceQuotient(Operation *op, Value x, Value divisor) {
  std::optional<float> epsilon = epsilonOf(divisor, x);
  if (!epsilon)
    return false;
  Operation *difference = producer(x, "Sub");
  bool isCentred = difference && averaged(difference->getOperand(1)) ==
                                     difference->getOperand(0);
  onnxir::Builder b(op);
  Value norm = b.op(isCentred ? "LayerNormalization" : "RMSNormalization",
                    {isCentred ? difference->getOperand(0) : x, b.reals({1})},
                    {{"epsilon", b.getF32FloatAttr(*epsilon)}});
  replaceNode(op, norm);
  return true;
}

struct RecognizeNorms : impl::RecognizeNormsBase<RecognizeNorms> {
  void runOnOperation() override {
    getOperation().walk([](Operation *op) {
      StringRef name = onnxir::operatorName(op);
      if (name == "Div")
        replaceQuotient(op, op->getOperand(0), op->getOperand(1));
      for (unsigned side = 0; name == "Mul" && side < 2; ++side)
        if (replaceQuotient(op, op->getOperand(side),
                            inverted(op->getOperand(1 - side))))
          break;
    });
  }
};

} // namespace
} // namespace onnxc
