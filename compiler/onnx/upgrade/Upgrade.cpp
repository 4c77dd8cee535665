//===- Upgrade.cpp - Older forms of operators, in newest terms ------------===//

#include "compiler/onnx/upgrade/Upgrade.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace onnxc::onnxir {

int64_t OldNode::takeInt(StringRef name, int64_t fallback) {
  auto value = take<IntegerAttr>(name);
  return value ? value.getInt() : fallback;
}

float OldNode::takeFloat(StringRef name, float fallback) {
  auto value = take<FloatAttr>(name);
  return value ? value.getValue().convertToFloat() : fallback;
}

StringRef OldNode::takeString(StringRef name, StringRef fallback) {
  auto value = take<StringAttr>(name);
  return value ? value.strref() : fallback;
}

void OldNode::set(StringRef name, int64_t value) {
  node.attributes.set(name, b.getI64IntegerAttr(value));
}

void OldNode::set(StringRef name, StringRef value) {
  node.attributes.set(name, b.getStringAttr(value));
}

void OldNode::moveToInput(StringRef name, unsigned index) {
  if (auto values = take<DenseI64ArrayAttr>(name))
    node.setInput(index, b.integers(values));
}

static llvm::StringMap<Upgrade> collectUpgrades() {
  llvm::StringMap<Upgrade> byName;
  for (ArrayRef<Upgrade> family :
       {constantUpgrades(), elementwiseUpgrades(), layerUpgrades(),
        movementUpgrades(), resamplingUpgrades(), scanUpgrades()})
    for (const Upgrade &upgrade : family)
      for (StringRef name : llvm::split(upgrade.names, ' '))
        byName.try_emplace(name, upgrade);
  return byName;
}

FailureOr<Values> buildUpgraded(Node &node, int version, Builder &b) {
  static const llvm::StringMap<Upgrade> upgrades = collectUpgrades();
  auto found = upgrades.find(node.name);
  if (found == upgrades.end() || version >= found->second.below)
    return b.build(node);
  OldNode old{node, version, b};
  return found->second.apply(old);
}

} // namespace onnxc::onnxir
