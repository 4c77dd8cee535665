//===- FusionPolicy.cpp - What a back end lets fusion do ------------------===//

#include "dialects/nn/FusionPolicy.h"

#include "dialects/nn/Indexing.h"

using namespace mlir;

namespace onnxc::nn {

static bool isRecomputed(Value tensor) {
  return isMarkedRecomputed(sourceOfViews(tensor));
}

bool FusionPolicy::needsStrides(OpOperand &operand) const {
  Operation *user = operand.getOwner();
  if (!isa<MatmulOp>(user) && !packingOf(user))
    return false;
  // The parameters of a matmul in blocks are read element by element.
  if (isa<MatmulOp>(user) && operand.getOperandNumber() > 1)
    return false;
  return operand.getOperandNumber() != 1 || !isRecomputed(operand.get());
}

bool startsWithAttention(ArrayRef<ChainStage> stages) {
  if (stages.size() < 3)
    return false;
  auto first = dyn_cast<MatmulOp>(stages[0].anchor);
  auto softmax = dyn_cast<SoftmaxOp>(stages[1].anchor);
  auto second = dyn_cast<MatmulOp>(stages[2].anchor);
  if (!first || !softmax || !second || softmax.getLog())
    return false;
  auto isWeights = [](Value matrix) {
    return matrix.getDefiningOp<ConstantOp>() || isRecomputed(matrix);
  };
  Shape scores = shapeOf(first.getType());
  return !isWeights(first.getWeights()) && !isWeights(second.getWeights()) &&
         scores == shapeOf(second.getInput()) &&
         scores.back() == shapeOf(softmax.getType()).back() &&
         elementTypeOf(first) == elementTypeOf(softmax) &&
         elementTypeOf(first.getInput()) == elementTypeOf(second.getInput());
}

} // namespace onnxc::nn
