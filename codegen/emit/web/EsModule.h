//===- EsModule.h - The JavaScript around a .wasm ---------------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_EMIT_WEB_ESMODULE_H
#define ONNXC_CODEGEN_EMIT_WEB_ESMODULE_H

#include "codegen/emit/Emit.h"
#include "codegen/emit/interface/Interface.h"

namespace onnxc::emit {

/// Writes the .mjs to `paths.code`, and its TypeScript types to `paths.types`.
mlir::LogicalResult writeEsModule(mlir::Location loc, const Interface &model,
                                  const Options &options, const Paths &paths);

} // namespace onnxc::emit

#endif // ONNXC_CODEGEN_EMIT_WEB_ESMODULE_H
