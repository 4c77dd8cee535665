//===- Weights.h - A model's constants as one run of bytes ------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_EMIT_WEIGHTS_H
#define ONNXC_CODEGEN_EMIT_WEIGHTS_H

#include "mlir/IR/BuiltinOps.h"

#include <string>

namespace onnxc::emit {

/// Lays out the values of a module's schedule.constant ops, each aligned and
/// equal ones once. It copies nothing until it is drained.
class Weights {
public:
  static mlir::FailureOr<Weights> of(mlir::ModuleOp module);

  int64_t offsetOf(mlir::Attribute value) const { return offsets.at(value); }
  int64_t size() const { return totalBytes; }

  /// What precedes the bytes in a safetensors file. It holds their fingerprint,
  /// so a model knows its own file by it, and its length keeps them aligned.
  std::string fileHeader() const;

  /// Hands over all bytes in order, and releases each blob once it has.
  void drain(llvm::function_ref<void(llvm::StringRef)> sink);

private:
  struct Entry {
    mlir::ElementsAttr value;
    int64_t offset;
  };
  llvm::SmallVector<Entry, 0> entries;
  llvm::DenseMap<mlir::Attribute, int64_t> offsets;
  int64_t totalBytes = 0;
  /// The hashes of the entries, in order.
  std::string hashes;
};

} // namespace onnxc::emit

#endif // ONNXC_CODEGEN_EMIT_WEIGHTS_H
