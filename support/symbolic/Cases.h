//===- Cases.h - Drops what only guards small extents -----------*- C++ -*-===//

#ifndef ONNXC_SUPPORT_SYMBOLIC_CASES_H
#define ONNXC_SUPPORT_SYMBOLIC_CASES_H

#include "support/symbolic/Extent.h"

namespace onnxc::symbolic {

/// The form that `extent` takes for large symbols, if that also holds when they
/// are 0 or 1: `broadcast(n, min(n, 1))` is `n`. Otherwise `extent` itself.
Extent simplifyByCases(const Extent &extent);

} // namespace onnxc::symbolic

#endif // ONNXC_SUPPORT_SYMBOLIC_CASES_H
