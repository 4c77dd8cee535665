//===- Sizes.h - The values that one dim may have ---------------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_EMIT_INTERFACE_RULES_SIZES_H
#define ONNXC_CODEGEN_EMIT_INTERFACE_RULES_SIZES_H

#include "codegen/emit/interface/rules/Conditions.h"

namespace onnxc::emit {

struct Sizes {
  /// Such as `a multiple of 32 and at most 1024`. Empty if all sizes will do.
  std::string text;
  int64_t largest;
};

/// The values of `dim` that meet `conditions`, which have no other symbol.
/// Nothing if none is found.
std::optional<Sizes> findSizes(const Extent &dim,
                               llvm::ArrayRef<Condition> conditions);

/// Such as `a, b or c`.
std::string enumeration(llvm::ArrayRef<std::string> items,
                        llvm::StringRef conjunction);

} // namespace onnxc::emit

#endif // ONNXC_CODEGEN_EMIT_INTERFACE_RULES_SIZES_H
