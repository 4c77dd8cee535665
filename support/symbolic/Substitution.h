//===- Substitution.h - Values in the place of symbols ----------*- C++ -*-===//

#ifndef ONNXC_SUPPORT_SYMBOLIC_SUBSTITUTION_H
#define ONNXC_SUPPORT_SYMBOLIC_SUBSTITUTION_H

#include "support/symbolic/Extent.h"

namespace onnxc::symbolic {

/// Gives a symbol's value, or nothing for one that stays.
using Substitution = llvm::function_ref<std::optional<Extent>(const Atom &)>;

/// Replaces symbols and simplifies: `min(n, 8) + m` with 9 for `n` is `m + 8`.
Extent substitute(const Extent &extent, Substitution valueOf);
Extent substitute(const Extent &extent, const Extent &symbol,
                  const Extent &value);

} // namespace onnxc::symbolic

#endif // ONNXC_SUPPORT_SYMBOLIC_SUBSTITUTION_H
