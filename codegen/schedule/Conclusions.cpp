//===- Conclusions.cpp - What code assumes of its weights -----------------===//

#include "codegen/schedule/Conclusions.h"

#include "support/Diagnostics.h"

#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;

namespace onnxc::schedule {

/// One node may have several products, which their weights' types tell apart.
static std::string keyOf(Operation *op, StringRef topic) {
  std::string text = topic.str();
  llvm::raw_string_ostream os(text);
  for (NodeName node : nodesOf(op->getLoc()))
    os << " " << node.name;
  os << op->getOperand(1).getType();
  return "_" + llvm::utohexstr(llvm::xxh3_64bits(text));
}

int64_t conclude(Operation *op, StringRef topic, int64_t preferred) {
  auto module = op->getParentOfType<ModuleOp>();
  auto noted = module->getAttrOfType<DictionaryAttr>(kConclusionsAttr);
  if (!noted)
    return preferred;
  std::string key = keyOf(op, topic);
  if (auto earlier = noted.getAs<IntegerAttr>(key))
    return earlier.getInt();
  Builder builder(op->getContext());
  NamedAttrList all(noted);
  all.set(key, builder.getI64IntegerAttr(preferred));
  module->setAttr(kConclusionsAttr, builder.getDictionaryAttr(all));
  return preferred;
}

bool mayRelyOn(Operation *op, StringRef property, bool holds) {
  bool isReliedOn = conclude(op, property, holds) != 0;
  auto module = op->getParentOfType<ModuleOp>();
  if (MLIRContext *context = op->getContext();
      isReliedOn && !holds && !module->hasAttr(kBrokenAttr))
    module->setAttr(kBrokenAttr,
                    FusedLoc::get(context, {op->getLoc()},
                                  StringAttr::get(context, property)));
  return isReliedOn && holds;
}

} // namespace onnxc::schedule
