//===- Dots.h - Instructions for kernel.dot, and its expansion --*- C++ -*-===//

#ifndef ONNXC_CODEGEN_EMIT_MATH_DOTS_H
#define ONNXC_CODEGEN_EMIT_MATH_DOTS_H

#include "codegen/target/Target.h"
#include "dialects/kernel/Code.h"

namespace onnxc::emit {

enum class DotInstruction {
  None,
  /// vpdpbusd
  X86Bytes,
  /// pmaddubsw, which would saturate if the op were not bounded.
  X86BoundedBytes,
  /// The same, with its results left in 16 bits.
  X86PairwiseBytes,
  /// pmaddwd
  X86Pairs,
  /// vdpbf16ps
  X86Halves,
  /// sdot
  ArmBytes,
  /// i32x4.dot_i16x8_s
  WasmPairs,
};

DotInstruction instructionFor(kernel::DotOp op, const Target &target);

/// Rewrites the dots and intrinsics that have no instruction as plain
/// arithmetic. C source names only x86's dots and Cortex-M's intrinsics.
void expandDots(mlir::func::FuncOp function, bool isSource);

} // namespace onnxc::emit

#endif // ONNXC_CODEGEN_EMIT_MATH_DOTS_H
