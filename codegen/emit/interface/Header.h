//===- Header.h - The generated C header ------------------------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_EMIT_INTERFACE_HEADER_H
#define ONNXC_CODEGEN_EMIT_INTERFACE_HEADER_H

#include "codegen/emit/Emit.h"
#include "codegen/emit/interface/Interface.h"

namespace onnxc::emit {

/// Enough workspace for one worker, if the model's extents have bounds.
std::optional<int64_t> largestWorkspace(const Interface &model);

/// Such as `optional sequence of float[batch, 3]`, and safe in any comment.
std::string describeType(const Interface &model, const Port &port);

void printHeader(llvm::raw_ostream &os, const Interface &model,
                 const Options &options, const Footprint &footprint);

} // namespace onnxc::emit

#endif // ONNXC_CODEGEN_EMIT_INTERFACE_HEADER_H
