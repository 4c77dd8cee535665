//===- Upgrade.h - Older forms of operators, in newest terms ----*- C++ -*-===//

#ifndef ONNXC_COMPILER_ONNX_UPGRADE_UPGRADE_H
#define ONNXC_COMPILER_ONNX_UPGRADE_UPGRADE_H

#include "dialects/onnx/Builder.h"

namespace onnxc::onnxir {

/// Builds a node, checked against `version` of its operator, from ops in their
/// newest form.
mlir::FailureOr<Values> buildUpgraded(Node &node, int version, Builder &b);

/// Whether the node is one of the experimental operators of early releases,
/// which have no schema now.
bool isExperimental(const Node &node, int opset);
mlir::FailureOr<Values> buildExperimental(Node &node, Builder &b);

/// A node on its way to the newest form. Its attributes are as written, so an
/// upgrade supplies the defaults that have changed since.
struct OldNode {
  Node &node;
  int version;
  Builder &b;

  /// Removes an attribute, and returns it if it was there with that type.
  template <typename T>
  T take(llvm::StringRef name) {
    return llvm::dyn_cast_if_present<T>(node.attributes.erase(name));
  }
  int64_t takeInt(llvm::StringRef name, int64_t fallback);
  float takeFloat(llvm::StringRef name, float fallback);
  llvm::StringRef takeString(llvm::StringRef name, llvm::StringRef fallback);

  void set(llvm::StringRef name, int64_t value);
  void set(llvm::StringRef name, llvm::StringRef value);
  /// Turns a list of integers into the constant input at `index`.
  void moveToInput(llvm::StringRef name, unsigned index);
  mlir::Value x() const { return node.input(0); }

  Values build() { return b.build(node); }
};

/// Applies to the versions of the operators `names` that are `below` this one.
struct Upgrade {
  llvm::StringLiteral names; ///< Separated by spaces.
  int below;
  mlir::FailureOr<Values> (*apply)(OldNode &);
};

inline constexpr int allVersions = INT_MAX;

llvm::ArrayRef<Upgrade> constantUpgrades();
llvm::ArrayRef<Upgrade> elementwiseUpgrades();
llvm::ArrayRef<Upgrade> layerUpgrades();
llvm::ArrayRef<Upgrade> movementUpgrades();
llvm::ArrayRef<Upgrade> resamplingUpgrades();
llvm::ArrayRef<Upgrade> scanUpgrades();

} // namespace onnxc::onnxir

#endif // ONNXC_COMPILER_ONNX_UPGRADE_UPGRADE_H
