//===- Rewriting.cpp - Walking and rewriting a graph of nn ops ------------===//

#include "dialects/nn/Rewriting.h"

#include "dialects/nn/Evaluate.h"
#include "dialects/nn/Indexing.h"

using namespace mlir;

namespace onnxc::nn {

SmallVector<Operation *> graphOps(Operation *root) {
  SmallVector<Operation *> ops;
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa_and_present<NNDialect>(op->getDialect()))
      ops.push_back(op);
    return isa<KernelOp, RoutineOp>(op) ? WalkResult::skip()
                                        : WalkResult::advance();
  });
  return ops;
}

SmallVector<Operation *> anchorsOf(KernelOp kernel) {
  return llvm::filter_to_vector(llvm::make_pointer_range(*kernel.getBody()),
                                isAnchor);
}

void eraseDeadOps(Operation *root) {
  SmallVector<Operation *> ops = graphOps(root);
  for (Operation *op : llvm::reverse(ops))
    if (isOpTriviallyDead(op))
      op->erase();
}

Value cloneWith(OpBuilder &builder, Operation *op, ValueRange operands,
                Type element) {
  Operation *copy = builder.clone(*op);
  copy->setOperands(operands);
  Value result = copy->getResult(0);
  result.setType(tensorType(shapeOf(result), element));
  return result;
}

bool isKnownEarly(Value value, int depth) {
  Operation *op = value.getDefiningOp();
  return op && depth > 0 && canEvaluate(op) &&
         llvm::all_of(op->getOperands(), [&](Value operand) {
           return isKnownEarly(operand, depth - 1);
         });
}

bool hasAdjacentLastAxis(Tensor x) {
  std::optional<Strided> strided = asStrided(x.value(), isMarkedStored);
  return x.dim(-1) == 1 || (strided && strided->strides.back() == 1);
}

Tensor besideWeights(Tensor weights, function_ref<Tensor(Tensor)> build) {
  OpBuilder::InsertionGuard guard(weights.builder());
  weights.builder().setInsertionPointAfterValue(weights.value());
  return build(weights);
}

LogicalResult
rewriteGraph(Operation *root,
             function_ref<Tensor(Builder &, Operation *)> rewrite) {
  Builder builder(root->getLoc(), root->getContext());
  for (Operation *op : graphOps(root)) {
    if (op->getNumResults() != 1 || op->use_empty())
      continue;
    builder.setInsertionPoint(op);
    builder.setLoc(op->getLoc());
    try {
      Value old = op->getResult(0);
      if (Tensor result = rewrite(builder, op))
        old.replaceAllUsesWith(reshape(result, shapeOf(old)).value());
    } catch (const BuildError &error) {
      return report(op->getLoc(), error.problem) << error.message;
    }
  }
  eraseDeadOps(root);
  return success();
}

} // namespace onnxc::nn
