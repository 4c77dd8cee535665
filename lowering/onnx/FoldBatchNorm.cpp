//===- FoldBatchNorm.cpp - Folds batch norm into the layer before ---------===//

#include "dialects/nn/Array.h"
#include "lowering/onnx/Matching.h"
#include "lowering/onnx/Passes.h"

#include <cmath>

using namespace mlir;

namespace onnxc {

#define GEN_PASS_DEF_FOLDBATCHNORM
#include "lowering/onnx/Passes.h.inc"

namespace {

using onnxir::constantValue;
using onnxir::operatorName;

/// A view of a layer's weights in which the output channels broadcast.
struct ChannelView {
  int64_t channels;
  SmallVector<int64_t> weights, factors;
};

std::optional<ChannelView> viewOf(Operation *layer, ArrayRef<int64_t> shape) {
  StringRef name = operatorName(layer);
  if (name == "Conv" && shape.size() >= 3) {
    SmallVector<int64_t> factors(shape.size(), 1);
    factors.front() = shape[0];
    return ChannelView{shape[0], SmallVector<int64_t>(shape), factors};
  }
  if (name == "ConvTranspose" && shape.size() >= 3) {
    int64_t groups = intAttr(layer, "group", 1);
    if (groups < 1 || shape[0] % groups != 0)
      return std::nullopt;
    int64_t taps = ShapedType::getNumElements(shape.drop_front(2));
    return ChannelView{groups * shape[1],
                       {groups, shape[0] / groups, shape[1], taps},
                       {groups, 1, shape[1], 1}};
  }
  if (name == "Gemm" && shape.size() == 2 &&
      layer->hasAttr(onnxir::matricesAttr)) {
    SmallVector<int64_t> weights(shape);
    if (intAttr(layer, "transB", 0) != 0)
      return ChannelView{shape[0], weights, {shape[0], 1}};
    return ChannelView{shape[1], weights, {1, shape[1]}};
  }
  return std::nullopt;
}

bool isVector(Value value, int64_t length, Type element) {
  return constantValue(value) &&
         value.getType() == RankedTensorType::get({length}, element);
}

/// Whether the factors can be spread over the terms of the layer's sums. One
/// that is not finite would turn infinite results into NaNs. And a folded layer
/// gives no -0, which a norm can only with a shift of -0.
bool keepsSpecialValues(Operation *norm) {
  auto elements = [&](unsigned operand) {
    auto array = nn::Array::of(constantValue(norm->getOperand(operand)));
    return array ? array->floats() : SmallVector<double>();
  };
  SmallVector<double> scales = elements(1), shifts = elements(2),
                      variances = elements(4);
  double epsilon = floatAttr(norm, "epsilon", 1e-5F);
  for (auto [scale, shift, variance] : llvm::zip(scales, shifts, variances)) {
    double factor = scale / std::sqrt(variance + epsilon);
    if (!std::isfinite(factor) ||
        (shift == 0 && std::signbit(shift) && factor <= 0))
      return false;
  }
  return true;
}

/// With `factor = scale / sqrt(variance + epsilon)`, the weights become
/// `weights * factor` and the bias `(bias - mean) * factor + shift`.
void fold(Operation *norm, Operation *layer, const ChannelView &view) {
  onnxir::Builder b(norm);
  Value weights = layer->getOperand(1), scale = norm->getOperand(1),
        shift = norm->getOperand(2), mean = norm->getOperand(3),
        variance = norm->getOperand(4);
  auto number = [&](Operation *op, StringRef name, float fallback) {
    return b.castLike(b.real(float(floatAttr(op, name, fallback))), weights);
  };
  Value padded = b.op("Add", {variance, number(norm, "epsilon", 1e-5F)});
  Value factor = b.op("Div", {scale, b.op("Sqrt", {padded})});

  ArrayRef<int64_t> shape = cast<ShapedType>(weights.getType()).getShape();
  Value viewed = b.reshape(weights, b.integers(view.weights));
  Value factors = b.reshape(factor, b.integers(view.factors));
  Value scaled = b.reshape(b.op("Mul", {viewed, factors}), b.integers(shape));

  Value offset = b.op("Neg", {mean});
  // A Gemm with a beta of 0 does not read its bias, which may hold NaNs.
  if (Value bias = onnxir::optionalOperand(layer, 2);
      bias && floatAttr(layer, "beta", 1) != 0) {
    if (layer->hasAttr("beta"))
      bias = b.op("Mul", {bias, number(layer, "beta", 1)});
    offset = b.op("Add", {bias, offset});
  }
  Value bias = b.op("Add", {b.op("Mul", {offset, factor}), shift});

  layer->moveBefore(norm);
  layer->setOperands({layer->getOperand(0), scaled, bias});
  if (layer->hasAttr("beta"))
    layer->setAttr("beta", b.getF32FloatAttr(1));
  layer->removeAttr(onnxir::tensorNamesAttr);
  if (Attribute names = norm->getAttr(onnxir::tensorNamesAttr))
    layer->setAttr(onnxir::tensorNamesAttr, names);
  layer->setLoc(b.getFusedLoc({layer->getLoc(), norm->getLoc()}));
  norm->replaceAllUsesWith(layer);
  norm->erase();
}

/// Narrow floats are left alone: the scaled weights would be rounded again.
void foldIfPossible(Operation *norm) {
  Operation *layer = norm->getOperand(0).getDefiningOp();
  if (!layer || layer->getNumOperands() < 2 || !layer->hasOneUse() ||
      layer->getBlock() != norm->getBlock() || norm->getNumResults() != 1 ||
      intAttr(norm, "training_mode", 0) != 0)
    return;
  ElementsAttr weights = constantValue(layer->getOperand(1));
  if (!weights || !isa<Float32Type, Float64Type>(weights.getElementType()))
    return;
  auto view = viewOf(layer, weights.getShapedType().getShape());
  auto fits = [&](Value value) {
    return isVector(value, view->channels, weights.getElementType());
  };
  Value bias = onnxir::optionalOperand(layer, 2);
  if (view && (!bias || fits(bias)) &&
      llvm::all_of(norm->getOperands().drop_front(), fits) &&
      keepsSpecialValues(norm))
    fold(norm, layer, *view);
}

struct FoldBatchNorm : impl::FoldBatchNormBase<FoldBatchNorm> {
  void runOnOperation() override {
    getOperation().walk([](Operation *op) {
      if (operatorName(op) == "BatchNormalization")
        foldIfPossible(op);
    });
  }
};

} // namespace
} // namespace onnxc
