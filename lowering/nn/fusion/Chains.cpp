//===- Chains.cpp - Several anchors in one kernel -------------------------===//
//
// Where each anchor feeds only the next, one kernel can take a tile through all
// of them, and the tensors between them never exist as a whole. This finds such
// paths. The back end's policy cuts them into the chains that it can run.
//
//===----------------------------------------------------------------------===//

#include "dialects/nn/Narrowing.h"
#include "lowering/nn/fusion/Plan.h"

using namespace mlir;

namespace onnxc::nn::fusion {

/// Follows the result of `anchor` through its epilogue, and any reshapes and
/// casts after that. If it ends in the first operand of another anchor and
/// nowhere else, with its elements in the same order, returns that anchor.
/// `stage` gets the ops on the way.
static Operation *followStage(const Plan &plan, Operation *anchor,
                              ChainStage &stage) {
  const Group &group = *plan.groupOf(anchor);
  stage = {anchor, llvm::to_vector(llvm::drop_begin(group.members))};
  if (llvm::any_of(stage.epilogue, llvm::IsaPred<TransposeOp, InsertOp>))
    return nullptr;
  for (Operation *op = group.root; op->hasOneUse();) {
    OpOperand &use = *op->use_begin();
    op = use.getOwner();
    if (op->getBlock() != anchor->getBlock() || use.getOperandNumber() != 0)
      break;
    if (isAnchor(op))
      return op;
    if (!isa<ReshapeOp>(op) && !isWidening(op))
      break;
    stage.epilogue.push_back(op);
  }
  return nullptr;
}

/// Moves all stages into the group of the last.
static void join(Plan &plan, ArrayRef<ChainStage> stages) {
  Group &last = *plan.groupOf(stages.back().anchor);
  for (const ChainStage &stage : stages.drop_back()) {
    plan.merge(*plan.groupOf(stage.anchor), last);
    for (Operation *op : stage.epilogue)
      if (!plan.groupOf(op))
        plan.addMember(last, op);
  }
}

void chainStages(Plan &plan) {
  if (plan.viewsOnly)
    return;
  DenseSet<Operation *> seen;
  for (Operation *first : plan.ops) {
    if (!isAnchor(first) || seen.contains(first))
      continue;
    SmallVector<ChainStage> path;
    for (Operation *anchor = first; anchor;) {
      seen.insert(anchor);
      anchor = followStage(plan, anchor, path.emplace_back());
    }
    for (ArrayRef<ChainStage> rest = path; !rest.empty();) {
      size_t length = plan.policy.chainLength(rest);
      join(plan, rest.take_front(length));
      rest = rest.drop_front(length);
    }
  }
}

} // namespace onnxc::nn::fusion
