//===- Prepare.h - Checks quantization's options ----------------*- C++ -*-===//

#ifndef ONNXC_COMPILER_QUANTIZE_PREPARE_H
#define ONNXC_COMPILER_QUANTIZE_PREPARE_H

#include "compiler/Compilation.h"

namespace onnxc {

/// For a model that has just been imported: checks the options of quantization
/// against it, and reads the profile.
mlir::LogicalResult readCalibration(Compilation &compilation);

} // namespace onnxc

#endif // ONNXC_COMPILER_QUANTIZE_PREPARE_H
