//===- Halves.h - Conversions of f16 in plain arithmetic --------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_EMIT_MATH_HALVES_H
#define ONNXC_CODEGEN_EMIT_MATH_HALVES_H

#include "dialects/kernel/Code.h"

namespace onnxc::emit {

/// From f16 to f32 and back. Without instructions for these, LLVM would call
/// helpers that libc and libm lack.
kernel::Val widenHalf(kernel::Val half);
kernel::Val narrowToHalf(kernel::Val x);
/// Rounds f64 to the odd f32 neighbour, so that a second rounding is right.
kernel::Val roundToOdd(kernel::Val x);

} // namespace onnxc::emit

#endif // ONNXC_CODEGEN_EMIT_MATH_HALVES_H
