//===- ListOperators.cpp - The table in docs/operators.md -----------------===//

#include "compiler/inspect/ListOperators.h"

#include "dialects/onnx/Schemas.h"
#include "lowering/onnx-to-nn/core/Operators.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/StringExtras.h"

#include <map>
#include <set>

namespace onnxc::lowering {
namespace {

std::string versionsOf(StringRef name) {
  SmallVector<std::string> versions;
  for (int version : onnxir::factsOf(name).versions)
    versions.push_back(std::to_string(version));
  return llvm::join(versions, ", ");
}

StringRef supportOf(StringRef name) {
  if (OperatorTable::get().find(name))
    return "yes";
  onnxir::OperatorFacts facts = onnxir::factsOf(name);
  if (facts.hasFunctionBody)
    return "yes, by its function body";
  return facts.isDeprecated ? "yes, as its successor" : "**no**";
}

/// The standard's operators and those in the table, by domain.
std::map<std::string, std::set<std::string>> allOperators() {
  std::map<std::string, std::set<std::string>> domains;
  auto add = [&](StringRef name) {
    size_t dot = name.rfind('.');
    domains[name.take_front(dot + 1).str()].insert(name.substr(dot + 1).str());
  };
  llvm::for_each(OperatorTable::get().names(), add);
  llvm::for_each(onnxir::standardOperators(), add);
  return domains;
}

struct ListOperators
    : mlir::PassWrapper<ListOperators, mlir::OperationPass<mlir::ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ListOperators)

  StringRef getArgument() const override { return "list-operators"; }
  StringRef getDescription() const override {
    return "Print the supported operators as Markdown";
  }

  void runOnOperation() override {
    llvm::raw_ostream &os = llvm::outs();
    os << "## All operators\n";
    for (const auto &[prefix, names] : allOperators()) {
      os << "\n### "
         << (prefix.empty() ? "ai.onnx" : StringRef(prefix).drop_back())
         << "\n\n| Operator | Versions | Supported |\n|---|---|---|\n";
      for (const std::string &name : names) {
        std::string versions = versionsOf(prefix + name);
        os << "| " << name << " | "
           << (versions.empty() ? "not standard" : versions) << " | "
           << supportOf(prefix + name) << " |\n";
      }
    }
  }
};

} // namespace
} // namespace onnxc::lowering

std::unique_ptr<mlir::Pass> onnxc::createListOperatorsPass() {
  return std::make_unique<lowering::ListOperators>();
}
