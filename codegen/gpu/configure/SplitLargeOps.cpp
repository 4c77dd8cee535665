//===- SplitLargeOps.cpp - Spreads an op over a tree of kernels -----------===//

#include "codegen/gpu/Passes.h"
#include "dialects/nn/Indexing.h"
#include "dialects/nn/Rewriting.h"
#include "support/symbolic/Sample.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {
#define GEN_PASS_DEF_SPLITLARGEOPS
#include "codegen/gpu/Passes.h.inc"

namespace {

/// Each part is an argument of the kernel, which has room for only so many.
Tensor splitConcat(nn::Builder &builder, ConcatOp op) {
  constexpr size_t kMostParts = 64;
  Tensors parts = llvm::map_to_vector<4>(
      op.getInputs(), [&](Value v) { return builder.wrap(v); });
  if (parts.size() <= kMostParts)
    return {};
  auto axis = int64_t(op.getAxis());
  while (parts.size() > 1) {
    Tensors joined;
    for (TensorsRef rest = parts; !rest.empty();
         rest = rest.drop_front(std::min(rest.size(), kMostParts))) {
      joined.push_back(concat(rest.take_front(kMostParts), axis));
      markStored(joined.back().value());
    }
    parts = joined;
  }
  return parts.front();
}

/// At most one block works on a result, so a few long sums leave most of the
/// GPU idle. Splitting a long sum costs little however many there are, so it is
/// enough that they may be few. If its length is dynamic, they must be few.
bool leavesGpuIdle(ReduceOp op, const Gpu &gpu) {
  constexpr int64_t kLong = 1 << 14, kBlocksToFill = 8;
  Extent results = product(shapeOf(op.getType())), length = 1;
  for (int64_t axis : op.getAxes())
    length *= shapeOf(op.getInput())[axis];
  Sample sample =
      length.isConstant() ? Sample().withSmallest(results) : Sample();
  return length.range().max >= kLong &&
         sample(results) < double(gpu.multiprocessors * kBlocksToFill);
}

/// One kernel reduces parts of the input, and a second reduces their results.
Tensor splitReduction(nn::Builder &builder, ReduceOp op) {
  constexpr int64_t kPart = 1 << 11;
  Tensor x = builder.wrap(op.getInput());
  Fn combine = op.getCombine();
  IntsRef axes = op.getAxes();
  int64_t axis = axes.front();
  if (axes.size() > 1)
    return reduce(combine, reduce(combine, x, axes.drop_front()), axis);
  Extent parts = ceilDiv(x.dim(axis), kPart);
  auto identity = DenseElementsAttr::get(tensorType({}, x.elementType()),
                                         identityOf(combine, x.elementType()));
  x = padAxis(x, axis, 0, parts * kPart - x.dim(axis),
              builder.constant(identity));
  x = splitAxis(x, axis, {parts, kPart});
  return reduce(combine, reduce(combine, x, axis + 1), axis);
}

struct SplitLargeOps : impl::SplitLargeOpsBase<SplitLargeOps> {
  using SplitLargeOpsBase::SplitLargeOpsBase;

  void runOnOperation() override {
    Gpu gpu = gpuOf(getOperation());
    auto split = [&](nn::Builder &builder, Operation *op) -> Tensor {
      if (auto concat = dyn_cast<ConcatOp>(op))
        return splitConcat(builder, concat);
      if (auto reduction = dyn_cast<ReduceOp>(op);
          reduction && !plain && leavesGpuIdle(reduction, gpu))
        return splitReduction(builder, reduction);
      return {};
    };
    if (failed(rewriteGraph(getOperation(), split)))
      signalPassFailure();
  }
};

} // namespace
} // namespace onnxc::gpu
