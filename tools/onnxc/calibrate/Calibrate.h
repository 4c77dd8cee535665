//===- Calibrate.h - Records the ranges of a model's tensors ----*- C++ -*-===//

#ifndef ONNXC_TOOLS_ONNXC_CALIBRATE_CALIBRATE_H
#define ONNXC_TOOLS_ONNXC_CALIBRATE_CALIBRATE_H

#include "compiler/Compilation.h"

namespace onnxc {

/// For the same part of the same model, as it is, on this machine's CPU.
Options floatOptions(const Options &options);

/// Runs the model on `options.samples`, and writes a profile to
/// `options.output`.
mlir::LogicalResult calibrate(Compilation &compilation, size_t threads);

} // namespace onnxc

#endif // ONNXC_TOOLS_ONNXC_CALIBRATE_CALIBRATE_H
