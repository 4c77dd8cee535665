//===- Host.h - The host dialect --------------------------------*- C++ -*-===//

#ifndef ONNXC_DIALECTS_HOST_HOST_H
#define ONNXC_DIALECTS_HOST_HOST_H

#include "dialects/kernel/Kernel.h"

#include "dialects/host/HostDialect.h.inc"
#define GET_OP_CLASSES
#include "dialects/host/HostOps.h.inc"

namespace onnxc::host {

/// On a function: it is host code and no kernel, and returns this C type.
inline constexpr llvm::StringLiteral kReturns = "host.returns";
/// On an argument of such a function: its C type and name.
inline constexpr llvm::StringLiteral kType = "host.type", kName = "host.name";

/// The kernel IR type that holds a C type; null for `void`.
mlir::Type typeOfC(mlir::MLIRContext *context, llvm::StringRef cType);

/// A field of one of the ABI's structs.
struct Field {
  llvm::StringLiteral name, cType;
  /// Its offset is `bytes` and so many pointers.
  int64_t bytes, pointers;
};
const Field &fieldNamed(llvm::StringRef name);

} // namespace onnxc::host

#endif // ONNXC_DIALECTS_HOST_HOST_H
