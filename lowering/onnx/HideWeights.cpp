//===- HideWeights.cpp - Keeps weights' values out of the code ------------===//
//
// Say that two layers have biases of all zeros. As dense attributes, those are
// one splat: the code would read both from one place, or from none, and could
// never take a fine-tune's biases. As blobs they are two runs of bytes.
//
// This only widens what `onnxc pack` accepts. Its results are right without,
// since it compares the code that the two models give.
//
//===----------------------------------------------------------------------===//

#include "dialects/nn/Array.h"
#include "lowering/onnx/Matching.h"
#include "lowering/onnx/Passes.h"

#include <cmath>

using namespace mlir;

namespace onnxc {
#define GEN_PASS_DEF_HIDEWEIGHTS
#include "lowering/onnx/Passes.h.inc"

namespace {

/// Whether `x` is a number that people write and training does not find, such
/// as 0, 0.5, 6 or infinity. Kernels are quicker for knowing those.
bool isRound(double x) {
  constexpr double kFourBits = 16;
  int exponent = 0;
  double digits = std::frexp(x, &exponent) * kFourBits;
  return !std::isfinite(x) || digits == std::floor(digits);
}

bool takesParameters(Operation *node) {
  return llvm::is_contained({"Add", "Conv", "ConvTranspose", "Gemm", "PRelu"},
                            onnxir::operatorName(node));
}

/// Whether `constant`, whose elements are `array`, may differ in a fine-tune.
bool isWeight(Operation *constant, const nn::Array &array) {
  bool isFloat = isa<FloatType>(array.element);
  if (!isFloat && !array.element.isInteger(8))
    return false;
  if (array.count() != 1)
    return array.count() > 1;
  double value = array.floats().front();
  if (!isFloat) // A zero point.
    return value != 0;
  // A layer with one output has a bias of the shape [1].
  return !isRound(value) ||
         (!array.shape.empty() &&
          llvm::all_of(constant->getUsers(), takesParameters));
}

/// PyTorch's exporter merges equal biases, which are common before training.
bool isBiasLike(const nn::Array &array) {
  constexpr int64_t kLongest = 1 << 14;
  return array.count() <= kLongest &&
         llvm::is_contained(array.shape, array.count());
}

void hide(Operation *constant, ElementsAttr value) {
  std::optional<nn::Array> array = nn::Array::of(value);
  if (!array || !isWeight(constant, *array))
    return;
  if (isBiasLike(*array)) {
    OpBuilder builder(constant);
    for (OpOperand &use : llvm::make_early_inc_range(constant->getUses())) {
      Operation *own = builder.clone(*constant);
      own->setAttr("value", array->toBlob());
      use.set(own->getResult(0));
    }
    constant->erase();
  } else if (!isa<DenseResourceElementsAttr>(value)) {
    constant->setAttr("value", array->toBlob());
  }
}

struct HideWeights : impl::HideWeightsBase<HideWeights> {
  void runOnOperation() override {
    getOperation().walk([](Operation *op) {
      if (op->getNumResults() == 1)
        if (ElementsAttr value = onnxir::constantValue(op->getResult(0)))
          hide(op, value);
    });
  }
};

} // namespace
} // namespace onnxc
