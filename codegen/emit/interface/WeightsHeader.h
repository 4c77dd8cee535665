//===- WeightsHeader.h - What precedes external weights ---------*- C++ -*-===//
//
// The file is in safetensors' format: the length of a JSON text, that text, and
// the data, which here is one tensor of bytes. The text's metadata has
//
//     about, version   what this is
//     build            a fingerprint, by which code knows its files
//     checksum         of the data, by which the shim finds damage
//     origin, offsets, recipe   what `onnxc pack` needs; not always there
//
// `onnxc pack` changes the checksum and the data, and nothing else.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_CODEGEN_EMIT_INTERFACE_WEIGHTSHEADER_H
#define ONNXC_CODEGEN_EMIT_INTERFACE_WEIGHTSHEADER_H

#include "mlir/IR/Location.h"

#include <string>

namespace onnxc::emit {

/// A cryptographic hash, in 32 hexadecimal digits.
std::string fingerprintOf(llvm::StringRef text);

struct WeightsHeader {
  /// Reports at `loc` why the file is not one that onnxc wrote. Of a file
  /// without a recipe, it reads nothing.
  static mlir::FailureOr<WeightsHeader> read(llvm::StringRef path,
                                             mlir::Location loc);

  /// Its length keeps the data aligned.
  std::string bytes() const;
  /// The first of those bytes, which every file for the same code has too.
  std::string bytesForCode() const;

  /// The fingerprint of the weights that the code was compiled with.
  std::string origin;
  uint64_t checksum = 0;
  int64_t dataBytes = 0;
  /// Where the value of each schedule.constant lies in the data.
  llvm::SmallVector<int64_t, 0> offsets;
  /// See compiler/pack/Pack.h.
  std::string recipe;
};

} // namespace onnxc::emit

#endif // ONNXC_CODEGEN_EMIT_INTERFACE_WEIGHTSHEADER_H
