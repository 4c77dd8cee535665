//===- Header.h - The generated C header ------------------------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_EMIT_INTERFACE_HEADER_H
#define ONNXC_CODEGEN_EMIT_INTERFACE_HEADER_H

#include "codegen/emit/Emit.h"
#include "codegen/emit/interface/Interface.h"

namespace onnxc::emit {

/// What a model takes beside its workspace. Zero where that is not known.
struct Footprint {
  /// The external file, or else the embedded data.
  int64_t weightsBytes = 0;
  int64_t codeBytes = 0, stackBytes = 0;
};

/// Such as `optional sequence of float[batch, 3]`, and safe in any comment.
std::string describeType(const Interface &model, const Port &port);

void printHeader(llvm::raw_ostream &os, const Interface &model,
                 const Options &options, const Footprint &footprint);

} // namespace onnxc::emit

#endif // ONNXC_CODEGEN_EMIT_INTERFACE_HEADER_H
