//===- FusionPolicy.cpp - What is fused on a GPU --------------------------===//

#include "codegen/gpu/Passes.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {
namespace {

class Policy : public FusionPolicy {
public:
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
