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

/// Whether `op` would turn an image with long rows round only to pool it.
bool poolsPlanes(PoolOp op) {
  constexpr int64_t kMostTaps = 7, kLongestStride = 3;
  auto view = op.getInput().getDefiningOp<TransposeOp>();
  return view && view->hasOneUse() && view.getOrder()[0] == 0 &&
         view.getOrder().back() == 1 &&
         llvm::is_sorted(view.getOrder().drop_back()) &&
         !provesLess(shapeOf(op.getType()).end()[-2], kShortRow) &&
         op.getWindow().back() <= kMostTaps &&
         op.getStrides().back() <= kLongestStride;
}

/// Pools each channel's plane where it lies: down the columns, which stand in
/// for channels, and then along the rows by combining shifted copies of them.
Tensor poolInPlanes(nn::Builder &builder, PoolOp op) {
  auto view = op.getInput().getDefiningOp<TransposeOp>();
  Tensor x = builder.wrap(view.getInput());
  Shape planes = {x.dim(0), x.dim(1)};
  Window down = windowOf(op);
  int64_t taps = down.size.pop_back_val(), stride = down.strides.pop_back_val(),
          dilation = down.dilations.pop_back_val();
  Extent low = down.low.pop_back_val(), high = down.high.pop_back_val();
  if (!down.size.empty())
    x = splitAxis(pool(op.getCombine(), mergeAxes(x, 0, 1), down), 0, planes);

  Type element = x.elementType();
  x = padAxis(x, -1, low, high,
              builder.constant(DenseElementsAttr::get(
                  RankedTensorType::get({}, element),
                  Attribute(identityOf(op.getCombine(), element)))));
  Tensor all;
  for (int64_t tap = 0; tap < taps; ++tap) {
    Tensor shifted = sliceAxis(x, -1, tap * dilation,
                               shapeOf(op.getType()).end()[-2], stride);
    all = all ? map(op.getCombine(), {all, shifted}) : shifted;
  }
  return transpose(all, view.getOrder());
}

struct LengthenRows : impl::LengthenRowsBase<LengthenRows> {
  void runOnOperation() override {
    auto rewrite = [](nn::Builder &builder, Operation *op) {
      if (auto reduction = dyn_cast<ReduceOp>(op))
        return splitReduction(builder, reduction);
      if (auto pool = dyn_cast<PoolOp>(op); pool && poolsPlanes(pool))
        return poolInPlanes(builder, pool);
      auto broadcast = dyn_cast<BroadcastOp>(op);
      return broadcast ? splitBroadcast(builder, broadcast) : Tensor();
    };
    if (failed(rewriteGraph(getOperation(), rewrite)))
      signalPassFailure();
  }
};

} // namespace
} // namespace onnxc::cpu
