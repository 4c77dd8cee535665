//===- Partitions.h - Parts that compile in parallel ------------*- C++ -*-===//
//
// A model with much code is cut into partitions. Each becomes an object of its
// own, on whichever thread is free, and the linker merges those into one:
//
//     host code, k0  k1 k2 k3  k4 k5   ->   0.o  1.o  2.o   ->   model.o
//
// The cuts depend on the module alone, so the output's bytes do not depend on
// the number of cores.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_CODEGEN_EMIT_LLVM_PARTITIONS_H
#define ONNXC_CODEGEN_EMIT_LLVM_PARTITIONS_H

#include "codegen/emit/Emit.h"
#include "codegen/emit/interface/Weights.h"

namespace onnxc::emit {

/// Functions and globals, in the module's order.
using Partition = llvm::SmallVector<mlir::Operation *, 0>;

/// The first partition has the host code and the globals. It is the only one
/// where the code is small, or where the output's format cannot be merged.
llvm::SmallVector<Partition> partition(mlir::ModuleOp module,
                                       const Options &options);

/// Writes the object `path`, and drains `weights` into it unless they are
/// external.
mlir::LogicalResult compileInParallel(mlir::ModuleOp module,
                                      llvm::ArrayRef<Partition> partitions,
                                      Weights &weights, const Options &options,
                                      llvm::StringRef path);

} // namespace onnxc::emit

#endif // ONNXC_CODEGEN_EMIT_LLVM_PARTITIONS_H
