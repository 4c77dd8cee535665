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

SmallVector<InsertOp, 2> insertsOf(KernelOp kernel) {
  return llvm::to_vector<2>(kernel.getOps<InsertOp>());
}

Value coveredBy(KernelOp kernel) {
  SmallVector<InsertOp, 2> inserts = insertsOf(kernel);
  return inserts.empty() ? kernel.getBody()->getTerminator()->getOperand(0)
                         : inserts.front().getPart();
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

bool hasAdjacentLastAxis(Tensor x) {
  std::optional<Strided> strided = asStrided(x.value(), isMarkedStored);
  return x.dim(-1) == 1 || (strided && strided->strides.back() == 1);
}

Tensor withAdjacentLastAxis(Tensor x) {
  if (!hasAdjacentLastAxis(x))
    markStored(x.value());
  return x;
}

Tensor besideWeights(Tensor weights, function_ref<Tensor(Tensor)> build) {
  OpBuilder::InsertionGuard guard(weights.builder());
  weights.builder().setInsertionPointAfterValue(weights.value());
  return build(weights);
}

bool isMap(Operation *op, Fn fn) {
  auto map = dyn_cast_if_present<MapOp>(op);
  return map && map.getFn() == fn;
}

bool isKnownEarly(Value value) {
  constexpr size_t kMostOps = 64;
  SetVector<Value> sources;
  sources.insert(value);
  for (size_t i = 0; i < sources.size(); ++i) {
    Operation *op = sources[i].getDefiningOp();
    if (!op || i == kMostOps || !canEvaluate(op))
      return false;
    sources.insert_range(op->getOperands());
  }
  return true;
}

Tensor viewLike(Operation *view, Tensor x) {
  Shape shape = shapeOf(view->getResult(0));
  if (auto op = dyn_cast<TransposeOp>(view))
    return transpose(x, op.getOrder());
  if (auto op = dyn_cast<SliceOp>(view))
    return slice(x, op.getStarts(), shape, op.getSteps());
  return isa<ReshapeOp>(view) ? reshape(x, shape) : broadcastTo(x, shape);
}

Window windowOf(Operation *op) {
  auto stated = [](auto op) {
    return Window{Ints(op.getWindow()),
                  Ints(op.getStrides()),
                  Ints(op.getDilations()),
                  Shape(op.getLow()),
                  {}};
  };
  Window window = isa<ConvOp>(op) ? stated(llvm::cast<ConvOp>(op))
                                  : stated(llvm::cast<PoolOp>(op));
  Shape input = shapeOf(op->getOperand(0)), result = shapeOf(op->getResult(0));
  for (auto [i, size] : llvm::enumerate(window.size)) {
    Extent reach = (result[i + 1] - 1) * window.strides[i] +
                   (size - 1) * window.dilations[i] + 1;
    window.high.push_back(max(reach - window.low[i] - input[i + 1], 0));
  }
  return window;
}

Shape aroundSpace(ShapeRef amounts) {
  Shape all = {0};
  llvm::append_range(all, amounts);
  all.push_back(0);
  return all;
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
