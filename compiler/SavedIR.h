//===- SavedIR.h - The IR as a file to resume from --------------*- C++ -*-===//

#ifndef ONNXC_COMPILER_SAVEDIR_H
#define ONNXC_COMPILER_SAVEDIR_H

#include "compiler/Options.h"
#include "mlir/IR/BuiltinOps.h"

namespace onnxc {

struct SavedIR {
  mlir::OwningOpRef<mlir::ModuleOp> module;
  Phase phase;
  /// For `restoreOptions`.
  mlir::DictionaryAttr options;
};

/// The version of onnxc, such as `1.2.3`.
llvm::StringRef release();

/// Whether the path ends in .mlir or .mlirbc.
bool isIRFile(llvm::StringRef path);

/// Writes text or bytecode, as the output's name asks, with the versions of the
/// format and of onnxc, the last phase that ran, and the options.
mlir::LogicalResult saveIR(mlir::ModuleOp module, Phase phase,
                           const Options &options, llvm::raw_ostream &os);

mlir::FailureOr<SavedIR> loadIR(llvm::StringRef path,
                                mlir::MLIRContext *context);

} // namespace onnxc

#endif // ONNXC_COMPILER_SAVEDIR_H
