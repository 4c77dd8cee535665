//===- SkipRounding.cpp - Keeps f32 between operators on halves -----------===//
//
// An operator on halves widens its operands, computes in f32 and rounds its
// result. This pass hands the next operator the result before that rounding:
//
//     widen(reshape(round(x)))  becomes  reshape(x)
//
// The roundings that outputs need stay, as do the model's own Casts.
//
//===----------------------------------------------------------------------===//

#include "dialects/nn/BuilderSupport.h"
#include "dialects/nn/Narrowing.h"
#include "dialects/nn/Rewriting.h"
#include "lowering/nn/Passes.h"

#include "mlir/IR/Iterators.h"

using namespace mlir;

namespace onnxc::nn {
#define GEN_PASS_DEF_SKIPROUNDING
#include "lowering/nn/Passes.h.inc"

namespace {

/// Whether `op` gives halves that it has only copied from its operands.
bool copiesHalves(Operation *op) {
  return (isView(op) || isa<PadOp, ConcatOp, GatherOp, ScatterOp>(op) ||
          isMap(op, Fn::Select)) &&
         isNarrowFloat(elementTypeOf(op->getResult(0)));
}

/// Whether `half` or a view of it leaves its block, as an output does.
bool isPassedOn(Value half) {
  return llvm::any_of(half.getUsers(), [](Operation *user) {
    return isView(user) ? isPassedOn(user->getResult(0))
                        : user->hasTrait<OpTrait::IsTerminator>();
  });
}

class Skipper {
public:
  void visit(Operation *op) {
    if (isWidening(op))
      bypass(op);
    else if (isMap(op, Fn::Cast) &&
             isNarrowFloat(elementTypeOf(op->getResult(0))))
      unrounded[op->getResult(0)] = op->getOperand(0);
    // A key-value cache must be joined as halves anyway, and once is enough.
    else if (copiesHalves(op) && (isView(op) || !isPassedOn(op->getResult(0))))
      copyUnrounded(op);
  }

private:
  void bypass(Operation *widening) const {
    Value wide = unrounded.lookup(widening->getOperand(0));
    // A kernel's result cannot be one of its inputs.
    if (wide && (wide.getDefiningOp() ||
                 llvm::none_of(widening->getUsers(), llvm::IsaPred<YieldOp>)))
      widening->getResult(0).replaceAllUsesWith(wide);
  }

  /// Does what `op` does in f32, if any of its operands was rounded.
  void copyUnrounded(Operation *op) {
    if (llvm::none_of(op->getOperands(),
                      [&](Value half) { return unrounded.contains(half); }))
      return;
    Builder builder(op->getLoc(), op);
    SmallVector<Value> operands;
    for (Value operand : op->getOperands()) {
      Value wide = unrounded.lookup(operand);
      operands.push_back(wide ? wide : widened(builder.wrap(operand)).value());
    }
    unrounded[op->getResult(0)] =
        cloneWith(builder, op, operands, builder.getF32Type());
  }

  /// For a tensor of halves, the same in f32 before it was rounded.
  DenseMap<Value, Value> unrounded;
};

struct SkipRounding : impl::SkipRoundingBase<SkipRounding> {
  void runOnOperation() override {
    Skipper skipper;
    getOperation().walk([&](Operation *op) { skipper.visit(op); });
    getOperation().walk<WalkOrder::PostOrder, ReverseIterator>(
        [](Operation *op) {
          if (isElemental(op) && op->use_empty())
            op->erase();
        });
    eraseDeadOps(getOperation());
  }
};

} // namespace
} // namespace onnxc::nn
