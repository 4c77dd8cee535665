//===- Shim.h - The shim, as onnxc carries it for a GPU's sake --*- C++ -*-===//

#ifndef ONNXC_CODEGEN_EMIT_INTERFACE_SHIM_H
#define ONNXC_CODEGEN_EMIT_INTERFACE_SHIM_H

#include "llvm/Support/raw_ostream.h"

namespace onnxc::emit {

/// libonnxc-shim.a, for the machine that onnxc runs on.
llvm::StringRef shimArchive();

/// Prints what a GPU's host code calls, after the model's header: either the
/// declarations alone, or private definitions too.
void printCudaShim(llvm::raw_ostream &os, bool withDefinitions);

} // namespace onnxc::emit

#endif // ONNXC_CODEGEN_EMIT_INTERFACE_SHIM_H
