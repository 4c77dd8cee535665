//===- WasmVectors.h - Picks some of WebAssembly's instructions -*- C++ -*-===//

#ifndef ONNXC_CODEGEN_EMIT_LLVM_WASMVECTORS_H
#define ONNXC_CODEGEN_EMIT_LLVM_WASMVECTORS_H

#include "llvm/IR/Function.h"

namespace onnxc::emit {

/// With relaxed SIMD, LLVM relaxes too much and too little:
///
/// - It makes `relaxed_min` of `x < 6 ? x : 6`, and each engine then treats a
///   NaN as it likes. This gives such a select an instruction that is exact.
/// - It fuses a multiply-add only if the vector is one register. This cuts the
///   others into registers.
void pickWasmInstructions(llvm::Function &function);

} // namespace onnxc::emit

#endif // ONNXC_CODEGEN_EMIT_LLVM_WASMVECTORS_H
