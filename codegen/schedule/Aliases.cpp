//===- Aliases.cpp - Which tensors share memory ---------------------------===//

#include "codegen/schedule/Aliases.h"

#include "dialects/nn/Interface.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace onnxc::schedule {

Value tiedInputOf(Value tensor) {
  auto dispatch = tensor.getDefiningOp<DispatchOp>();
  return dispatch && dispatch.getTied() && tensor == dispatch.getResult(0)
             ? dispatch.getOperand(*dispatch.getTied())
             : nullptr;
}

bool isUpdate(Operation *op) {
  auto dispatch = dyn_cast_if_present<DispatchOp>(op);
  return dispatch && dispatch.getTied() && !op->hasAttr(attrs::kFills);
}

/// The input of the view or the fill that gives `tensor`, or null.
static Value aliasedBy(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  if (nn::isView(op))
    return op->getOperand(0);
  return isUpdate(op) ? nullptr : tiedInputOf(tensor);
}

Value ownerOf(Value tensor) {
  while (Value input = aliasedBy(tensor))
    tensor = input;
  return tensor;
}

static bool isWritable(Value owner) {
  if (auto argument = dyn_cast<BlockArgument>(owner)) {
    Operation *parent = argument.getOwner()->getParentOp();
    auto model = dyn_cast<func::FuncOp>(parent);
    return model ? bool(model.getArgAttr(argument.getArgNumber(),
                                         nn::kAppendsAttr))
                 : isa<nn::LoopOp>(parent);
  }
  return !isa<nn::ConstantOp, nn::SeedOp>(owner.getDefiningOp());
}

/// Whether `op` is in a loop that `owner` is not in. The next trip then needs
/// `owner` as it was.
static bool repeatsWithout(Operation *op, Value owner) {
  auto loop = op->getParentOfType<nn::LoopOp>();
  return loop && !loop.getRegion().isAncestor(owner.getParentRegion());
}

/// Whether `user` is done by the time that `op` starts, or is in another
/// branch. Neither holds for `op` itself and the ops inside it.
static bool isOutOfTheWay(Operation *user, Operation *op) {
  for (Operation *outer = op;; outer = outer->getParentOp())
    if (Operation *peer = outer->getBlock()->findAncestorOpInBlock(*user))
      return peer == outer ? outer != op : peer->isBeforeInBlock(outer);
}

bool mayOverwrite(Operation *op, Value tensor) {
  Value owner = ownerOf(tensor);
  if (!isWritable(owner) || repeatsWithout(op, owner))
    return false;
  // An nn.if writes its results last, so its branches may read what they like.
  // Any other op may have only the one use that it overwrites.
  bool writesLast = isa<nn::IfOp>(op);
  int64_t ownUses = 0;
  for (SmallVector<Value> aliases = {owner}; !aliases.empty();) {
    Value alias = aliases.pop_back_val();
    for (Operation *user : alias.getUsers()) {
      if (user->getNumResults() && aliasedBy(user->getResult(0)) == alias)
        aliases.push_back(user->getResult(0));
      if (nn::isView(user))
        continue;
      if (op->isAncestor(user) ? !writesLast && ++ownUses > 1
                               : !isOutOfTheWay(user, op))
        return false;
    }
  }
  return true;
}

bool mayUpdateInPlace(DispatchOp update) {
  return !update->hasAttr(attrs::kReadsTied) &&
         mayOverwrite(update, tiedInputOf(update.getResult(0)));
}

/// The input of a reshape, or of a dispatch that works in place and keeps its
/// size. Null for any other tensor.
static Value changedInPlaceBy(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  if (isa_and_present<nn::ReshapeOp>(op))
    return op->getOperand(0);
  Value input = tiedInputOf(tensor);
  if (!input || input.getType() != tensor.getType())
    return nullptr;
  return !isUpdate(op) || mayUpdateInPlace(cast<DispatchOp>(op)) ? input
                                                                 : nullptr;
}

Value writtenAs(Value tensor) {
  Value source = tensor;
  while (Value input = changedInPlaceBy(source))
    source = input;
  return isa_and_present<DispatchOp, nn::EmptyOp>(source.getDefiningOp()) &&
                 nn::byteSize(source.getType()) ==
                     nn::byteSize(tensor.getType())
             ? source
             : nullptr;
}

/// One step of `earlierVersionOf`.
static Value previousVersionOf(OpResult tensor) {
  Operation *op = tensor.getOwner();
  unsigned number = tensor.getResultNumber();
  if (nn::isView(op))
    return op->getOperand(0);
  if (auto branch = dyn_cast<nn::IfOp>(op))
    return earlierVersionOf(branch, number);
  if (auto loop = dyn_cast<nn::LoopOp>(op))
    return number < loop.getInits().size() ? loop.getInits()[number] : nullptr;
  return tiedInputOf(tensor);
}

Value earlierVersionOf(OpOperand &yielded) {
  Value tensor = yielded.get();
  while (tensor && isa<OpResult>(tensor) &&
         tensor.getParentBlock() == yielded.getOwner()->getBlock())
    tensor = previousVersionOf(cast<OpResult>(tensor));
  return tensor;
}

Value earlierVersionOf(nn::IfOp op, unsigned result) {
  for (Region &branch : op->getRegions())
    if (Value tensor = earlierVersionOf(
            branch.front().getTerminator()->getOpOperand(result)))
      return tensor;
  return nullptr;
}

} // namespace onnxc::schedule
