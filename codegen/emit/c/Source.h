//===- Source.h - The model as C source -------------------------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_EMIT_C_SOURCE_H
#define ONNXC_CODEGEN_EMIT_C_SOURCE_H

#include "codegen/emit/interface/Header.h"
#include "codegen/emit/interface/Weights.h"

namespace onnxc::emit {

/// Leaves each target of the module only the features that its C will ask of a
/// compiler, so that the CPU check asks for no more.
void limitTargetsToC(mlir::ModuleOp module, bool portable);

/// Prints the GPU kernels, whose math has been expanded, as CUDA source that
/// needs nothing else.
void printGpuKernels(llvm::raw_ostream &os, mlir::ModuleOp module);

/// Prints a lowered module as one self-contained file, and drains `weights`
/// into it unless they are external.
void printSource(llvm::raw_ostream &os, mlir::ModuleOp module,
                 const Interface &model, Weights &weights,
                 const Options &options, const Footprint &footprint);

} // namespace onnxc::emit

#endif // ONNXC_CODEGEN_EMIT_C_SOURCE_H
