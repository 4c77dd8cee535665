//===- DependentLaunch.cpp - Programmatic dependent launch ----------------===//

#include "codegen/gpu/kernels/Refine.h"

#include "dialects/nn/NN.h"

#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"

using namespace mlir;

namespace onnxc::gpu {

static bool readsConstant(kernel::LoadOp load) {
  Value base = load.getBase();
  while (auto advance = base.getDefiningOp<kernel::AdvanceOp>())
    base = advance.getBase();
  auto argument = dyn_cast<BlockArgument>(base);
  auto function =
      argument ? dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp())
               : nullptr;
  return function &&
         function.getArgAttr(argument.getArgNumber(), cuda::attrs::kConstant);
}

/// Moves what `op` depends on before `wait`, as far as that is only arithmetic.
static bool hoistOperands(Operation *op, Operation *wait) {
  return llvm::all_of(op->getOperands(), [&](Value operand) {
    Operation *source = operand.getDefiningOp();
    if (!source || source->isBeforeInBlock(wait))
      return true;
    if (!isPure(source) || source->getNumRegions() ||
        !hoistOperands(source, wait))
      return false;
    source->moveBefore(wait);
    return true;
  });
}

static void hoistConstantLoads(cuda::AwaitPreviousOp wait) {
  // What is loaded before the wait takes up registers until it is used.
  int64_t bytesLeft = 160;
  for (auto load :
       llvm::to_vector(wait->getBlock()->getOps<kernel::LoadOp>())) {
    if (!readsConstant(load))
      continue;
    auto vector = dyn_cast<VectorType>(load.getType());
    int64_t bytes = vector ? nn::byteWidth(vector.getElementType()) *
                                 vector.getNumElements()
                           : 4;
    if (bytes <= bytesLeft && wait->isBeforeInBlock(load) &&
        hoistOperands(load, wait)) {
      load->moveBefore(wait);
      bytesLeft -= bytes;
    }
  }
}

/// A kernel releases the next one only when the previous one has ended, so at
/// most two run at once.
void enableDependentLaunch(func::FuncOp function) {
  cuda::AwaitPreviousOp wait =
      *function.getOps<cuda::AwaitPreviousOp>().begin();
  OpBuilder builder(wait->getNextNode());
  cuda::ReleaseNextOp::create(builder, wait.getLoc());
  function->setAttr(cuda::attrs::kDependentLaunch, builder.getUnitAttr());
  IRRewriter rewriter(builder);
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, function);
  hoistConstantLoads(wait);
}

} // namespace onnxc::gpu
