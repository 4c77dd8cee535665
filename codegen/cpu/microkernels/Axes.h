//===- Axes.h - Walks through strided memory --------------------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_CPU_MICROKERNELS_AXES_H
#define ONNXC_CODEGEN_CPU_MICROKERNELS_AXES_H

#include "support/symbolic/Shape.h"

namespace onnxc::cpu {

using symbolic::Extent;

/// An axis to step along in memory.
struct Axis {
  Extent size, stride;
};
using Axes = llvm::SmallVector<Axis, 4>;

/// The same walk over as few axes as its strides allow.
Axes mergeAxes(llvm::ArrayRef<Axis> axes);
Extent sizeOf(llvm::ArrayRef<Axis> axes);
/// The offset of step `position` of that walk.
Extent offsetAlong(llvm::ArrayRef<Axis> axes, const Extent &position);

/// The same walk, `length` elements at a time. That divides the last of the
/// merged axes.
Axes inStepsOf(llvm::ArrayRef<Axis> axes, int64_t length);

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_MICROKERNELS_AXES_H
