//===- MachineCode.h - The output forms that LLVM makes ---------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_EMIT_LLVM_MACHINECODE_H
#define ONNXC_CODEGEN_EMIT_LLVM_MACHINECODE_H

#include "codegen/emit/interface/Header.h"
#include "codegen/emit/interface/Weights.h"
#include "codegen/target/Target.h"

namespace onnxc::emit {

/// Writes a .o, .ll or .s, and drains `weights` into it unless they are
/// external. Measures the footprint of a bare-metal object.
mlir::LogicalResult compile(mlir::ModuleOp module, Weights &weights,
                            const Options &options, llvm::StringRef path,
                            Footprint &footprint);

/// Each of these turns the file `object` into the file `path`.
mlir::LogicalResult archive(mlir::Location loc, const Options &options,
                            llvm::StringRef object, llvm::StringRef path);
mlir::LogicalResult linkShared(mlir::Location loc, const Target &target,
                               llvm::StringRef object, llvm::StringRef path,
                               bool needsShim);

} // namespace onnxc::emit

#endif // ONNXC_CODEGEN_EMIT_LLVM_MACHINECODE_H
