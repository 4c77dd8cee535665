//===- FoldConstants.cpp - Evaluates the lazy expressions over weights ----===//
//
// Until now, pad(transpose(weights * scale)) has been an expression. This pass
// computes it and leaves one constant, unless that would be far larger than the
// constants that it comes from.
//
//===----------------------------------------------------------------------===//

#include "dialects/nn/Evaluate.h"
#include "dialects/nn/Indexing.h"
#include "dialects/nn/Narrowing.h"
#include "dialects/nn/Rewriting.h"
#include "lowering/nn/Passes.h"

#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;

namespace onnxc::nn {
#define GEN_PASS_DEF_FOLDCONSTANTS
#include "lowering/nn/Passes.h.inc"

namespace {

/// A result may be this many times the constants it comes from: enough for
/// unpacking 4-bit weights and padding them.
constexpr int64_t kMostGrowth = 16;
/// Results this small are folded whatever they come from, up to a total.
constexpr int64_t kSmallBytes = 256 << 10;
constexpr int64_t kSmallBytesInAll = 32 << 20;

int64_t bytesOf(Operation *op) {
  return byteSize(op->getResult(0).getType()).value();
}

/// The ops to evaluate, in order.
SetVector<Operation *> findFoldable(ArrayRef<Operation *> ops) {
  int64_t modelBytes = 0, smallBytes = 0;
  for (Operation *op : ops)
    if (isa<ConstantOp>(op) && canEvaluate(op))
      modelBytes += bytesOf(op);

  SetVector<Operation *> foldable;
  DenseMap<Operation *, int64_t> sourceBytes;
  for (Operation *op : ops) {
    auto isKnown = [&](Value v) {
      return foldable.contains(v.getDefiningOp());
    };
    if (op->getNumResults() != 1 || !llvm::all_of(op->getOperands(), isKnown) ||
        !canEvaluate(op) || isMarkedRecomputed(op))
      continue;
    if (isWidening(op) && isMarkedStored(op->getOperand(0).getDefiningOp()))
      continue;
    int64_t bytes = bytesOf(op), source = 0;
    if (auto constant = dyn_cast<ConstantOp>(op))
      source = constant.getValue().isSplat() ? 0 : bytes;
    for (Value operand : op->getOperands())
      source =
          std::min(source + sourceBytes[operand.getDefiningOp()], modelBytes);
    // Reading a broadcast takes as long as reading all that it stands for.
    int64_t work = bytes;
    if (isa<ReduceOp, MatmulOp, ScatterOp>(op))
      for (Value operand : op->getOperands())
        work = std::max(work, bytesOf(operand.getDefiningOp()));
    bool isFree = isa<ConstantOp, BroadcastOp>(op);
    if (!isFree && work > source * kMostGrowth &&
        (work > kSmallBytes || (smallBytes += bytes) > kSmallBytesInAll))
      continue;
    foldable.insert(op);
    sourceBytes[op] = source;
  }
  return foldable;
}

/// Evaluates ops in order, and lets go of each value and each blob as soon as
/// nothing needs it: the model is never in memory twice.
class Folder {
public:
  explicit Folder(const SetVector<Operation *> &foldable) : foldable(foldable) {
    for (Operation *op : foldable)
      if (DenseResourceElementsAttr blob = blobOf(op))
        holdBlob(blob, isNeededOutside(op));
  }

  void fold(Operation *op) {
    SmallVector<Array> operands;
    for (Value operand : op->getOperands()) {
      operands.push_back(values[operand].array);
      if (--values[operand].usesLeft == 0)
        values.erase(operand);
    }
    Array result = evaluate(op, operands);
    if (DenseResourceElementsAttr blob = blobOf(op))
      result.owner = takeBlob(blob);

    Value value = op->getResult(0);
    if (!isa<ConstantOp, BroadcastOp, IotaOp>(op) && isNeededOutside(op)) {
      // A view of an original must not keep the whole of it alive.
      Array own = result;
      if (isView(op) || result.data != result.owner.get())
        own.owner = nullptr;
      Builder builder(op->getLoc(), op);
      value.replaceUsesWithIf(
          builder.constant(own.toAttr()).value(),
          [&](OpOperand &use) { return staysInGraph(use.getOwner()); });
    }
    auto uses = llvm::count_if(op->getUsers(), [&](Operation *user) {
      return foldable.contains(user);
    });
    if (uses)
      values[value] = {result, uses};
  }

private:
  static DenseResourceElementsAttr blobOf(Operation *op) {
    auto constant = dyn_cast<ConstantOp>(op);
    return constant ? dyn_cast<DenseResourceElementsAttr>(constant.getValue())
                    : nullptr;
  }

  /// Whether `op` is still there after folding. A broadcast is evaluated for
  /// the ops that are folded, but the others keep reading the op itself.
  bool staysInGraph(Operation *op) const {
    return !foldable.contains(op) ||
           (isa<BroadcastOp>(op) && isNeededOutside(op));
  }

  bool isNeededOutside(Operation *op) const {
    return llvm::any_of(op->getUsers(),
                        [&](Operation *user) { return staysInGraph(user); });
  }

  /// A blob is freed with the last array that views it, unless `isKept`: some
  /// op that stays in the graph reads it.
  void holdBlob(DenseResourceElementsAttr blob, bool isKept) {
    auto *resource = blob.getRawHandle().getResource();
    Hold &hold = blobs[resource];
    if (!hold.owner) {
      hold.isKept = std::make_shared<bool>(false);
      hold.owner.reset(resource, [isKept = hold.isKept](auto *entry) {
        if (!*isKept)
          entry->setBlob(AsmResourceBlob());
      });
    }
    *hold.isKept |= isKept;
    ++hold.usesLeft;
  }

  std::shared_ptr<void> takeBlob(DenseResourceElementsAttr blob) {
    Hold &hold = blobs[blob.getRawHandle().getResource()];
    return --hold.usesLeft ? hold.owner : std::move(hold.owner);
  }

  struct Known {
    Array array;
    int64_t usesLeft = 0;
  };
  struct Hold {
    std::shared_ptr<void> owner;
    std::shared_ptr<bool> isKept;
    int64_t usesLeft = 0;
  };
  const SetVector<Operation *> &foldable;
  DenseMap<Value, Known> values;
  DenseMap<void *, Hold> blobs;
};

struct FoldConstants : impl::FoldConstantsBase<FoldConstants> {
  void runOnOperation() override {
    SetVector<Operation *> foldable = findFoldable(graphOps(getOperation()));
    Folder folder(foldable);
    for (Operation *op : foldable)
      folder.fold(op);
    eraseDeadOps(getOperation());
  }
};

} // namespace
} // namespace onnxc::nn
