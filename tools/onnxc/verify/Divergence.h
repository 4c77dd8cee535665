//===- Divergence.h - Finds where optimization changes a result -*- C++ -*-===//

#ifndef ONNXC_TOOLS_ONNXC_VERIFY_DIVERGENCE_H
#define ONNXC_TOOLS_ONNXC_VERIFY_DIVERGENCE_H

#include "tools/onnxc/run/LoadedModel.h"

namespace onnxc {

/// Runs `model`, which `options` gave, and the same at -O0. Reports the outputs
/// that differ, and a node whose result differs although its operands do not.
mlir::LogicalResult compareWithUnoptimized(const LoadedModel &model,
                                           const Options &options,
                                           const std::vector<Data> &inputs,
                                           Tolerance tolerance,
                                           mlir::MLIRContext *context);

} // namespace onnxc

#endif // ONNXC_TOOLS_ONNXC_VERIFY_DIVERGENCE_H
