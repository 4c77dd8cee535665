//===- Refine.h - Last touches to a kernel's function -----------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_GPU_REFINE_H
#define ONNXC_CODEGEN_GPU_REFINE_H

#include "dialects/cuda/Cuda.h"

namespace onnxc::gpu {

/// Multiplies by a reciprocal in place of dividing by a constant or by a sum of
/// exponentials. The error of a few f32 ulps is lost in a result that is a
/// half.
void relaxMath(mlir::func::FuncOp kernel);

/// Moves some loads of constants before `wait`, to overlap the previous kernel.
void loadConstantsEarly(cuda::AwaitPreviousOp wait);

} // namespace onnxc::gpu

#endif // ONNXC_CODEGEN_GPU_REFINE_H
