//===- Inequalities.h - Proofs about extents --------------------*- C++ -*-===//

#ifndef ONNXC_SUPPORT_SYMBOLIC_INEQUALITIES_H
#define ONNXC_SUPPORT_SYMBOLIC_INEQUALITIES_H

#include "support/symbolic/Extent.h"

namespace onnxc::symbolic {

/// Whether `a <= b` holds for all values of the symbols. False means unproved.
bool provesLessEqual(const Extent &a, const Extent &b);
inline bool provesLess(const Extent &a, const Extent &b) {
  return provesLessEqual(a + 1, b);
}
inline bool provesDifferent(const Extent &a, const Extent &b) {
  return provesLess(a, b) || provesLess(b, a);
}

} // namespace onnxc::symbolic

#endif // ONNXC_SUPPORT_SYMBOLIC_INEQUALITIES_H
