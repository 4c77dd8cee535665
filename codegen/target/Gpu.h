//===- Gpu.h - What code generation knows of a GPU --------------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_TARGET_GPU_H
#define ONNXC_CODEGEN_TARGET_GPU_H

#include "mlir/IR/BuiltinOps.h"

#include <optional>
#include <string>

namespace onnxc {

/// It follows from the name alone, and describes a typical card of that kind.
/// The Target beside it is the host's.
struct Gpu {
  /// NVIDIA's, such as `sm_80`.
  llvm::StringLiteral name;
  int64_t capability;
  int64_t multiprocessors;
  /// The most shared memory of one block.
  int64_t sharedBytes;
  /// A multiprocessor's f16 multiply-adds a cycle, in tensor cores.
  int64_t tensorRate;
  /// The bytes a cycle that reach a multiprocessor from the second-level cache.
  int64_t loadRate;

  /// Reports an unknown name at `loc`.
  static mlir::FailureOr<Gpu> get(mlir::Location loc, llvm::StringRef name);
  /// The kind whose code runs best on a card of that capability, if any runs.
  static std::optional<Gpu> bestFor(int64_t capability);
  /// The GPU attached to `op` or a parent; none means that it runs on the CPU.
  static std::optional<Gpu> of(mlir::Operation *op);
  void attachTo(mlir::Operation *op) const;

  /// A warp reads fewest cache lines from a buffer that is aligned to one.
  static constexpr int64_t kLineBytes = 128;

  bool hasTensorCores() const { return capability >= 75; }
  /// With these come bf16 and tf32.
  bool hasAsyncCopies() const { return capability >= 80; }
  /// Programmatic dependent launch: a kernel starts before the previous ends.
  bool hasDependentLaunch() const { return capability >= 90; }
  /// Code that uses wgmma runs on no later GPU, so it has to be asked for.
  bool hasGroupMma() const { return name == "sm_90a"; }
};

} // namespace onnxc

#endif // ONNXC_CODEGEN_TARGET_GPU_H
