//===- Compile.h - From kernel IR to an object ------------------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_EMIT_LLVM_COMPILE_H
#define ONNXC_CODEGEN_EMIT_LLVM_COMPILE_H

#include "codegen/emit/interface/Header.h"
#include "codegen/emit/interface/Weights.h"

namespace onnxc::emit {

/// Writes a .o, .ll or .s, and drains `weights` into it unless they are
/// external. Measures the footprint of a bare-metal object.
mlir::LogicalResult compile(mlir::ModuleOp module, Weights &weights,
                            const Options &options, llvm::StringRef path,
                            Footprint &footprint);

} // namespace onnxc::emit

#endif // ONNXC_CODEGEN_EMIT_LLVM_COMPILE_H
