//===- Suggest.h - What a mistyped name may have meant ----------*- C++ -*-===//

#ifndef ONNXC_SUPPORT_SUGGEST_H
#define ONNXC_SUPPORT_SUGGEST_H

#include "llvm/ADT/StringRef.h"

#include <string>
#include <utility>

namespace onnxc {

/// `; did you mean 'batch'?` for the nearest of `known`, if any is near.
template <typename Names>
std::string suggest(llvm::StringRef typed, const Names &known) {
  unsigned most = (typed.ltrim('-').size() + 2) / 3;
  // Of two that are as near, the first in the alphabet.
  std::pair<unsigned, llvm::StringRef> best = {most + 1, ""};
  for (llvm::StringRef name : known) {
    unsigned distance = typed.edit_distance_insensitive(name, true, most + 1);
    if (distance < typed.ltrim('-').size())
      best = std::min(best, {distance, name});
  }
  return best.first > most ? "" : "; did you mean '" + best.second.str() + "'?";
}

} // namespace onnxc

#endif // ONNXC_SUPPORT_SUGGEST_H
