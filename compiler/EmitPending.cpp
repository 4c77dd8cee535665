//===- EmitPending.cpp - Lets onnxc link until codegen/emit is there ------===//

#if !__has_include("codegen/emit/Files.h")
#include "codegen/emit/Emit.h"

namespace onnxc::emit {
std::optional<Form> formOf(llvm::StringRef) { return Form::Object; }
std::string modelName(llvm::StringRef text) { return text.str(); }
bool needsExternalWeights(mlir::ModuleOp) { return false; }
mlir::LogicalResult emitModel(mlir::ModuleOp module, const Options &,
                              const Paths &) {
  return module.emitError("this build has no code emitter");
}
} // namespace onnxc::emit
#endif
