//===- Import.h - From a model file to the onnx dialect ---------*- C++ -*-===//

#ifndef ONNXC_COMPILER_ONNX_READ_IMPORT_H
#define ONNXC_COMPILER_ONNX_READ_IMPORT_H

#include "compiler/Options.h"
#include "mlir/IR/BuiltinOps.h"

namespace onnxc {

/// On the module: the version of each domain that the file imports, where the
/// default domain is `ai.onnx`.
inline constexpr llvm::StringLiteral kOpsetsAttr = "onnx.opsets";

struct Imported {
  mlir::OwningOpRef<mlir::ModuleOp> module;
  /// The files of external data.
  std::vector<std::string> dataFiles;
  /// False if nodes were reported. The module can then be lowered only to find
  /// its other problems.
  bool isValid = true;
};

/// The context must have the onnx and func dialects loaded.
mlir::FailureOr<Imported> importModel(llvm::StringRef path,
                                      const ImportOptions &options,
                                      mlir::MLIRContext *context);

} // namespace onnxc

#endif // ONNXC_COMPILER_ONNX_READ_IMPORT_H
