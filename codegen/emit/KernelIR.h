//===- KernelIR.h - What all output forms start from ------------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_EMIT_KERNELIR_H
#define ONNXC_CODEGEN_EMIT_KERNELIR_H

#include "codegen/target/Target.h"
#include "dialects/kernel/Code.h"

#include "mlir/IR/BuiltinOps.h"

namespace onnxc::emit {

/// Checks that the module holds only the listed ops and types.
mlir::LogicalResult verifyKernelIR(mlir::ModuleOp module);

/// Rewrites the functions that no instruction computes as arithmetic, or else
/// as calls to libm. f16 conversions are expanded too, unless the target has
/// instructions for them and `useHalfInstructions` allows those.
void expandMath(mlir::ModuleOp module, bool useHalfInstructions);

/// The same for one GPU kernel, which has no libm to call.
void expandGpuMath(mlir::func::FuncOp kernel);

/// Describes a GPU's thread to the outputs: its `pointerBytes` are an index's.
inline Target deviceTarget() {
  return {.triple = "nvptx64-nvidia-cuda",
          .cpu = "",
          .features = "",
          .pointerBytes = 4,
          .vectorBytes = 16,
          .fallbacks = ""};
}

/// Functions of f32, lane by lane. docs/c-interface.md states their errors.
namespace approximate {
using kernel::Val;
Val exp(Val x);
Val expm1(Val x);
Val log(Val x);
Val log1p(Val x);
Val tanh(Val x);
Val erf(Val x);
/// These two hold for magnitudes up to kLargestAngle.
Val sin(Val x);
Val cos(Val x);
inline constexpr double kLargestAngle = 1e6;
} // namespace approximate

} // namespace onnxc::emit

#endif // ONNXC_CODEGEN_EMIT_KERNELIR_H
