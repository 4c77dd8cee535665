//===- Target.h - What code generation knows of the machine -----*- C++ -*-===//

#ifndef ONNXC_CODEGEN_TARGET_TARGET_H
#define ONNXC_CODEGEN_TARGET_TARGET_H

#include "mlir/IR/BuiltinOps.h"

#include <memory>
#include <string>

namespace llvm {
class Target;
} // namespace llvm
namespace mlir {
class Pass;
} // namespace mlir

namespace onnxc {

/// A machine as the user names it, in LLVM's words.
struct TargetOptions {
  /// Empty means this machine's.
  std::string triple;
  /// `native` is this machine. So is empty, unless a triple is given: then it
  /// is the usual baseline for that triple. x86 takes a list of levels.
  std::string cpu;
  /// Such as `+avx2,-fma`.
  std::string features;
  /// For tests: tiles as for this CPU, with the instructions of `cpu`.
  std::string tileFor;
};

/// A plain description. It follows from the names alone, never from the machine
/// that compiles, so that output is reproducible.
struct Target {
  std::string triple = "x86_64-unknown-linux-gnu";
  std::string cpu = "x86-64-v3";
  std::string features;
  int64_t pointerBytes = 8;
  /// 4 where there is no vector unit: one f32 a register.
  int64_t vectorBytes = 32;
  int64_t vectorRegisters = 16;
  bool hasFma = true;
  /// How many products of integers one instruction sums in a 32-bit lane: 4 of
  /// bytes, 2 of 16-bit numbers, or 1.
  int64_t integersPerDot = 2;
  /// The same for bf16.
  int64_t halvesPerDot = 1;
  /// Data caches, for one core.
  int64_t l1Bytes = 32 << 10;
  int64_t l2Bytes = 512 << 10;
  /// Lesser CPUs that the code must serve too, best first, between commas.
  std::string fallbacks;

  /// Reports unknown names at `loc`.
  static mlir::FailureOr<Target> get(mlir::Location loc,
                                     const TargetOptions &options);
  /// The target attached to `op` or its nearest parent, or else the default.
  static Target of(mlir::Operation *op);
  void attachTo(mlir::Operation *op) const;
  /// Whether `op` has a target of its own.
  static bool isAttachedTo(mlir::Operation *op);

  /// This target, and one for each of its fallbacks.
  llvm::SmallVector<Target, 1> levels() const;

  /// Whether the CPU has LLVM's feature `name`, such as `f16c`.
  bool has(llvm::StringRef name) const;
  bool isX86() const;
  /// Whether there is no operating system, and so no `malloc`.
  bool isBareMetal() const;
  /// LLVM's back end for the triple, initialized.
  const llvm::Target &backEnd() const;
};

/// The CPUs that a module's code serves, best first. Unless they have been set,
/// they are its target's levels.
llvm::SmallVector<Target, 1> levelsOf(mlir::ModuleOp module);
void setLevels(mlir::ModuleOp module, llvm::ArrayRef<Target> levels);

/// `--set-target="cpu=x86-64-v4"` attaches a target to the module.
std::unique_ptr<mlir::Pass> createSetTargetPass();

} // namespace onnxc

#endif // ONNXC_CODEGEN_TARGET_TARGET_H
