//===- Weights.h - A model's constants as one run of bytes ------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_EMIT_INTERFACE_WEIGHTS_H
#define ONNXC_CODEGEN_EMIT_INTERFACE_WEIGHTS_H

#include "mlir/IR/BuiltinOps.h"

#include <string>

namespace onnxc::emit {

/// Lays out the values of a module's schedule.constant ops, each aligned and
/// equal ones once. It copies nothing until it is drained.
class Weights {
public:
  /// Only weights that go `inFile` have a header.
  static mlir::FailureOr<Weights> of(mlir::ModuleOp module, bool inFile);

  int64_t offsetOf(mlir::Attribute value) const { return offsets.at(value); }
  int64_t size() const { return totalBytes; }

  /// What precedes the bytes in a safetensors file. It holds their fingerprint,
  /// by which a model knows its own file, and their checksum, by which the shim
  /// finds damage. Its length keeps them aligned.
  const std::string &fileHeader() const { return header; }

  /// Hands over all bytes in order, and releases each blob once it has.
  void drain(llvm::function_ref<void(llvm::StringRef)> sink);

private:
  struct Entry {
    mlir::ElementsAttr value;
    int64_t offset;
  };
  /// Hands over all bytes in order, and calls `done` after each entry.
  void read(llvm::function_ref<void(llvm::StringRef)> sink,
            llvm::function_ref<void(mlir::ElementsAttr)> done) const;
  uint64_t checksum() const;
  /// `hashes` are those of the entries, in order.
  std::string makeHeader(llvm::StringRef hashes) const;

  llvm::SmallVector<Entry, 0> entries;
  llvm::DenseMap<mlir::Attribute, int64_t> offsets;
  int64_t totalBytes = 0;
  std::string header;
};

} // namespace onnxc::emit

#endif // ONNXC_CODEGEN_EMIT_INTERFACE_WEIGHTS_H
