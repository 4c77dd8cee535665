//===- Rules.h - What the dims must satisfy, in words -----------*- C++ -*-===//
//
// A run checks the dims against formulas such as `16*floordiv(H, 16) - H >= 0`,
// of which a model may have hundreds. They come down to a few rules:
//
//     axis 2 of input 'image' (H) must be a multiple of 16
//
// Rules only explain, and never decide whether a run is refused. So they can be
// found by trying values, and can leave out odd sizes that happen to work.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_CODEGEN_EMIT_INTERFACE_RULES_RULES_H
#define ONNXC_CODEGEN_EMIT_INTERFACE_RULES_RULES_H

#include "codegen/emit/interface/Interface.h"

namespace onnxc::emit {

struct Rule {
  std::string text;
  /// Empty, or what to do if the rule comes from how the model names extents.
  llvm::StringRef advice;
  /// The numbers of the dims that it speaks of, its subject first.
  llvm::SmallVector<int32_t, 2> dims;
  /// It is broken where one of these is negative.
  nn::Shape margins;
  /// Whether it says that its two dims are equal.
  bool joinsDims = false;

  std::string message() const {
    return advice.empty() ? text : text + "; " + advice.str();
  }
};

/// Each rule takes for granted that those before it hold.
llvm::SmallVector<Rule, 0> rulesOf(const Interface &model);

/// Such as `axis 2 of input 'image'`: the first whose extent is `dim`. Empty if
/// there is none.
std::string firstAxisOf(const Interface &model, const Extent &dim);

} // namespace onnxc::emit

#endif // ONNXC_CODEGEN_EMIT_INTERFACE_RULES_RULES_H
