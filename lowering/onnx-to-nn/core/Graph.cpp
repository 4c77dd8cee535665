//===- Graph.cpp - Lowers the nodes of a graph in order -------------------===//

#include "lowering/onnx-to-nn/core/Graph.h"

#include "dialects/onnx/Builder.h"
#include "lowering/onnx-to-nn/core/Extern.h"
#include "lowering/onnx-to-nn/core/Operators.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/SaveAndRestore.h"

namespace onnxc::lowering {

using mlir::Block;
using mlir::Operation;
using onnxir::eraseUnusedNodes;
using onnxir::operatorName;

/// Fails a node without a message, as the fault has been reported already.
[[noreturn]] static void failSilently() { fail(Problem::UndefinedValue, ""); }

static bool isSupported(Operation *op) {
  StringRef name = operatorName(op);
  return name.empty() || name == "None" || name == "Yield" ||
         name == "Invalid" || isExtern(op) || OperatorTable::get().find(name) ||
         onnxir::hasFunctionBody(op);
}

/// Reports each operator that lacks a lowering once, at its first node.
static bool reportUnsupported(Block &block) {
  llvm::MapVector<StringRef, SmallVector<Operation *>> unsupported;
  block.walk([&](Operation *op) {
    if (!isSupported(op))
      unsupported[operatorName(op)].push_back(op);
  });
  for (auto &[name, ops] : unsupported)
    report(ops.front()->getLoc(), Problem::UnsupportedOperator)
        << "the operator " << name << " is not supported (" << ops.size()
        << (ops.size() == 1 ? " node)" : " nodes)");
  return !unsupported.empty();
}

void Graph::bind(mlir::Value value, const Lowered &to) {
  lowered[value] = to;
  if (state.observe)
    state.observe(value, to);
}

void Graph::bindArguments(Block &block, ArrayRef<Lowered> arguments) {
  if (arguments.size() != block.getNumArguments())
    fail(Problem::BadOperands,
         "the subgraph takes " + Twine(block.getNumArguments()) +
             " inputs, but is given " + Twine(arguments.size()));
  for (auto [argument, value] : llvm::zip(block.getArguments(), arguments))
    bind(argument, value);
}

Values Graph::lookUp(mlir::ValueRange operands) const {
  Values values;
  for (mlir::Value operand : operands) {
    auto found = lowered.find(operand);
    if (found == lowered.end())
      failSilently();
    values.push_back(found->second);
  }
  return values;
}

Values Graph::apply(Node &node) {
  StringRef name = operatorName(node.op);
  if (name == "None")
    return Lowered();
  if (name == "Yield")
    return node.values;
  if (name == "Invalid")
    failSilently();
  if (isExtern(node.op))
    return lowerExtern(node);
  const Lowering *lowering = OperatorTable::get().find(name);
  return lowering ? (*lowering)(node) : expand(node);
}

Operation *Graph::lowerNode(Operation *op) {
  return lowerNode(op, [this](Node &node) { return apply(node); });
}

Operation *Graph::lowerNode(Operation *op,
                            llvm::function_ref<Values(Node &)> lowering) {
  mlir::Location outer = builder.getLoc();
  builder.setLoc(op->getLoc());
  Node node(*this, builder, op, lookUp(op->getOperands()));
  Values outputs = lowering(node);
  if (!node.resumeAt) {
    mlir::ResultRange results = nodeAt(op)->getResults();
    outputs.resize(results.size());
    for (auto [index, result, output] : llvm::enumerate(results, outputs))
      if (!output && !result.use_empty() && !onnxir::isAbsent(result))
        fail(Problem::BadOperands,
             "output " + Twine(index) + " is used, but has no value here");
    for (auto [result, output] : llvm::zip(results, outputs))
      bind(result, output);
  }
  builder.setLoc(outer);
  return node.resumeAt ? node.resumeAt : nodeAt(op)->getNextNode();
}

Values Graph::lowerBlock(Block &block, ArrayRef<Lowered> arguments) {
  bindArguments(block, arguments);
  llvm::SaveAndRestore inner(terminator, &block.back());
  for (Operation *op = &block.front(); op != terminator;)
    op = lowerNode(op);
  return lookUp(terminator->getOperands());
}

Values Graph::expand(const Node &node) {
  if (!onnxir::hasFunctionBody(node.op))
    fail(Problem::UnsupportedOperator,
         "the operator " + operatorName(node.op) + " is not supported");
  SmallVector<Type> types;
  for (const Lowered &input : node.values)
    types.push_back(input.type());

  Block body;
  mlir::OpBuilder bodyBuilder(builder.getContext());
  bodyBuilder.setInsertionPointToEnd(&body);
  auto results = onnxir::expandFunction(node.op, types, bodyBuilder);
  if (failed(results))
    failSilently();
  SmallVector<mlir::Value> used;
  for (auto [index, result] : llvm::enumerate(*results))
    if (result && node.uses(index))
      used.push_back(result);
  bodyBuilder.create(node.op->getLoc(), builder.getStringAttr("onnx.Yield"),
                     used);
  eraseUnusedNodes(body);

  // The body's values die here, and later ones may take their addresses.
  llvm::scope_exit forget([&] {
    body.walk([&](Operation *op) {
      for (mlir::Value result : op->getResults())
        lowered.erase(result);
    });
  });
  Values yielded = lowerBlock(body, {});
  Values outputs;
  const Lowered *next = yielded.begin();
  for (auto [index, result] : llvm::enumerate(*results))
    outputs.push_back(result && node.uses(index) ? *next++ : Lowered());
  return outputs;
}

mlir::FailureOr<Values> Graph::lowerModel(Block &block,
                                          ArrayRef<Lowered> arguments) {
  bindArguments(block, arguments);
  bool anyFailed = reportUnsupported(block);
  terminator = &block.back();
  for (Operation *op = &block.front(); op != terminator;) {
    mlir::Location outer = builder.getLoc();
    auto resume = builder.saveInsertionPoint();
    try {
      op = lowerNode(op);
    } catch (const BuildError &error) {
      bool isReported =
          error.message.empty() ||
          (anyFailed && error.problem == Problem::UnsupportedOperator);
      if (!isReported)
        report(builder.getLoc(), error.problem) << error.message;
      anyFailed = true;
      builder.setLoc(outer);
      builder.restoreInsertionPoint(resume);
      op = nodeAt(op)->getNextNode();
    }
  }
  if (anyFailed)
    return mlir::failure();
  for (auto &[location, why] : state.droppedBranches)
    report(location, Problem::BranchDropped) << why;
  return lookUp(terminator->getOperands());
}

} // namespace onnxc::lowering
