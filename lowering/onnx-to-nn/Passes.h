//===- Passes.h - From the onnx dialect to nn -------------------*- C++ -*-===//

#ifndef ONNXC_LOWERING_ONNX_TO_NN_PASSES_H
#define ONNXC_LOWERING_ONNX_TO_NN_PASSES_H

#include "mlir/Pass/Pass.h"

namespace onnxc {

/// On an operator of halves that has products inside, such as Attention: what
/// it computes may be rounded to its type on the way into them.
inline constexpr llvm::StringLiteral kHalfFactorsAttr = "onnx.half_factors";
/// On a MatMul or Gemm of quantized weights: its input may be rounded to bytes.
inline constexpr llvm::StringLiteral kMayQuantizeAttr = "onnx.may_quantize";
/// On a Cast to f16 or bf16 that a pass added: it only says how a tensor is
/// stored, so a kernel may skip its rounding.
inline constexpr llvm::StringLiteral kStorageCastAttr = "onnx.storage_cast";
/// On the module while it is lowered: the pass's `vectorBytes`.
inline constexpr llvm::StringLiteral kVectorBytesAttr = "onnx.vector_bytes";

/// `lower-onnx-to-nn`: replaces @main by one of nn primitives, with all types
/// inferred. Reports every node that fails for a reason of its own.
///
/// `vectorBytes` is how many bytes the CPU compares at once, for routines that
/// can spend code and memory on speed. 0 asks for small, scalar ones. The
/// result is right on every target either way.
std::unique_ptr<mlir::Pass> createLowerOnnxToNNPass(unsigned vectorBytes = 0);

} // namespace onnxc

#endif // ONNXC_LOWERING_ONNX_TO_NN_PASSES_H
