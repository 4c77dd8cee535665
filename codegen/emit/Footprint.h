//===- Footprint.h - The memory that a model's code takes -------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_EMIT_FOOTPRINT_H
#define ONNXC_CODEGEN_EMIT_FOOTPRINT_H

#include "llvm/ADT/StringMap.h"

namespace onnxc::emit {

/// What a model takes beside its workspace. Zero where that is not known.
struct Footprint {
  /// The external file, or else the embedded data.
  int64_t weightsBytes = 0;
  int64_t codeBytes = 0, stackBytes = 0;
  /// The code of each function, by its name.
  llvm::StringMap<int64_t> functionBytes;
};

} // namespace onnxc::emit

#endif // ONNXC_CODEGEN_EMIT_FOOTPRINT_H
