//===- Microcontroller.h - Small cores with flash and SRAM ------*- C++ -*-===//
//
// A Cortex-M or an RV32 without an operating system differs from other CPUs:
//
// - Its code and weights are read from flash, of which there is little. So
//   weights stay as narrow as they came, and code is unrolled sparingly.
// - Its tensors lie in SRAM, of which there is less. So none is copied for
//   speed, and a kernel may write over its input.
// - It has no cache to block for and one core, which takes about a cycle for an
//   instruction. So costs are counts of instructions.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_CODEGEN_TARGET_MICROCONTROLLER_H
#define ONNXC_CODEGEN_TARGET_MICROCONTROLLER_H

#include "codegen/target/Target.h"

namespace onnxc {

struct Microcontroller {
  /// None for any other kind of target.
  static std::optional<Microcontroller> of(const Target &target);
  static std::optional<Microcontroller> of(mlir::Operation *op) {
    return of(Target::of(op));
  }

  /// The general registers that arithmetic can use.
  int64_t registers;
  /// Whether f32 arithmetic has instructions.
  bool hasFpu;
  /// Whether a word can be loaded from any address, and stored there.
  bool allowsUnaligned;
};

/// Takes a microcontroller's DSP and Helium instructions away, as strict C
/// cannot name them.
void limitToPlainC(Target &target);

/// On a module: its kernels are to take little flash and scratch memory, at a
/// cost in speed.
inline constexpr llvm::StringLiteral kSmallKernelsAttr = "onnxc.small_kernels";
bool wantsSmallKernels(mlir::Operation *op);

} // namespace onnxc

#endif // ONNXC_CODEGEN_TARGET_MICROCONTROLLER_H
