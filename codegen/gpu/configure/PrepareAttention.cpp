//===- PrepareAttention.cpp - The operands of nn.attention ----------------===//

#include "codegen/gpu/Passes.h"
#include "codegen/gpu/configure/Halves.h"
#include "codegen/gpu/kernels/BlockLayout.h"
#include "codegen/gpu/kernels/Fragments.h"
#include "dialects/nn/Attention.h"
#include "dialects/nn/Narrowing.h"
#include "dialects/nn/Rewriting.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {
#define GEN_PASS_DEF_PREPAREATTENTION
#include "codegen/gpu/Passes.h.inc"

namespace {

/// The queries, keys and values as halves, if they all were and tensor cores
/// take those. Otherwise as they are.
Tensors narrowestOperands(nn::Builder &builder, AttentionOp op,
                          const Gpu &gpu) {
  Tensors wide = {builder.wrap(op.getQuery()), builder.wrap(op.getKey()),
                  builder.wrap(op.getValue())};
  Type half = typeBeforeWidening(op.getValue());
  if (!half || !isNarrowFloat(half) || !tensorCoreFormat(gpu, half))
    return wide;
  Tensors narrow =
      llvm::map_to_vector<4>(wide, [&](Tensor x) { return narrowed(x, half); });
  // The rotary embedding within an operator leaves its queries unrounded.
  if (!narrow[0] && endsInHalves(op, half))
    narrow[0] = cast(wide[0], half);
  return llvm::all_of(narrow, [](Tensor x) { return bool(x); }) ? narrow : wide;
}

Tensor prepare(nn::Builder &builder, AttentionOp op, const Gpu &gpu) {
  Tensors qkv = narrowestOperands(builder, op, gpu);
  AttentionShape shape(op.getOperation());
  shape.operand = qkv[0].elementType();
  if (attentionTiles(shape, gpu).empty())
    return Attention::of(builder, op)
        .spellOut(shape.operand.isF32() ? nullptr : shape.operand)
        .result;
  SmallVector<Value> operands(op->getOperands());
  for (auto [operand, x] : llvm::zip(operands, qkv))
    operand = withAdjacentLastAxis(x).value();
  return builder.wrap(cloneWith(builder, op, operands, elementTypeOf(op)));
}

struct PrepareAttention : impl::PrepareAttentionBase<PrepareAttention> {
  void runOnOperation() override {
    Gpu gpu = gpuOf(getOperation());
    auto rewrite = [&](nn::Builder &builder, Operation *op) {
      auto attention = dyn_cast<AttentionOp>(op);
      return attention ? prepare(builder, attention, gpu) : Tensor();
    };
    if (failed(rewriteGraph(getOperation(), rewrite)))
      signalPassFailure();
  }
};

} // namespace
} // namespace onnxc::gpu
