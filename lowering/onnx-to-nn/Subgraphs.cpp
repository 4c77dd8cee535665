//===- Subgraphs.cpp - What branches and loops share ----------------------===//

#include "lowering/onnx-to-nn/Subgraphs.h"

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

bool Draft::attempt(function_ref<Values()> build) {
  mlir::OpBuilder::InsertionGuard guard(node.builder);
  llvm::scope_exit restore([this, before = node.state.strings] {
    strings = std::exchange(node.state.strings, before);
  });
  node.builder.setInsertionPointToEnd(&block);
  try {
    results = build();
  } catch (const NodeError &failure) {
    if (!llvm::is_contained(
            {Problem::ShapeMismatch, Problem::BadValue, Problem::BadAttribute},
            failure.error.problem))
      throw;
    error = failure;
  }
  return !error;
}

Values Draft::keep() {
  node.builder.getInsertionBlock()->getOperations().splice(
      node.builder.getInsertionPoint(), block.getOperations());
  node.state.strings = strings;
  return results;
}

} // namespace onnxc::lowering
