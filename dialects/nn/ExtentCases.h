//===- ExtentCases.h - Drops what only guards small extents -----*- C++ -*-===//

#ifndef ONNXC_DIALECTS_NN_EXTENTCASES_H
#define ONNXC_DIALECTS_NN_EXTENTCASES_H

#include "dialects/nn/Extent.h"

namespace onnxc::nn {

/// The form that `extent` takes for large symbols, if that also holds when they
/// are 0 or 1: `broadcast(n, min(n, 1))` is `n`. Otherwise `extent` itself.
Extent simplifyByCases(const Extent &extent);

} // namespace onnxc::nn

#endif // ONNXC_DIALECTS_NN_EXTENTCASES_H
