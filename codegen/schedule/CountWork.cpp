//===- CountWork.cpp - The arithmetic and traffic of each kernel ----------===//

#include "codegen/schedule/Dispatch.h"
#include "codegen/schedule/Passes.h"
#include "codegen/schedule/Work.h"
#include "dialects/nn/Rewriting.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::schedule {
#define GEN_PASS_DEF_COUNTWORK
#include "codegen/schedule/Passes.h.inc"

namespace {

Extent countOf(Value tensor) { return product(shapeOf(tensor)); }

/// As the primitive is defined, whatever algorithm computes it.
Extent operationsOf(Operation *op) {
  constexpr int64_t kStepsOfRow = 5;
  auto taps = [](ArrayRef<int64_t> window) {
    return product(llvm::to_vector_of<Extent>(window));
  };
  return TypeSwitch<Operation *, Extent>(op)
      .Case([](MatmulOp op) {
        return countOf(op) * shapeOf(op.getInput()).back() * 2;
      })
      .Case([&](ConvOp op) {
        Extent channels =
            floorDiv(shapeOf(op.getInput()).back(), int64_t(op.getGroups()));
        return countOf(op) * taps(op.getWindow()) * channels * 2;
      })
      .Case([](AttentionOp op) {
        return countOf(op.getBias()) * 2 *
               (shapeOf(op.getKey()).back() + shapeOf(op.getValue()).back());
      })
      .Case([&](PoolOp op) { return countOf(op) * taps(op.getWindow()); })
      .Case([](ReduceOp op) { return countOf(op.getInput()); })
      .Case<SoftmaxOp, NormalizeOp>(
          [](Value result) { return countOf(result) * kStepsOfRow; })
      .Case([](MapOp op) { return countOf(op); })
      .Default([](Operation *) { return 0; });
}

/// How many elements of `tensor` a kernel reads: a slice or a gather takes few.
Extent elementsRead(Value tensor) {
  Extent count = 0;
  for (OpOperand &use : tensor.getUses()) {
    Operation *user = use.getOwner();
    // A part of it is written, and the rest is not touched.
    if (isa<InsertOp, ScatterOp>(user) && use.getOperandNumber() == 0)
      continue;
    bool picks = isa<SliceOp, GatherOp>(user) && use.getOperandNumber() == 0;
    if (!picks && !isa<ReshapeOp, TransposeOp>(user))
      return countOf(tensor);
    count = count + elementsRead(user->getResult(0));
  }
  return min(count, countOf(tensor));
}

Shape workOf(Operation *op) {
  Extent operations = 0, bytes = 0;
  for (Type result : op->getResultTypes())
    bytes = bytes + byteSize(result);
  if (auto kernel = dyn_cast<KernelOp>(op)) {
    if (SmallVector<InsertOp, 2> inserts = insertsOf(kernel); !inserts.empty())
      bytes += byteSize(coveredBy(kernel).getType()) * std::ssize(inserts) -
               byteSize(kernel.getType(0));
    for (ScatterOp scatter : kernel.getOps<ScatterOp>())
      bytes += byteSize(scatter.getUpdates().getType()) -
               byteSize(scatter.getType());
    for (Operation &inner : *kernel.getBody())
      operations = operations + operationsOf(&inner);
    for (Value input : kernel.getBody()->getArguments())
      bytes = bytes + elementsRead(input) * byteWidth(elementTypeOf(input));
  } else {
    for (Type input : op->getOperandTypes())
      bytes = bytes + byteSize(input);
  }
  return {operations, bytes};
}

struct CountWork : impl::CountWorkBase<CountWork> {
  void runOnOperation() override {
    for (Operation *op : graphOps(getOperation()))
      if (isa<KernelOp, RoutineOp>(op) && !op->hasAttr(kWorkAttr))
        op->setAttr(kWorkAttr, ShapeAttr::get(&getContext(), workOf(op)));
  }
};

} // namespace
} // namespace onnxc::schedule
