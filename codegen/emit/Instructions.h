//===- Instructions.h - The cuda dialect's ops as PTX -----------*- C++ -*-===//
//
// Each text is inline assembly both in LLVM IR and in CUDA source.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_CODEGEN_EMIT_INSTRUCTIONS_H
#define ONNXC_CODEGEN_EMIT_INSTRUCTIONS_H

#include "codegen/target/Gpu.h"
#include "dialects/cuda/Cuda.h"

namespace onnxc::emit {

struct Instruction {
  /// What limits a compiler in moving or dropping it.
  enum Effect { Pure, WholeWarp, Memory };

  /// CUDA source wraps it in a function `ptx_<name>`.
  std::string name;
  /// `%0`, `%1`... are a register for each lane of the result and then of the
  /// inputs, and last the immediate.
  std::string text;
  Effect effect = Memory;
  /// The first PTX that has it, such as 78 for 7.8.
  int version = 60;
  std::optional<int64_t> immediate = std::nullopt;
  /// The op's last operand is no input, but what the result's registers hold
  /// beforehand.
  bool updatesLast = false;

  mlir::ValueRange inputsOf(mlir::Operation *op) const {
    return op->getOperands().drop_back(updatesLast);
  }
};

/// None for the ops that are built into LLVM and CUDA, such as `cuda.thread`.
std::optional<Instruction> instructionFor(mlir::Operation *op, const Gpu &gpu);

/// The attributes of a kernel's function, with their defaults.
struct Launch {
  explicit Launch(mlir::Operation *kernel);

  int64_t threads, sharedBytes;
  /// At least 1, without which the assembler would spill registers to fit more.
  int64_t residentBlocks;
  bool isDependentLaunch;
};

/// Whether a loop must not be unrolled: where registers are limited, the
/// assembler would overlap the steps of a pipeline until they spill.
bool staysRolled(mlir::scf::ForOp loop);

/// The constraint letter for a register that holds one `element`.
char constraintFor(mlir::Type element);

/// The lanes of a vector, and 1 for a scalar.
int64_t registerCount(mlir::Type type);

} // namespace onnxc::emit

#endif // ONNXC_CODEGEN_EMIT_INSTRUCTIONS_H
