//===- Graph.cpp - Lowers the nodes of a graph in order -------------------===//

#include "lowering/onnx-to-nn/Graph.h"

#include "dialects/onnx/Builder.h"
#include "lowering/onnx-to-nn/Extern.h"
#include "lowering/onnx-to-nn/Operators.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/SaveAndRestore.h"

namespace onnxc::lowering {

using mlir::Block;
using mlir::Operation;
using onnxir::eraseUnusedNodes;
using onnxir::operatorName;

namespace {
/// Thrown for a node whose input failed to lower, which has been reported.
struct MissingInput {};
} // namespace

/// All ops of `block` but the last, which yields.
static auto nodesIn(Block &block) { return llvm::drop_end(block); }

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
      throw MissingInput();
    values.push_back(found->second);
  }
  return values;
}

Values Graph::apply(Node &node) {
  StringRef name = operatorName(node.op);
  if (name == "None")
    return Lowered();
  if (name == "Invalid")
    throw MissingInput();
  const Lowering *lowering = OperatorTable::get().find(name);
  Values outputs = isExtern(node.op) ? lowerExtern(node)
                   : lowering        ? (*lowering)(node)
                                     : expand(node);
  outputs.resize(node.outputCount());
  for (auto [index, output] : llvm::enumerate(outputs))
    if (!output && node.uses(index))
      fail(Problem::BadOperands,
           "output " + Twine(index) + " is used, but has no value here");
  return outputs;
}

void Graph::lowerNode(Operation *op) {
  llvm::scope_exit restore(
      [this, outer = builder.getLoc()] { builder.setLoc(outer); });
  builder.setLoc(op->getLoc());
  Node node(*this, builder, op, lookUp(op->getOperands()));
  try {
    Values outputs = apply(node);
    for (auto [result, output] : llvm::zip(op->getResults(), outputs))
      bind(result, output);
  } catch (BuildError &error) {
    throw NodeError{std::move(error), op->getLoc()};
  }
}

Values Graph::lowerFrom(Operation *first) {
  Operation *yield = &first->getBlock()->back();
  for (Operation *op = first; op != yield; op = op->getNextNode())
    lowerNode(op);
  return lookUp(yield->getOperands());
}

Values Graph::lowerBlock(Block &block, ArrayRef<Lowered> arguments) {
  bindArguments(block, arguments);
  try {
    return lowerFrom(&block.front());
  } catch (const GraphFinished &finished) {
    if (state.inlined.contains(block.getParentOp()))
      throw;
    return finished.results;
  }
}

Values Graph::lowerRestWith(Operation *op, const Values &outputs) {
  llvm::scope_exit forget([&] {
    for (Operation *node = op; node; node = node->getNextNode())
      for (mlir::Value result : node->getResults())
        lowered.erase(result);
  });
  for (auto [result, output] : llvm::zip(op->getResults(), outputs))
    bind(result, output);
  try {
    Values results = lowerFrom(op->getNextNode());
    Operation *parent = op->getParentOp();
    llvm::SaveAndRestore inlined(state.inlined);
    return state.inlined.erase(parent) ? lowerRestWith(parent, results)
                                       : results;
  } catch (const GraphFinished &finished) {
    return finished.results;
  }
}

bool Graph::restLowersWith(Operation *op, const Values &outputs) {
  Block trial;
  mlir::OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToEnd(&trial);
  llvm::SaveAndRestore strings(state.strings);
  llvm::SaveAndRestore dropped(state.droppedBranches);
  try {
    lowerRestWith(op, outputs);
    return true;
  } catch (const NodeError &failure) {
    // Another open rank says nothing against these outputs.
    return failure.error.problem == Problem::DynamicRank;
  } catch (const MissingInput &) {
    return false;
  }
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
    throw MissingInput();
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
  std::optional<Values> results;
  for (Operation &op : nodesIn(block)) {
    auto resume = builder.saveInsertionPoint();
    try {
      lowerNode(&op);
      continue;
    } catch (const GraphFinished &finished) {
      results = finished.results;
      break;
    } catch (const NodeError &failure) {
      if (failure.error.problem != Problem::UnsupportedOperator || !anyFailed)
        report(failure.location, failure.error.problem)
            << failure.error.message;
    } catch (const MissingInput &) { // NOLINT(bugprone-empty-catch)
    }
    anyFailed = true;
    builder.restoreInsertionPoint(resume);
  }
  if (anyFailed)
    return mlir::failure();
  for (auto &[location, why] : state.droppedBranches)
    report(location, Problem::BranchDropped) << why;
  return results ? *results : lookUp(block.back().getOperands());
}

} // namespace onnxc::lowering
