//===- Digests.h - Hashes by which two compiles are compared ----*- C++ -*-===//

#ifndef ONNXC_COMPILER_PACK_DIGESTS_H
#define ONNXC_COMPILER_PACK_DIGESTS_H

#include "mlir/IR/BuiltinOps.h"

namespace onnxc::pack {

/// Hashes attributes and types by their contents, each once. The hashes are the
/// same in every process.
class Hasher {
public:
  uint64_t of(mlir::Attribute attribute);
  uint64_t of(mlir::Type type);
  static uint64_t of(llvm::StringRef bytes);
  static uint64_t combine(llvm::ArrayRef<uint64_t> hashes);

private:
  uint64_t compute(mlir::Attribute attribute);

  llvm::DenseMap<const void *, uint64_t> known;
};

/// All of a scheduled module but its locations and its constants' values. Two
/// modules with one digest give the same machine code.
struct CodeDigest {
  explicit CodeDigest(mlir::ModuleOp module);

  uint64_t whole = 0;
  /// To find where two modules differ: a hash of the kernels that are launched
  /// for each group of nodes, in order, and the location of those nodes.
  llvm::SmallVector<int32_t> launches;
  llvm::SmallVector<mlir::Location> locations;
};

} // namespace onnxc::pack

#endif // ONNXC_COMPILER_PACK_DIGESTS_H
