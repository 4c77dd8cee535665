//===- Epilogues.cpp - The elementwise work after an anchor ---------------===//
//
// An anchor's results are in registers, one vector at a time. Its epilogue is
// the ops that can be applied to them there, before they are stored:
//
//     %y = matmul %x, %w
//     %s = sigmoid %y       // cannot be the end: %y has another user
//     %z = mul %y, %s       // the end: only %z is stored
//
//===----------------------------------------------------------------------===//

#include "dialects/nn/Indexing.h"
#include "dialects/nn/Narrowing.h"
#include "lowering/nn/fusion/Plan.h"

#include <map>

using namespace mlir;

namespace onnxc::nn::fusion {
namespace {

/// Whether long runs of adjacent elements stay together. If not, an epilogue
/// that transposes would have to store its lanes one by one.
bool keepsLongRuns(TransposeOp transpose) {
  constexpr int64_t kShortestRun = 16;
  Shape shape = shapeOf(transpose.getType());
  Extent run = 1;
  for (int64_t axis = int64_t(shape.size()) - 1;
       axis >= 0 && transpose.getOrder()[axis] == axis; --axis)
    run *= shape[axis];
  return !provesLess(run, kShortestRun);
}

/// Whether `op` gives a wide copy of a narrow tensor that all its users could
/// widen for themselves.
bool isNeedlesslyWide(Operation *op, const FusionPolicy &policy) {
  Value result = op->getResult(0);
  if (!typeBeforeWidening(result) && !dequantizesNarrow(sourceOfViews(result)))
    return false;
  return llvm::all_of(op->getUses(), [&](OpOperand &use) {
    Operation *user = use.getOwner();
    if (isView(user))
      return isNeedlesslyWide(user, policy) && !isMarkedStored(user);
    return (isElemental(user) || isAnchor(user)) && !policy.needsStrides(use);
  });
}

/// Each op on halves comes with casts, which hardly count.
int64_t sizeOf(ArrayRef<Operation *> ops) {
  int64_t casts = llvm::count_if(ops, [](Operation *op) {
    auto map = dyn_cast<MapOp>(op);
    return map && (map.getFn() == Fn::Cast || map.getFn() == Fn::Narrow);
  });
  return std::ssize(ops) - casts + casts / 4;
}

/// The insert that fills the gaps which `insert` leaves, as the two halves of a
/// channel shuffle do. One kernel can store both in whole vectors.
InsertOp interleavedWith(InsertOp insert) {
  auto next =
      insert->hasOneUse() ? dyn_cast<InsertOp>(*insert->user_begin()) : nullptr;
  bool interleaves = next && next.getInput() == insert &&
                     next->getBlock() == insert->getBlock() &&
                     insert.getSteps().back() == 2 &&
                     next.getSteps() == insert.getSteps() &&
                     shapeOf(next.getPart()) == shapeOf(insert.getPart());
  return interleaves ? next : nullptr;
}

/// Whether `use` picks entries of a constant list.
bool indexesTable(OpOperand &use) {
  auto gather = dyn_cast<GatherOp>(use.getOwner());
  return gather && gather.getAxes().size() == 1 &&
         gather.getInput().getDefiningOp<ConstantOp>();
}

/// Follows the users of an anchor in program order, for as long as they can
/// join it, and remembers the last place at which the epilogue could end.
class EpilogueSearch {
public:
  EpilogueSearch(const Plan &plan, Operation *anchor)
      : plan(plan), anchor(anchor) {}

  /// The anchor and its epilogue.
  SmallVector<Operation *> run() {
    size_t accepted = 1;
    for (Operation *op = anchor; op && tracksOrder(op); op = nextAfter(op)) {
      visited.push_back(op);
      if (canEndAt(op))
        accepted = visited.size();
    }
    visited.truncate(accepted);
    if (auto insert = dyn_cast<InsertOp>(visited.back()))
      if (InsertOp other = interleavedWith(insert);
          other && !plan.groupOf(other))
        visited.push_back(other);
    return visited;
  }

private:
  /// Notes the order of the elements of `op`. False if its operands come in
  /// different orders, since the anchor gives only one element at a time.
  bool tracksOrder(Operation *op) {
    if (auto transpose = dyn_cast<TransposeOp>(op))
      scatters |= !keepsLongRuns(transpose);
    if (op == anchor || isa<TransposeOp>(op)) {
      orderSetBy[op->getResult(0)] = op;
      return true;
    }
    SmallPtrSet<Operation *, 2> orders;
    for (Value operand : op->getOperands())
      if (Operation *order = orderSetBy.lookup(operand))
        orders.insert(order);
    orderSetBy[op->getResult(0)] = *orders.begin();
    return orders.size() == 1;
  }

  /// The kernel would store the result of `op` alone, so no earlier value may
  /// have users left. A last reshape or widening is better left to those.
  bool canEndAt(Operation *op) const {
    return waiting.empty() &&
           (isMarkedStored(op) || (!scatters && !isa<ReshapeOp>(op) &&
                                   !isNeedlesslyWide(op, plan.policy)));
  }

  bool canJoin(OpOperand &use) const {
    Operation *user = use.getOwner();
    auto insert = dyn_cast<InsertOp>(user);
    bool takesEachElementOnce =
        insert ? &use == &insert.getPartMutable()
               : isa<MapOp, ReshapeOp, TransposeOp>(user) || indexesTable(use);
    return takesEachElementOnce && user->getBlock() == anchor->getBlock() &&
           !plan.groupOf(user);
  }

  /// The earliest user of any visited op, or null if the search ends at `op`.
  Operation *nextAfter(Operation *op) {
    if (plan.viewsOnly || isMarkedStored(op) || isa<ScatterOp, InsertOp>(op) ||
        sizeOf(visited) >= kMostOps)
      return nullptr;
    for (OpOperand &use : op->getUses()) {
      if (!canJoin(use))
        return nullptr;
      waiting[plan.positionOf(use.getOwner())] = use.getOwner();
    }
    return waiting.empty() ? nullptr
                           : waiting.extract(waiting.begin()).mapped();
  }

  const Plan &plan;
  Operation *anchor;
  SmallVector<Operation *> visited;
  /// The users of visited ops that have not been visited, by their positions.
  std::map<size_t, Operation *> waiting;
  /// For each visited value, the last transpose before it, or else the anchor.
  DenseMap<Value, Operation *> orderSetBy;
  /// Whether a transpose has broken up the runs of adjacent elements.
  bool scatters = false;
};

} // namespace

void growEpilogues(Plan &plan) {
  for (Operation *op : plan.ops)
    if (isAnchor(op)) {
      Group &group = plan.addGroup(EpilogueSearch(plan, op).run());
      group.size = sizeOf(group.members);
    }
}

} // namespace onnxc::nn::fusion
