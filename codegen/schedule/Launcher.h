//===- Launcher.h - Launches the variant whose condition holds --*- C++ -*-===//

#ifndef ONNXC_CODEGEN_SCHEDULE_LAUNCHER_H
#define ONNXC_CODEGEN_SCHEDULE_LAUNCHER_H

#include "dialects/kernel/Code.h"
#include "dialects/schedule/Schedule.h"

namespace onnxc::schedule {

/// Writes the host code for one dispatch, once its tensors have buffers.
struct Launcher {
  /// Branches on the conditions.
  void launchOnCpu(llvm::ArrayRef<CallAttr> calls) const;
  /// A CUDA graph has no branches, so every call is launched, and those of all
  /// variants but one have no items. Neighbours with the same condition are the
  /// two launches of one variant.
  void launchOnGpu(llvm::ArrayRef<CallAttr> calls) const;
  LaunchOp launch(CallAttr call, nn::ShapeRef symbols,
                  const nn::Extent &items) const;

  kernel::Code &code;
  DispatchOp dispatch;
  /// Those of the inputs and the results.
  llvm::ArrayRef<mlir::Value> buffers;
  /// Large enough for any of the calls; null if none has scratch memory.
  mlir::Value scratch;
};

} // namespace onnxc::schedule

#endif // ONNXC_CODEGEN_SCHEDULE_LAUNCHER_H
