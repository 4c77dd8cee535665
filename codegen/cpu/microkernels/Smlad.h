//===- Smlad.h - Arm's DSP extension ----------------------------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_CPU_MICROKERNELS_SMLAD_H
#define ONNXC_CODEGEN_CPU_MICROKERNELS_SMLAD_H

#include "codegen/cpu/microkernels/Microkernel.h"

namespace onnxc::cpu {

/// The four signed bytes of `word` as two pairs of 16-bit numbers: bytes 0 and
/// 2, and then bytes 1 and 3.
std::array<Val, 2> splitBytes(Val word);

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_MICROKERNELS_SMLAD_H
