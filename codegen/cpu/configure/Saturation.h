//===- Saturation.h - Whether byte products saturate ------------*- C++ -*-===//
//
// x86's pmaddubsw adds two neighbouring products of bytes in 16 bits, and
// saturates. It is used only where that cannot happen, or once a staging has
// set the pairs aside for which it could.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_CODEGEN_CPU_CONFIGURE_SATURATION_H
#define ONNXC_CODEGEN_CPU_CONFIGURE_SATURATION_H

#include "codegen/cpu/Config.h"

namespace onnxc::cpu {

struct Saturation {
  /// This is proved from the weights.
  bool isImpossible = false;
  /// Otherwise, the staging that is expected to set few pairs aside, if any.
  StagingKind remedy = StagingKind::None;
};

/// For a packed product of unsigned by signed bytes, in a kernel.
Saturation forecastSaturation(mlir::Operation *product);

/// For the same: a bound on the magnitude of its sums, whatever its input.
int64_t largestSum(mlir::Operation *product);

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_CONFIGURE_SATURATION_H
