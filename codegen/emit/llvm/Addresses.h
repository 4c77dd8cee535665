//===- Addresses.h - Prepares addresses for strength reduction --*- C++ -*-===//

#ifndef ONNXC_CODEGEN_EMIT_LLVM_ADDRESSES_H
#define ONNXC_CODEGEN_EMIT_LLVM_ADDRESSES_H

#include "llvm/IR/PassManager.h"

namespace onnxc::emit {

/// Sums the part of an address that an innermost loop does not change, before
/// the loop. In a loop over `k`,
///
///     input + 512*image*height + 512*row + 64*tile + 4*k + 128
///
/// becomes `input + start + 4*k + 128`. LLVM's loop strength reduction tries
/// every way to group the terms of every address, which would be a third of
/// the compile time. `start` is frozen, so to that pass it is a single term.
struct SumInvariantOffsets : llvm::PassInfoMixin<SumInvariantOffsets> {
  static constexpr llvm::StringLiteral kName = "sum-invariant-offsets";

  llvm::PreservedAnalyses run(llvm::Function &function,
                              llvm::FunctionAnalysisManager &analyses);
};

/// For a microcontroller. Strength reduction gives the loop over a tile's depth
/// up to five induction variables, and the sums then spill. This gives it one
/// pointer for the input and one for the weights. Their steps are frozen, so
/// that pass leaves them alone.
struct CarryPointers : llvm::PassInfoMixin<CarryPointers> {
  static constexpr llvm::StringLiteral kName = "carry-pointers";

  llvm::PreservedAnalyses run(llvm::Function &function,
                              llvm::FunctionAnalysisManager &analyses);
};

} // namespace onnxc::emit

#endif // ONNXC_CODEGEN_EMIT_LLVM_ADDRESSES_H
