//===- SavedIR.h - The IR as a file to resume from --------------*- C++ -*-===//

#ifndef ONNXC_COMPILER_SAVEDIR_H
#define ONNXC_COMPILER_SAVEDIR_H

#include "compiler/Options.h"
#include "mlir/IR/BuiltinOps.h"

namespace onnxc {

struct SavedIR {
  mlir::OwningOpRef<mlir::ModuleOp> module;
  Phase phase;
};

/// Whether the path ends in .mlir or .mlirbc.
bool isIRFile(llvm::StringRef path);

/// Writes text or bytecode, as `path` asks, with the format's version and the
/// last phase that ran.
mlir::LogicalResult saveIR(mlir::ModuleOp module, Phase phase,
                           llvm::StringRef path, llvm::raw_ostream &os);

mlir::FailureOr<SavedIR> loadIR(llvm::StringRef path,
                                mlir::MLIRContext *context);

} // namespace onnxc

#endif // ONNXC_COMPILER_SAVEDIR_H
