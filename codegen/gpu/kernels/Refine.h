//===- Refine.h - Last touches to a kernel's function -----------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_GPU_KERNELS_REFINE_H
#define ONNXC_CODEGEN_GPU_KERNELS_REFINE_H

#include "dialects/cuda/Cuda.h"

namespace onnxc::gpu {

/// Takes quicker ways through GELU, and through division by a constant.
/// Their error is lost in a result that is a half.
void relaxMath(mlir::func::FuncOp kernel);

/// Lets a kernel with an await_previous start early, with some of its loads of
/// constants before that wait.
void enableDependentLaunch(mlir::func::FuncOp function);

} // namespace onnxc::gpu

#endif // ONNXC_CODEGEN_GPU_KERNELS_REFINE_H
