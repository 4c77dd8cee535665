//===- ExpandAttention.cpp - Spells nn.attention out ----------------------===//

#include "dialects/nn/Attention.h"
#include "dialects/nn/Narrowing.h"
#include "dialects/nn/Rewriting.h"
#include "lowering/nn/Passes.h"

using namespace mlir;

namespace onnxc::nn {
#define GEN_PASS_DEF_EXPANDATTENTION
#include "lowering/nn/Passes.h.inc"

namespace {

/// The type of halves that both the queries and the values came in, or null.
Type halfOf(AttentionOp op) {
  Type narrow = typeBeforeWidening(op.getValue());
  return narrow && isNarrowFloat(narrow) &&
                 narrow == typeBeforeWidening(op.getQuery())
             ? narrow
             : nullptr;
}

struct ExpandAttention : impl::ExpandAttentionBase<ExpandAttention> {
  void runOnOperation() override {
    auto expand = [](Builder &builder, Operation *op) {
      auto attention = dyn_cast<AttentionOp>(op);
      if (!attention || attention.getPartial())
        return Tensor();
      return Attention::of(builder, attention)
          .spellOut(halfOf(attention))
          .result;
    };
    if (failed(rewriteGraph(getOperation(), expand)))
      signalPassFailure();
  }
};

} // namespace
} // namespace onnxc::nn
