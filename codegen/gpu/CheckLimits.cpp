//===- CheckLimits.cpp - Refuses what cannot run on a GPU -----------------===//

#include "codegen/gpu/Passes.h"
#include "dialects/kernel/Kernel.h"
#include "dialects/nn/Interface.h"
#include "dialects/nn/Rewriting.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {
#define GEN_PASS_DEF_CHECKLIMITS
#include "codegen/gpu/Passes.h.inc"

namespace {

/// It leaves room to round up to whole blocks.
constexpr int64_t kMostElements = INT32_MAX - (1 << 20);

/// Why `routine` needs the host, or nothing.
StringRef needOfHost(RoutineOp routine) {
  StringRef need;
  if (routine->hasAttr(kBoxesAttr))
    need = "a string, sequence or optional output lives in the host's memory";
  routine.walk([&](Operation *op) {
    if (isa<func::CallOp>(op))
      need = "an external operator is a function of the host";
    else if (isa<kernel::LoadOp>(op) &&
             isa<kernel::PointerType>(op->getResult(0).getType()))
      need = "a string, sequence or optional input lives in the host's memory";
  });
  return need;
}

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
    for (Operation *op : graphOps(getOperation())) {
      auto routine = dyn_cast<RoutineOp>(op);
      if (StringRef need = routine ? needOfHost(routine) : ""; !need.empty()) {
        report(op->getLoc(), Problem::NotOnGpu) << need;
        signalPassFailure();
      } else if (isa<KernelOp, RoutineOp>(op) &&
                 failed(checkSizes(op, checked[op->getBlock()]))) {
        return signalPassFailure();
      }
    }
  }
};

} // namespace
} // namespace onnxc::gpu
