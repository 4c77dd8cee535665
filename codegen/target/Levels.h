//===- Levels.h - The CPUs that one build chooses among ---------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_TARGET_LEVELS_H
#define ONNXC_CODEGEN_TARGET_LEVELS_H

#include "codegen/target/Target.h"

#include "llvm/TargetParser/Triple.h"

namespace onnxc {

/// Whether code for `triple` can find out what its CPU has. x86 asks the CPU
/// itself, and AArch64 the system.
bool canChooseLevel(const llvm::Triple &triple);

/// The `--cpu` that serves all CPUs of `triple` well, or "" if there is no list
/// for it.
llvm::StringRef defaultLevels(const llvm::Triple &triple);

/// The best of the CPUs that `options` list, with the others as its fallbacks.
/// A list names CPUs, or else one CPU and what later ones add to it:
///
///     --cpu                      cpu         features         fallbacks
///     x86-64-v2,x86-64-v3        x86-64-v3                    x86-64-v2
///     generic,+dotprod,+i8mm     generic     +dotprod,+i8mm   -i8mm,-dotprod
///
/// A fallback `-feature` is the level before it, without that feature.
mlir::FailureOr<Target> getLevels(mlir::Location loc,
                                  const TargetOptions &options);

} // namespace onnxc

#endif // ONNXC_CODEGEN_TARGET_LEVELS_H
