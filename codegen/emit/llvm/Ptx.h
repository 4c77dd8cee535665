//===- Ptx.h - GPU kernels as PTX -------------------------------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_EMIT_LLVM_PTX_H
#define ONNXC_CODEGEN_EMIT_LLVM_PTX_H

#include "mlir/IR/BuiltinOps.h"

#include <string>

namespace onnxc::emit {

/// The module's GPU kernels, each an entry under its function's name with a
/// .u64 parameter per pointer and a .u32 per index. Expands their math.
mlir::FailureOr<std::string> compileToPtx(mlir::ModuleOp module);

} // namespace onnxc::emit

#endif // ONNXC_CODEGEN_EMIT_LLVM_PTX_H
