//===- Refine.h - Last touches to a kernel's function -----------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_GPU_KERNELS_REFINE_H
#define ONNXC_CODEGEN_GPU_KERNELS_REFINE_H

#include "dialects/cuda/Cuda.h"

namespace onnxc::gpu {

/// Approximates the erf of GELU, and divides by constants by multiplying. The
/// errors vanish when the result is rounded to a half.
void relaxMath(mlir::func::FuncOp kernel);

/// Marks the sums of indices whose terms may not fit 32 bits, though they do.
void markWrappingSums(mlir::func::FuncOp kernel);

/// Makes a kernel that has an await_previous a programmatic dependent launch,
/// and moves some of its loads of constants in front of that wait.
void enableDependentLaunch(mlir::func::FuncOp function);

} // namespace onnxc::gpu

#endif // ONNXC_CODEGEN_GPU_KERNELS_REFINE_H
