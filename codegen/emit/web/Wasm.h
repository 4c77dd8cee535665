//===- Wasm.h - A WebAssembly module that imports nothing -------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_EMIT_WEB_WASM_H
#define ONNXC_CODEGEN_EMIT_WEB_WASM_H

#include "codegen/emit/host/Lowering.h"

namespace onnxc::emit {

/// Compiles the module, and links it with runtime-support/web/libc.c. For an ES
/// module, the file also has the same code with relaxed SIMD.
mlir::LogicalResult writeWasm(mlir::ModuleOp module, LoweredModel &lowered,
                              const Options &options, llvm::StringRef path);

} // namespace onnxc::emit

#endif // ONNXC_CODEGEN_EMIT_WEB_WASM_H
