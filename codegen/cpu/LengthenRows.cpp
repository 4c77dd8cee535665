//===- LengthenRows.cpp - Keeps a short last axis from wasting lanes ------===//

#include "codegen/cpu/Passes.h"
#include "dialects/nn/Indexing.h"
#include "dialects/nn/Rewriting.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {
#define GEN_PASS_DEF_LENGTHENROWS
#include "codegen/cpu/Passes.h.inc"

namespace {

constexpr int64_t kShortRow = 16;

/// Reducing the outer axes first leaves little to do along the short one.
Tensor splitReduction(nn::Builder &builder, ReduceOp op) {
  Tensor x = builder.wrap(op.getInput());
  IntsRef axes = op.getAxes();
  int64_t last = x.rank() - 1;
  if (axes.size() < 2 || axes.back() != last || axes.end()[-2] == last - 1 ||
      !provesLessEqual(x.dim(last), kShortRow))
    return {};
  return reduce(op.getCombine(), reduce(op.getCombine(), x, axes.drop_back()),
                last);
}

/// Once a small tensor is repeated along the short axis in memory, its users
/// can run along the last two axes as one.
Tensor splitBroadcast(nn::Builder &builder, BroadcastOp op) {
  Tensor x = builder.wrap(op.getInput());
  Shape shape = shapeOf(op.getType()), partial = x.shape();
  if (x.rank() < 3 || x.dim(-1) != 1 || x.dim(-2) == 1 || shape.back() == 1 ||
      !provesLess(shape.back(), kShortRow))
    return {};
  partial.back() = shape.back();
  if (provesLess(product(shape), product(partial) * kShortRow) ||
      partial == shape)
    return {};
  Tensor repeated = broadcastTo(x, partial);
  markStored(repeated.value());
  return builder.wrap(
      BroadcastOp::create(builder, op.getType(), repeated.value()));
}

struct LengthenRows : impl::LengthenRowsBase<LengthenRows> {
  void runOnOperation() override {
    auto rewrite = [](nn::Builder &builder, Operation *op) {
      if (auto reduction = dyn_cast<ReduceOp>(op))
        return splitReduction(builder, reduction);
      auto broadcast = dyn_cast<BroadcastOp>(op);
      return broadcast ? splitBroadcast(builder, broadcast) : Tensor();
    };
    if (failed(rewriteGraph(getOperation(), rewrite)))
      signalPassFailure();
  }
};

} // namespace
} // namespace onnxc::cpu
