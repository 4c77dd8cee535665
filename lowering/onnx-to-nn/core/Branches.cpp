//===- Branches.cpp - If --------------------------------------------------===//

#include "lowering/onnx-to-nn/core/Forks.h"
#include "lowering/onnx-to-nn/core/Operators.h"
#include "lowering/onnx-to-nn/core/Subgraphs.h"

namespace onnxc::lowering {

static mlir::Block &checkedBranch(Node &node, unsigned side) {
  mlir::Block &branch = node.op->getRegion(side).front();
  unsigned count = branch.back().getNumOperands();
  if (count != node.outputCount())
    fail(Problem::BadOperands, "a branch gives " + Twine(count) +
                                   " outputs, but the node has " +
                                   Twine(node.outputCount()));
  return branch;
}

static Values lowerBranch(Node &node, unsigned side) {
  checkedBranch(node, side);
  Values results = node.lowerRegion(side);
  // Unused outputs need not agree between the branches.
  for (auto [index, result] : llvm::enumerate(results))
    if (!node.uses(index))
      result = node.builder.scalar(0, node.builder.getI1Type());
  return results;
}

/// Fails any run that would take the branch other than `side`.
static void assumeBranch(Node &node, Tensor condition, unsigned side,
                         const Twine &why) {
  node.builder.require(side == 0 ? condition : ~condition, ONNXC_BAD_EXTENT,
                       "the condition");
  node.state.choices[node.op] = side;
  node.state.droppedBranches[node.op->getLoc()] =
      ("a run that takes " + Twine(side == 0 ? "else" : "then") +
       "_branch fails: " + why)
          .str();
}

/// Of two branches that give `output` different ranks, the one with the rank
/// that the node declares. Or else the lower, as exporters guard a Squeeze this
/// way.
static unsigned likelierSide(Node &node, std::array<Draft, 2> &branches,
                             unsigned output) {
  auto rank = [&](unsigned side) {
    return std::ssize(Form::of(branches[side].results[output]).pattern.extents);
  };
  unsigned lower = rank(1) < rank(0);
  auto declared = llvm::dyn_cast_if_present<mlir::RankedTensorType>(
      node.declaredType(output));
  return declared && declared.getRank() == rank(!lower) ? !lower : lower;
}

static Values lowerIf(Node &node) {
  Builder &b = node.builder;
  Tensor condition = b.scalar(node.input(0), b.getI1Type());
  if (std::optional<double> known = condition.splat()) {
    node.resumeAt = &checkedBranch(node, *known == 0).front();
    return {};
  }

  std::array<Draft, 2> branches = {Draft(node), Draft(node)};
  for (auto [side, branch] : llvm::enumerate(branches))
    if (!branch.attempt([&] { return lowerBranch(node, side); }) &&
        !branch.failure->isMisfit())
      branch.failure->rethrow(b);
  for (unsigned side : {0, 1})
    if (const std::optional<Failure> &failure = branches[side].failure) {
      if (branches[!side].failure)
        failure->rethrow(b);
      assumeBranch(node, condition, !side, failure->error.message);
      return branches[!side].keep();
    }

  std::optional<unsigned> output =
      findRankConflict(join(formsOf(branches[0].results), branches[1].results));
  if (!output)
    return joinBranches(node, condition, branches[0], branches[1]);
  auto lower = [&](Node &, unsigned side) { return branches[side].keep(); };
  auto assume = [&](unsigned side) {
    assumeBranch(node, condition, side,
                 "it gives output " + Twine(*output) + " another rank");
  };
  return lowerFork(node, {.condition = condition,
                          .lower = lower,
                          .assume = assume,
                          .likelier = likelierSide(node, branches, *output)});
}

void addBranches(OperatorTable &table) { table.add("If", lowerIf); }

} // namespace onnxc::lowering
