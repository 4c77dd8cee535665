//===- WordDot.h - Dot products of 32-bit words -----------------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_CPU_MICROKERNELS_WORDDOT_H
#define ONNXC_CODEGEN_CPU_MICROKERNELS_WORDDOT_H

#include "codegen/cpu/microkernels/Microkernel.h"

namespace onnxc::cpu {

/// Adds to `sums` the products of the elements in two words; see kernel.dot.
struct Dot {
  Val operator()(Val a, Val b, Val sums) const;

  mlir::Type left, right;
  bool bounded = false;
};

/// A microkernel that multiplies by `dot`, for operands that have been staged.
std::shared_ptr<Microkernel> wordDot(const Dot &dot, int64_t lanes);

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_MICROKERNELS_WORDDOT_H
