//===- Producers.cpp - Where the remaining ops are computed ---------------===//
//
// From the last op to the first, each gets one of four places:
//
// - A view or a widening cast costs nothing, so each kernel that reads it has a
//   copy.
// - An op whose elements one kernel reads, each at most once, joins that
// kernel.
// - An op that several kernels read joins the first of them if that reads all
//   of it, and becomes a further result of that kernel.
// - Any other op starts a kernel of its own.
//
// So no element is computed twice.
//
//===----------------------------------------------------------------------===//

#include "dialects/nn/Indexing.h"
#include "dialects/nn/Rewriting.h"
#include "lowering/nn/fusion/Plan.h"

using namespace mlir;

namespace onnxc::nn::fusion {
namespace {

/// How a value is read.
struct Reads {
  /// The one kernel that reads it, each element at most once. Null otherwise.
  Group *kernel = nullptr;
  /// Identifies the index that it is read at: a map reads its operands at its
  /// own index, and any other user at an index of its own.
  const void *index = nullptr;
  /// Whether that kernel reads all its elements, in their order.
  bool coverAll = false;
  /// Whether some user needs it as a strided view of memory.
  bool needStrides = false;
  /// Whether some user needs a buffer that holds just this value.
  bool needBuffer = false;
  /// The longest run of views that it is read through.
  int64_t views = 0;

  void add(const Reads &other) {
    if (kernel != other.kernel || index != other.index)
      kernel = nullptr;
    needStrides |= other.needStrides;
    needBuffer |= other.needBuffer;
    views = std::max(views, other.views);
  }
};

/// Whether `op` gathers whole rows at constant positions, as padding by
/// reflection does. That costs no more than reading them.
bool movesRows(Operation *op) {
  auto gather = dyn_cast_if_present<GatherOp>(op);
  return gather && !gather.getAxes().empty() && gather.getAxes().back() >= 0 &&
         llvm::all_of(gather.getIndices(),
                      [](Value index) { return isKnownEarly(index); });
}

/// Whether `op` is there only because two dynamic extents could not be proved
/// equal, as in the sums of a feature pyramid. It repeats nothing unless one of
/// them turns out to be 1.
bool hardlyRepeats(BroadcastOp op) {
  return llvm::all_of(
      llvm::zip(shapeOf(op.getInput()), shapeOf(op.getType())), [](auto axis) {
        auto [from, to] = axis;
        return from == to || (!to.isConstant() && from.range().max > 1);
      });
}

/// Whether the user may read one element of the operand several times, where
/// that would cost anything.
bool repeatsReads(OpOperand &use) {
  Operation *user = use.getOwner();
  if (isa<GatherOp>(user) && use.getOperandNumber() == 0)
    return !movesRows(user) || !movesRows(use.get().getDefiningOp());
  if (auto pad = dyn_cast<PadOp>(user))
    return &use == &pad.getFillMutable();
  if (auto attention = dyn_cast<AttentionOp>(user))
    return &use == &attention.getKeyMutable() ||
           &use == &attention.getValueMutable();
  if (auto broadcast = dyn_cast<BroadcastOp>(user))
    return !hardlyRepeats(broadcast);
  return isa<MatmulOp, ConvOp, PoolOp>(user);
}

class Placer {
public:
  explicit Placer(Plan &plan) : plan(plan) {}

  /// Decides where `op` is computed. Its users have been placed before.
  void place(Operation *op) {
    if (Group *group = plan.groupOf(op))
      return placeMember(op, *group);
    if (isa<InsertOp>(op))
      return makeRoot(op);
    if ((!isElemental(op) && !isScalarConstant(op)) || op->use_empty())
      return;
    Reads reads = readsBy(*op->use_begin());
    for (OpOperand &use : op->getUses())
      reads.add(readsBy(use));
    if (isa<ConstantOp>(op)) {
      if (!reads.needStrides)
        copyIntoUsers(op, reads);
    } else if (isView(op)) {
      placeView(op, reads);
    } else {
      placeComputation(op, reads);
    }
  }

  /// Not every chain of views has strides. Those that must and do not are
  /// stored.
  void storeIrregularOperands(Operation *op) {
    auto isStored = [&](Operation *view) { return plan.isRoot(view); };
    for (OpOperand &use : op->getOpOperands())
      if (plan.policy.needsStrides(use) && !asStrided(use.get(), isStored)) {
        plan.copied.erase(use.get().getDefiningOp());
        plan.addGroup(use.get().getDefiningOp());
      }
  }

private:
  Reads readsBy(OpOperand &use) const {
    Operation *user = use.getOwner();
    auto found = readsOf.find(user);
    if (found == readsOf.end() || isDestination(use))
      return {.needBuffer = true};
    Reads reads = found->second;
    reads.needStrides |= plan.policy.needsStrides(use);
    if (repeatsReads(use))
      reads.kernel = nullptr;
    if (!isa<MapOp>(user)) {
      reads.index = &use;
      reads.coverAll &= isa<InsertOp, ReduceOp, SoftmaxOp, NormalizeOp>(user);
    }
    return reads;
  }

  void makeRoot(Operation *op) {
    readsOf[op] = {&plan.addGroup(op), op, /*coverAll=*/true};
  }

  void copyIntoUsers(Operation *op, const Reads &reads) {
    plan.copied.insert(op);
    readsOf[op] = reads;
  }

  /// For an anchor or an op of its epilogue.
  void placeMember(Operation *op, Group &group) {
    // An epilogue ends at a value that has several users. If the first of those
    // is elementwise work, that can still join it.
    if (op == group.root && group.anchors == 1 && !isa<ScatterOp, InsertOp>(op))
      if (Reads first = firstReadsOf(op); first.kernel &&
                                          first.kernel->anchors == 0 &&
                                          reserve(*first.kernel, group.size)) {
        plan.merge(group, *first.kernel);
        return storeOnTheSide(op, first);
      }
    Operation *root = plan.groupOf(op)->root;
    bool isAtRootsIndex =
        op->getResult(0).getType() == root->getResult(0).getType();
    readsOf[op] = {plan.groupOf(op), isAtRootsIndex ? root : op,
                   /*coverAll=*/true};
  }

  void placeView(Operation *op, Reads reads) {
    constexpr int64_t kMostViewsInARow = 12;
    if (++reads.views > kMostViewsInARow || isMarkedStored(op) ||
        (reads.needBuffer && !isOneRunOfItsInput(op)))
      return makeRoot(op);
    if (reads.needBuffer)
      reads.kernel = nullptr;
    copyIntoUsers(op, reads);
  }

  /// Such a view needs no kernel: the host program points into its input.
  static bool isOneRunOfItsInput(Operation *view) {
    std::optional<Strided> strided = asStrided(
        view->getResult(0), [&](Operation *other) { return other != view; });
    return isa<ReshapeOp>(view) ||
           (strided && strided->isDense(shapeOf(view->getResult(0))));
  }

  void placeComputation(Operation *op, Reads reads) {
    reads.views = 0;
    bool needsMemory =
        isMarkedStored(op) || reads.needStrides || reads.needBuffer;
    if (!needsMemory && isFree(op))
      return copyIntoUsers(op, reads);
    int64_t size = std::max(op->getNumOperands(), 3U) - 2;
    if (!needsMemory && !plan.viewsOnly && isBeside(reads.kernel, op) &&
        reserve(*reads.kernel, size)) {
      plan.addMember(*reads.kernel, op);
      readsOf[op] = reads;
    } else if (Reads first = firstReadsOf(op);
               isa<MapOp>(op) && first.kernel && reserve(*first.kernel, size)) {
      plan.addMember(*first.kernel, op);
      storeOnTheSide(op, first);
    } else {
      makeRoot(op);
    }
  }

  /// Work must not sink into a loop or a branch.
  static bool isBeside(Group *kernel, Operation *op) {
    return kernel && kernel->root->getBlock() == op->getBlock();
  }

  static bool reserve(Group &kernel, int64_t size) {
    if (kernel.size + size > kMostOps)
      return false;
    kernel.size += size;
    return true;
  }

  /// When `op` is needed: at its kernel's root, if it has one.
  size_t timeOf(Operation *op) const {
    return plan.positionOf(plan.groupOf(op) ? plan.groupOf(op)->root : op);
  }

  /// The reads of `op` by its earliest user, if that user's kernel could
  /// compute and store it for all the others. It has to read all of it, and to
  /// come before them.
  Reads firstReadsOf(Operation *op) const {
    if (plan.viewsOnly || !plan.policy.allowsSeveralResults() ||
        op->use_empty())
      return {};
    auto earliest = llvm::min_element(op->getUses(), [&](auto &a, auto &b) {
      return timeOf(a.getOwner()) < timeOf(b.getOwner());
    });
    Reads first = readsBy(*earliest);
    if (!isBeside(first.kernel, op) || first.kernel->anchors > 1 ||
        !first.coverAll)
      return {};
    size_t whenStored = timeOf(first.kernel->root);
    for (OpOperand &use : op->getUses())
      if (timeOf(use.getOwner()) <= whenStored)
        first.add(readsBy(use));
    return first.needStrides || first.needBuffer ? Reads() : first;
  }

  void storeOnTheSide(Operation *op, const Reads &reads) {
    bool hasOtherUsers = llvm::any_of(op->getUsers(), [&](Operation *user) {
      return timeOf(user) > timeOf(reads.kernel->root);
    });
    if (hasOtherUsers)
      reads.kernel->sideResults.push_back(op);
    readsOf[op] = reads;
  }

  Plan &plan;
  /// For each op that is inside some kernel, how its result is read there.
  DenseMap<Operation *, Reads> readsOf;
};

} // namespace

void placeProducers(Plan &plan) {
  Placer placer(plan);
  for (Operation *op : llvm::reverse(plan.ops))
    placer.place(op);
  for (Operation *op : plan.ops)
    placer.storeIrregularOperands(op);
}

} // namespace onnxc::nn::fusion
