//===- Weights.h - A model's constants as one run of bytes ------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_EMIT_INTERFACE_WEIGHTS_H
#define ONNXC_CODEGEN_EMIT_INTERFACE_WEIGHTS_H

#include "codegen/emit/interface/WeightsHeader.h"

#include "mlir/IR/BuiltinOps.h"

#include <string>

namespace onnxc::emit {

/// Lays out the values of a module's schedule.constant ops, each aligned and
/// equal ones once. It copies nothing until it is drained.
class Weights {
public:
  /// Only weights that go `inFile` have a header. With a `recipe` for that,
  /// small constants stay apart even if they are equal, as by chance they may
  /// be.
  static mlir::FailureOr<Weights> of(mlir::ModuleOp module, bool inFile,
                                     llvm::StringRef recipe);
  /// Lays them out as in the file that `header` is from, whose code `module`
  /// must have. Reports two constants that share a place there, but differ.
  static mlir::FailureOr<Weights> like(mlir::ModuleOp module,
                                       const WeightsHeader &header);

  int64_t offsetOf(mlir::Attribute value) const { return offsets.at(value); }
  int64_t size() const { return header.dataBytes; }
  const WeightsHeader &fileHeader() const { return header; }

  /// Hands over all bytes in order, and releases each blob once it has.
  void drain(llvm::function_ref<void(llvm::StringRef)> sink);
  /// Drains them to `os`, after their header.
  void writeFile(llvm::raw_ostream &os);

  /// Whether `drain` keeps the blobs, since they are needed again.
  bool isNeededAgain = false;

private:
  struct Entry {
    mlir::ElementsAttr value;
    int64_t offset;
  };
  /// Hands over all bytes in order, and calls `done` after each entry.
  void read(llvm::function_ref<void(llvm::StringRef)> sink,
            llvm::function_ref<void(mlir::ElementsAttr)> done) const;
  uint64_t checksum() const;

  llvm::SmallVector<Entry, 0> entries;
  llvm::DenseMap<mlir::Attribute, int64_t> offsets;
  WeightsHeader header;
};

} // namespace onnxc::emit

#endif // ONNXC_CODEGEN_EMIT_INTERFACE_WEIGHTS_H
