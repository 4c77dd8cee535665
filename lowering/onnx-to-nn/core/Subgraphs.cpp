//===- Subgraphs.cpp - What branches and loops share ----------------------===//

#include "lowering/onnx-to-nn/core/Subgraphs.h"

#include "llvm/ADT/ScopeExit.h"

namespace onnxc::lowering {

Forms formsOf(ArrayRef<Lowered> values) {
  return llvm::map_to_vector(
      values, [](const Lowered &value) { return Form::of(value); });
}

Forms join(Forms forms, ArrayRef<Lowered> values) {
  for (auto [form, value] : llvm::zip(forms, values))
    form = form.joined(Form::of(value));
  return forms;
}

void flatten(Builder &builder, const Forms &forms, ArrayRef<Lowered> values,
             Tensors &parts) {
  for (auto [form, value] : llvm::zip(forms, values))
    form.flatten(value, builder, parts);
}

Values rebuild(const Forms &forms, TensorsRef &parts) {
  Values values;
  for (const Form &form : forms)
    values.push_back(form.rebuild(parts));
  return values;
}

std::optional<unsigned> findRankConflict(const Forms &forms) {
  for (auto [index, form] : llvm::enumerate(forms))
    if (!form.isSequence && form.pattern.kind == Pattern::Unranked)
      return index;
  return std::nullopt;
}

bool Failure::isMisfit() const {
  return llvm::is_contained(
      {Problem::ShapeMismatch, Problem::BadValue, Problem::BadAttribute},
      error.problem);
}

void Failure::rethrow(Builder &builder) const {
  builder.setLoc(location);
  fail(error.problem, error.message);
}

Draft::Draft(Node &node)
    : strings(node.state.strings), builder(node.builder), state(node.state) {}

void Draft::build(function_ref<Values()> step) {
  auto swapState = [&] {
    std::swap(strings, state.strings);
    std::swap(droppedBranches, state.droppedBranches);
  };
  swapState();
  llvm::scope_exit restore(swapState);
  mlir::OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToEnd(&block);
  results = step();
}

bool Draft::attempt(function_ref<Values()> step) {
  mlir::Location outer = builder.getLoc();
  try {
    build(step);
  } catch (const BuildError &error) {
    failure = {error, builder.getLoc()};
    builder.setLoc(outer);
  }
  return !failure;
}

Values Draft::keep() {
  builder.getInsertionBlock()->getOperations().splice(
      builder.getInsertionPoint(), block.getOperations());
  state.strings = strings;
  for (const auto &dropped : droppedBranches)
    state.droppedBranches.insert(dropped);
  return results;
}

Values joinBranches(Node &node, Tensor condition, Draft &onTrue,
                    Draft &onFalse) {
  Builder &b = node.builder;
  Forms forms = join(formsOf(onTrue.results), onFalse.results);
  StringPool &strings = node.state.strings;
  bool addsStrings = onTrue.strings != strings || onFalse.strings != strings;
  auto build = [&](Draft &branch) {
    Tensors parts;
    flatten(b, forms, branch.keep(), parts);
    if (addsStrings)
      parts.push_back(strings.bytes(b));
    return parts;
  };
  Tensors results = b.ifElse(
      condition, [&] { return build(onTrue); }, [&] { return build(onFalse); });
  if (addsStrings)
    strings = StringPool(results.back());
  TensorsRef parts = results;
  return rebuild(forms, parts);
}

} // namespace onnxc::lowering
