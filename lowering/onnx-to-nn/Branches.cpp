//===- Branches.cpp - If --------------------------------------------------===//

#include "lowering/onnx-to-nn/Operators.h"
#include "lowering/onnx-to-nn/Subgraphs.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/SaveAndRestore.h"

namespace onnxc::lowering {

static Values lowerBranch(Node &node, unsigned side) {
  unsigned count = node.op->getRegion(side).front().back().getNumOperands();
  if (count != node.outputCount())
    fail(Problem::BadOperands, "a branch gives " + Twine(count) +
                                   " outputs, but the node has " +
                                   Twine(node.outputCount()));
  Values results = node.lowerRegion(side);
  // Unused outputs need not agree between the branches.
  for (auto [index, result] : llvm::enumerate(results))
    if (!node.uses(index))
      result = node.builder.scalar(0, node.builder.getI1Type());
  return results;
}

/// Of two branches whose ranks differ, the one that the model is meant to take:
/// the one with which the nodes that follow can be lowered. In doubt, that with
/// the declared rank, or else the lower, as exporters guard a Squeeze this way.
static unsigned likelierSide(Node &node, std::array<Draft, 2> &branches,
                             unsigned output) {
  auto &chosen = node.state.choices;
  if (auto known = chosen.find(node.op); known != chosen.end())
    return known->second;
  auto rank = [&](unsigned side) {
    return std::ssize(Form::of(branches[side].results[output]).pattern.extents);
  };
  unsigned side = rank(1) < rank(0);
  if (auto type = llvm::dyn_cast_if_present<mlir::RankedTensorType>(
          node.declaredType(output)))
    side ^= type.getRank() == rank(!side);
  auto suitsTheRest = [&](unsigned candidate) {
    auto earlier = chosen;
    bool suits = node.restLowersWith(branches[candidate].results);
    if (!suits)
      chosen = earlier;
    return suits;
  };
  if (!suitsTheRest(side) && suitsTheRest(!side))
    side = !side;
  return chosen[node.op] = side;
}

/// Inlines one branch, and fails any run that would take the other.
static Values assumeBranch(Node &node, Tensor condition, Draft &branch,
                           unsigned side, const Twine &why) {
  node.builder.require(side == 0 ? condition : ~condition, ONNXC_BAD_EXTENT,
                       "the condition");
  node.state.droppedBranches[node.op->getLoc()] =
      ("a run that takes " + Twine(side == 0 ? "else" : "then") +
       "_branch fails: " + why)
          .str();
  return branch.keep();
}

static Values joinBranches(Node &node, Tensor condition,
                           std::array<Draft, 2> &branches, const Forms &forms) {
  Builder &b = node.builder;
  StringPool &strings = node.state.strings;
  bool addsStrings =
      branches[0].strings != strings || branches[1].strings != strings;
  auto build = [&](unsigned side) {
    Tensors parts;
    flatten(b, forms, branches[side].keep(), parts);
    if (addsStrings)
      parts.push_back(strings.bytes(b));
    return parts;
  };
  Tensors results =
      b.ifElse(condition, [&] { return build(0); }, [&] { return build(1); });
  if (addsStrings)
    strings = StringPool(results.back());
  TensorsRef parts = results;
  return rebuild(forms, parts);
}

/// Lowers the rest of the node's graph within each branch, and returns what the
/// graph yields if the ranks agree again by then.
static std::optional<Values> forkRest(Node &node, Tensor condition) {
  constexpr int64_t kMostForks = 8;
  if (node.state.choices.contains(node.op) || node.state.forks++ >= kMostForks)
    return std::nullopt;
  llvm::SaveAndRestore dropped(node.state.droppedBranches);
  std::array<Draft, 2> tails = {Draft(node), Draft(node)};
  for (unsigned side : {0, 1}) {
    llvm::SaveAndRestore choices(node.state.choices);
    try {
      if (!tails[side].attempt(
              [&] { return node.lowerRestWith(lowerBranch(node, side)); }))
        return std::nullopt;
    } catch (const NodeError &) {
      return std::nullopt;
    }
  }
  Forms forms = join(formsOf(tails[0].results), tails[1].results);
  if (findRankConflict(forms) ||
      node.state.droppedBranches.size() != dropped.get().size())
    return std::nullopt;
  return joinBranches(node, condition, tails, forms);
}

static Values lowerIf(Node &node) {
  Builder &b = node.builder;
  Tensor condition = b.scalar(node.input(0), b.getI1Type());
  if (std::optional<double> known = condition.splat()) {
    node.state.inlined.insert(node.op);
    llvm::scope_exit leave([&] { node.state.inlined.erase(node.op); });
    return lowerBranch(node, *known == 0);
  }

  std::array<Draft, 2> branches = {Draft(node), Draft(node)};
  for (unsigned side : {0, 1})
    branches[side].attempt([&] { return lowerBranch(node, side); });
  for (unsigned side : {0, 1})
    if (const std::optional<NodeError> &failure = branches[side].error) {
      if (branches[!side].error)
        throw NodeError(*failure);
      return assumeBranch(node, condition, branches[!side], !side,
                          failure->error.message);
    }
  Forms forms = join(formsOf(branches[0].results), branches[1].results);
  if (std::optional<unsigned> output = findRankConflict(forms)) {
    if (std::optional<Values> results = forkRest(node, condition))
      throw GraphFinished{*results};
    unsigned side = likelierSide(node, branches, *output);
    return assumeBranch(node, condition, branches[side], side,
                        "it gives output " + Twine(*output) + " another rank");
  }

  return joinBranches(node, condition, branches, forms);
}

void addBranches(OperatorTable &table) { table.add("If", lowerIf); }

} // namespace onnxc::lowering
