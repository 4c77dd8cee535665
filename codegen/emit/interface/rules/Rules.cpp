//===- Rules.cpp - What the dims must satisfy, in words -------------------===//
//
// 1. An equation that can be solved for a dim is a rule, and the solution takes
//    that dim's place in all other conditions. Most of them then say nothing.
// 2. A condition on several dims is a limit, or else is separated into one for
//    each, or else is stated as it stands.
// 3. All conditions on one dim make one rule.
//
//===----------------------------------------------------------------------===//

#include "codegen/emit/interface/rules/Rules.h"

#include "codegen/emit/interface/rules/Sizes.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

namespace onnxc::emit {

std::string firstAxisOf(const Interface &model, const Extent &dim) {
  for (const Port &port : ArrayRef(model.ports).take_front(model.inputCount()))
    if (const Extent *axis = llvm::find(port.shape, dim);
        axis != port.shape.end())
      return llvm::formatv("axis {0} of input '{1}'", axis - port.shape.begin(),
                           port.onnxName);
  return "";
}

namespace {

constexpr llvm::StringLiteral
    kJoinAdvice =
        "if several names stand for one size, give it one name with --shape",
    kSplitAdvice =
        "if one name stands for two sizes, give them two names with --shape";

/// The terms with positive coefficients.
Extent positivePart(const Extent &extent) {
  std::vector<nn::Term> terms = extent.terms().vec();
  llvm::erase_if(terms, [](const nn::Term &t) { return t.coefficient < 0; });
  return Extent::of(terms, std::max<int64_t>(extent.constantTerm(), 0));
}

bool isReadable(const Extent &extent) {
  return extent.pretty() == extent.formula();
}

class RuleFinder {
public:
  explicit RuleFinder(const Interface &model) : model(model) {}
  SmallVector<Rule, 0> find();

private:
  int32_t indexOf(const Extent &dim) const {
    return model.dimIndex(*dim.asSymbol());
  }
  std::string describe(const Extent &extent) const;
  std::string legend(nn::ShapeRef dims) const;
  Rule &add(std::string text, nn::ShapeRef dims, ArrayRef<Condition> checks);

  Condition withSolutions(const Condition &condition) const;
  bool solve(const Condition &equation);
  void classify(const Condition &condition);
  void addRelation(const Condition &stated, const Condition &checked);
  void addSizes(const Extent &dim, ArrayRef<Condition> conditions);

  const Interface &model;
  SmallVector<Rule, 0> rules;
  /// By a dim's name, what it equals in terms of the dims that are left.
  llvm::StringMap<Extent> solutions;
  SmallVector<Condition, 0> onOneDim;
};

/// A dim goes by its input and axis, and anything else by its formula.
std::string RuleFinder::describe(const Extent &extent) const {
  std::string axis = extent.asSymbol() ? firstAxisOf(model, extent) : "";
  return axis.empty() ? extent.pretty() : axis + " (" + extent.pretty() + ")";
}

/// Says where the dims of a formula come from.
std::string RuleFinder::legend(nn::ShapeRef dims) const {
  constexpr size_t kMostExplained = 3;
  SmallVector<std::string> items;
  for (const Extent &dim : dims.take_front(kMostExplained))
    if (std::string axis = firstAxisOf(model, dim); !axis.empty())
      items.push_back(dim.pretty() + " is " + axis);
  return items.empty() ? "" : ", where " + enumeration(items, "and");
}

Rule &RuleFinder::add(std::string text, nn::ShapeRef dims,
                      ArrayRef<Condition> checks) {
  Rule &rule = rules.emplace_back();
  rule.text = std::move(text);
  for (const Extent &dim : dims)
    rule.dims.push_back(indexOf(dim));
  for (const Condition &check : checks)
    if (!llvm::is_contained(rule.margins, check.margin))
      rule.margins.push_back(check.margin);
  return rule;
}

Condition RuleFinder::withSolutions(const Condition &condition) const {
  return condition.substitute([&](const nn::Atom &dim) {
    auto found = solutions.find(dim.name);
    return found == solutions.end() ? std::nullopt
                                    : std::optional(found->second);
  });
}

/// Of the dims that it can be solved for, this takes the last whose solution is
/// a sum, such as `total = past + seq`, or else the last.
bool RuleFinder::solve(const Condition &equation) {
  nn::Shape dims = symbolsOf(equation.value);
  if (!equation.isEquation || dims.size() < 2)
    return false;
  std::pair<bool, int32_t> best = {false, -1};
  Extent dim, solution;
  for (const Extent &unknown : dims)
    for (const Extent &rest :
         {unknown - equation.value, unknown + equation.value}) {
      std::pair merit(positivePart(rest) == rest, indexOf(unknown));
      if (!rest.uses(unknown) && isReadable(rest) && merit > best)
        std::tie(best, dim, solution) = std::tuple(merit, unknown, rest);
    }
  if (best.second < 0)
    return false;

  nn::Shape others = symbolsOf(solution), all = {dim};
  all.append(others);
  bool joinsDims = solution.asSymbol();
  Rule &rule = add(describe(dim) + " must equal" +
                       (equation.broadcasts ? ", or broadcast with, " : " ") +
                       describe(solution) + (joinsDims ? "" : legend(others)),
                   all, equation);
  rule.joinsDims = joinsDims;
  if (joinsDims)
    rule.advice = kJoinAdvice;
  for (Extent &earlier : llvm::make_second_range(solutions))
    earlier = substitute(earlier, dim, solution);
  solutions[dim.asSymbol()->name] = solution;
  return true;
}

void RuleFinder::addRelation(const Condition &stated,
                             const Condition &checked) {
  nn::Shape dims = symbolsOf(stated.value);
  Extent large = positivePart(stated.value), small = large - stated.value;
  std::string text;
  if (!isReadable(large) || !isReadable(small))
    text = "no simple rule says which values of " +
           enumeration(llvm::map_to_vector(
                           dims, [](auto &dim) { return dim.pretty(); }),
                       "and") +
           " fit" + legend(dims) +
           "; compile with them pinned by --dim to see which node refuses them";
  else if (small.isConstant())
    text = large.pretty() +
           (stated.isEquation ? " must be " : " must be at least ") +
           small.pretty() + legend(dims);
  else
    text = small.pretty() +
           (stated.isEquation ? " must equal " : " must be at most ") +
           large.pretty() + legend(dims);
  auto known =
      llvm::find_if(rules, [&](Rule &rule) { return rule.text == text; });
  if (known == rules.end())
    add(text, dims, checked);
  else
    known->margins.push_back(checked.margin);
}

void RuleFinder::classify(const Condition &condition) {
  nn::Shape dims = symbolsOf(condition.value);
  if (dims.size() == 1)
    return onOneDim.push_back(condition);
  if (dims.empty() || !canFail(condition))
    return;
  if (std::optional<Extent> limit = findLimit(condition))
    return addRelation({*limit}, condition);
  SmallVector<Condition, 0> parts = separate(condition, onOneDim);
  if (parts.empty())
    addRelation(condition, condition);
  for (const Condition &part : parts)
    classify(part);
}

void RuleFinder::addSizes(const Extent &dim, ArrayRef<Condition> conditions) {
  std::optional<Sizes> sizes = findSizes(dim, conditions);
  if (!sizes)
    add(describe(dim) + " seems to have no size that fits", dim, conditions);
  else if (!sizes->text.empty())
    add(describe(dim) + " must be " + sizes->text, dim, conditions);
  else
    return;
  // As when `n + n` must equal `n`.
  if (!sizes || sizes->largest <= 1)
    rules.back().advice = kSplitAdvice;
}

SmallVector<Rule, 0> RuleFinder::find() {
  SmallVector<Condition, 0> unsolved;
  for (const Condition &condition : conditionsOf(model.conditions))
    if (Condition reduced = withSolutions(condition); !solve(reduced))
      unsolved.push_back(reduced);
  for (const Condition &condition : unsolved)
    classify(withSolutions(condition));
  for (const Dim &dim : model.dims)
    if (auto conditions = conditionsOn(dim.symbol, onOneDim);
        !conditions.empty())
      addSizes(dim.symbol, conditions);
  return std::move(rules);
}

} // namespace

SmallVector<Rule, 0> rulesOf(const Interface &model) {
  return RuleFinder(model).find();
}

} // namespace onnxc::emit
