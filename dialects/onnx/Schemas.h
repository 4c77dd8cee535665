//===- Schemas.h - The standard's definitions of operators ------*- C++ -*-===//

#ifndef ONNXC_DIALECTS_ONNX_SCHEMAS_H
#define ONNXC_DIALECTS_ONNX_SCHEMAS_H

#include "dialects/onnx/Builder.h"

namespace onnx {
class OpSchema;
} // namespace onnx

namespace onnxc::onnxir {

/// On an op whose regions are neither If's nor one `body`: their names.
inline constexpr llvm::StringLiteral regionNamesAttr = "onnx.regions";

/// Every version of an operator, oldest first; none if it is not standard.
/// `name` is as `operatorName` gives it.
llvm::ArrayRef<const onnx::OpSchema *> schemaHistory(llvm::StringRef name);

/// What the standard says of an operator, for those who need no schema.
struct OperatorFacts {
  llvm::SmallVector<int> versions;
  bool hasFunctionBody = false, isDeprecated = false;
};
OperatorFacts factsOf(llvm::StringRef name);
std::vector<std::string> standardOperators();

/// Whether each output has a meaning of its own, so that unnamed ones at the
/// end are the same as none. The number of Split's outputs, say, counts.
bool hasFixedOutputs(llvm::StringRef name);

/// Whether the newest version of a standard operator has this attribute.
bool hasAttribute(llvm::StringRef name, llvm::StringRef attribute);

/// The newest opset of a domain, or 0 if the standard lacks the domain.
int newestOpset(llvm::StringRef domain);

/// Adds the newest version's defaults for the attributes that are missing.
void fillDefaults(llvm::StringRef name, mlir::NamedAttrList &attributes,
                  mlir::MLIRContext *context);

/// Checks a node, written at `opset`, against its schema, and returns the
/// version of the operator that it follows: 0 if it is not standard.
/// `graphs` names the attributes that became regions.
mlir::FailureOr<int> checkNode(Node &node,
                               llvm::ArrayRef<llvm::StringRef> graphs,
                               int opset, mlir::Location loc);

} // namespace onnxc::onnxir

#endif // ONNXC_DIALECTS_ONNX_SCHEMAS_H
