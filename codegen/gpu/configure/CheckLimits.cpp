//===- CheckLimits.cpp - Refuses tensors too large for a GPU --------------===//

#include "codegen/gpu/Passes.h"

#include "dialects/nn/Rewriting.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {
#define GEN_PASS_DEF_CHECKLIMITS
#include "codegen/gpu/Passes.h.inc"

namespace {

/// A little below 2^31, so that an index may be rounded up to a whole block.
constexpr int64_t kMostElements = INT32_MAX - (1 << 20);

LogicalResult checkSizes(Operation *op, Shape &checked) {
  SmallVector<Value> tensors(op->getOperands());
  llvm::append_range(tensors, op->getResults());
  op->walk(
      [&](ReduceOp reduction) { tensors.push_back(reduction.getInput()); });
  OpBuilder builder(op);
  for (Value tensor : tensors) {
    Extent count = product(shapeOf(tensor));
    if (count.range().min > kMostElements)
      return report(op->getLoc(), Problem::NotOnGpu)
             << "a tensor of shape " << pretty(shapeOf(tensor))
             << " has more than the " << kMostElements
             << " elements that a kernel can index";
    if (count.range().max > kMostElements &&
        !llvm::is_contained(checked, count)) {
      CheckOp::create(builder, op->getLoc(), kMostElements - count,
                      ONNXC_BAD_EXTENT);
      checked.push_back(count);
    }
  }
  return success();
}

struct CheckLimits : impl::CheckLimitsBase<CheckLimits> {
  void runOnOperation() override {
    DenseMap<Block *, Shape> checked;
    for (Operation *op : graphOps(getOperation()))
      if (isa<KernelOp, RoutineOp>(op) &&
          failed(checkSizes(op, checked[op->getBlock()])))
        return signalPassFailure();
  }
};

} // namespace
} // namespace onnxc::gpu
