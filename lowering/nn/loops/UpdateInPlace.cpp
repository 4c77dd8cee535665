//===- UpdateInPlace.cpp - Lets loops change their tensors in place -------===//
//
// A trip that adds a row to what it carries should not copy the other rows:
//
//     %last = slice %rows                   %last = slice %rows {nn.stored}
//     %row  = matmul %last, %w   becomes    %row  = matmul %last, %w
//     %more = concat %rows, %row            %more = insert %row into %rows
//
// The host program does an insert or a scatter in place if nothing reads the
// old tensor from then on (codegen/schedule/Aliases.h). This pass only makes
// that likely, by having the reads come first. Here, fusion would otherwise put
// the slice into the very kernel that does the insert.
//
//===----------------------------------------------------------------------===//

#include "dialects/nn/Indexing.h"
#include "dialects/nn/Rewriting.h"
#include "dialects/onnx/TypeText.h"
#include "lowering/nn/Passes.h"

using namespace mlir;

namespace onnxc::nn {
#define GEN_PASS_DEF_UPDATEINPLACE
#include "lowering/nn/Passes.h.inc"

namespace {

/// `tensor`, and what lies under each of its reshapes and slices.
SmallVector<Value> viewsDownFrom(Value tensor) {
  SmallVector<Value> views = {tensor};
  while (isa_and_present<ReshapeOp, SliceOp>(views.back().getDefiningOp()))
    views.push_back(views.back().getDefiningOp()->getOperand(0));
  return views;
}

/// Whether `tensor` is carried by a loop, or may be an update of one that is.
bool mayBeCarried(Value tensor) {
  Value base = viewsDownFrom(tensor).back();
  return base.getParentRegion()->getParentOfType<LoopOp>() &&
         (isa<BlockArgument>(base) ||
          isa<InsertOp, ScatterOp, IfOp, LoopOp>(base.getDefiningOp()));
}

/// Whether `concat` lengthens a carried tensor at the end of its memory.
bool appends(ConcatOp concat) {
  Value first = concat.getInputs().front();
  Shape shape = shapeOf(first);
  return mayBeCarried(first) && dependsOnValues(shape[concat.getAxis()]) &&
         product(ShapeRef(shape).take_front(concat.getAxis())) == 1;
}

void replaceByInserts(ConcatOp concat) {
  OpBuilder builder(concat);
  size_t axis = concat.getAxis();
  Value whole = concat.getInputs().front();
  for (Value part : concat.getInputs().drop_front()) {
    Shape shape = shapeOf(whole), starts(shape.size(), 0);
    starts[axis] = shape[axis];
    shape[axis] += shapeOf(part)[axis];
    whole = InsertOp::create(builder, concat.getLoc(),
                             tensorType(shape, elementTypeOf(whole)), whole,
                             part, starts, Shape(shape.size(), 1));
  }
  concat.replaceAllUsesWith(whole);
  concat.erase();
}

/// Moves `update` down to its first user, and so past other reads of its input.
void postpone(Operation *update) {
  Operation *first = update->getBlock()->getTerminator();
  for (Operation *user : update->getUsers())
    if (Operation *peer = update->getBlock()->findAncestorOpInBlock(*user);
        peer->isBeforeInBlock(first))
      first = peer;
  update->moveBefore(first);
}

/// Has each slice and gather of the update's input stored where it stands.
/// Fusion would compute it where it is used, which may be after the update.
void storeReads(Operation *update) {
  SmallVector<Value> destination = viewsDownFrom(update->getOperand(0));
  for (SmallVector<Value> wholes = {destination.back()}; !wholes.empty();)
    for (OpOperand &use : wholes.pop_back_val().getUses()) {
      Operation *user = use.getOwner();
      if (!isElemental(user) || use.getOperandNumber() != 0)
        continue;
      Value result = user->getResult(0);
      if (isa<ReshapeOp, TransposeOp>(user) ||
          llvm::is_contained(destination, result))
        wholes.push_back(result);
      else if (isa<SliceOp, GatherOp>(user))
        markStored(result);
    }
}

struct UpdateInPlace : impl::UpdateInPlaceBase<UpdateInPlace> {
  void runOnOperation() override {
    for (Operation *op : graphOps(getOperation()))
      if (auto concat = dyn_cast<ConcatOp>(op); concat && appends(concat))
        replaceByInserts(concat);
    SmallVector<Operation *> ops = graphOps(getOperation());
    for (Operation *op : llvm::reverse(ops))
      if (isa<InsertOp, ScatterOp>(op) && mayBeCarried(op->getOperand(0))) {
        postpone(op);
        storeReads(op);
      }
  }
};

} // namespace
} // namespace onnxc::nn
