//===- Machine.h - Where a host program's kernels run -----------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_EMIT_HOST_MACHINE_H
#define ONNXC_CODEGEN_EMIT_HOST_MACHINE_H

#include "codegen/emit/host/HostCode.h"
#include "dialects/schedule/Schedule.h"

namespace onnxc::emit {

/// The ops of the schedule that differ between a CPU and a GPU. Each is written
/// where the HostCode stands.
class Machine {
public:
  virtual ~Machine() = default;

  /// Called first, in the function that the body of `main` is about to join.
  virtual void prepare(mlir::func::FuncOp main) = 0;

  virtual Val workers() = 0;
  /// The address of the run's seeds, where kernels can read them.
  virtual Val seeds() = 0;
  virtual Val status() = 0;
  /// The aligned memory of a numbered block of at least `bytes`, or null.
  virtual Val block(int64_t number, Val bytes, bool keep) = 0;
  /// `arguments` are the buffers, and then the symbols as indices.
  virtual void launch(schedule::LaunchOp op, mlir::func::FuncOp kernel,
                      llvm::SmallVector<Arg> arguments,
                      llvm::function_ref<Val(const Extent &)> evaluate) = 0;
  virtual void copy(schedule::CopyOp op, Val bytes) = 0;
  /// Returns once all that has been launched is done.
  virtual void wait() = 0;
};

} // namespace onnxc::emit

#endif // ONNXC_CODEGEN_EMIT_HOST_MACHINE_H
