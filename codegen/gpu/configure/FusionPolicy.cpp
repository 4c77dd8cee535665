//===- FusionPolicy.cpp - What is fused on a GPU --------------------------===//

#include "codegen/gpu/Passes.h"
#include "dialects/nn/Indexing.h"
#include "dialects/nn/Narrowing.h"
#include "dialects/nn/Rewriting.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {
namespace {

bool isNarrowCache(Value tensor) {
  Operation *source = sourceOfViews(tensor);
  Extent headBytes = shapeOf(tensor).back() * byteWidth(elementTypeOf(tensor));
  return (isWidening(source) || isMap(source, Fn::Dequantize)) &&
         mod(headBytes, kChunkBytes) == 0;
}

class Policy : public FusionPolicy {
public:
  /// Attention copies its queries, keys and values in tiles. But it expands a
  /// cache of halves or of codes itself, so that no wider copy is stored.
  bool needsStrides(OpOperand &operand) const override {
    if (!isa<AttentionOp>(operand.getOwner()))
      return FusionPolicy::needsStrides(operand);
    unsigned number = operand.getOperandNumber();
    return number == 0 || (number < 3 && !isNarrowCache(operand.get()));
  }

  /// The one chain is attention over halves, whose heads a warp can hold in its
  /// registers.
  size_t chainLength(ArrayRef<ChainStage> stages) const override {
    if (!startsWithAttention(stages))
      return 1;
    auto fits = [](Value tensor) {
      Extent head = shapeOf(tensor).back();
      return head.isConstant() && head != 0 && head.value() <= kWidestHead;
    };
    Value queries = stages[0].anchor->getOperand(0);
    return isNarrowFloat(elementTypeOf(queries)) && fits(queries) &&
                   fits(stages[2].anchor->getResult(0))
               ? 3
               : 1;
  }
};

} // namespace

std::shared_ptr<FusionPolicy> createFusionPolicy() {
  return std::make_shared<Policy>();
}

} // namespace onnxc::gpu
