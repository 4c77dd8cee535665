//===- KernelIR.h - What all output forms start from ------------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_EMIT_KERNELIR_H
#define ONNXC_CODEGEN_EMIT_KERNELIR_H

#include "codegen/target/Target.h"
#include "dialects/kernel/Kernel.h"

#include "mlir/IR/BuiltinOps.h"

namespace onnxc::emit {

/// Checks that the module holds only the listed ops and types.
mlir::LogicalResult verifyKernelIR(mlir::ModuleOp module);

/// Rewrites the functions that no instruction computes as arithmetic, or else
/// as calls to libm. f16 conversions are expanded too, unless the target has
/// instructions for them and `useHalfInstructions` allows those. Unless it
/// `hasLibm`, the module gets definitions of the functions that it calls.
void expandMath(mlir::ModuleOp module, bool useHalfInstructions,
                bool hasLibm = true);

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

} // namespace onnxc::emit

#endif // ONNXC_CODEGEN_EMIT_KERNELIR_H
