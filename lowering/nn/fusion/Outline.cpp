//===- Outline.cpp - Turns each group into an nn.kernel -------------------===//

#include "lowering/nn/fusion/Plan.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace onnxc::nn::fusion {
namespace {

/// The ops inside one kernel, each after its operands, and what they read.
struct Body {
  Body(const Plan &plan, const Group &group) : plan(plan), group(group) {
    collect(group.root);
  }

  void collect(Operation *op) {
    for (OpOperand &use : op->getOpOperands()) {
      Value operand = use.get();
      Operation *producer = operand.getDefiningOp();
      bool isCopied = plan.copied.contains(producer) && !isDestination(use) &&
                      !inputs.contains(operand);
      if (plan.groupOf(producer) != &group && !isCopied)
        inputs.insert(operand);
      else if (!ops.contains(producer))
        collect(producer);
    }
    ops.insert(op);
  }

  /// The nodes whose work the kernel does.
  Location location(OpBuilder &builder) const {
    SmallVector<Location> nodes;
    for (Operation *op : ops)
      if (op == group.root || !isFree(op))
        nodes.push_back(op->getLoc());
    return builder.getFusedLoc(nodes);
  }

  const Plan &plan;
  const Group &group;
  SetVector<Operation *> ops;
  SetVector<Value> inputs;
};

SmallVector<Value> resultsOf(const Group &group) {
  SmallVector<Value> results = {group.root->getResult(0)};
  for (Operation *op : group.sideResults)
    results.push_back(op->getResult(0));
  return results;
}

KernelOp outline(const Plan &plan, const Group &group) {
  Body body(plan, group);
  SmallVector<Value> results = resultsOf(group);
  OpBuilder builder(group.root);
  auto kernel = KernelOp::create(
      builder, body.location(builder), ValueRange(results).getTypes(),
      body.inputs.getArrayRef(), /*variants=*/nullptr);
  Block *block = builder.createBlock(&kernel.getRegion());
  IRMapping mapping;
  for (Value input : body.inputs)
    mapping.map(input, block->addArgument(input.getType(), input.getLoc()));
  // The marks that guided fusion have served.
  for (Operation *op : body.ops)
    builder.clone(*op, mapping)
        ->setDiscardableAttrs(ArrayRef<NamedAttribute>());
  for (Value &result : results)
    result = mapping.lookup(result);
  YieldOp::create(builder, group.root->getLoc(), results);
  return kernel;
}

} // namespace

void outlineKernels(const Plan &plan) {
  // The plan speaks of the old ops, so those stay in use until all is built.
  SmallVector<std::pair<Value, Value>> replacements;
  for (Operation *op : plan.ops)
    if (plan.isRoot(op)) {
      const Group &group = *plan.groupOf(op);
      KernelOp kernel = outline(plan, group);
      for (auto [old, result] :
           llvm::zip(resultsOf(group), kernel.getResults()))
        replacements.emplace_back(old, result);
    }
  for (auto [old, result] : replacements)
    old.replaceAllUsesWith(result);
}

} // namespace onnxc::nn::fusion
