//===- Squares.h - As many vectors as each has lanes ------------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_CPU_KERNELS_SQUARES_H
#define ONNXC_CODEGEN_CPU_KERNELS_SQUARES_H

#include "dialects/kernel/Code.h"

namespace onnxc::cpu {

/// Lane j of vector i becomes lane i of vector j.
void transposeInRegisters(kernel::Vals &rows);
/// Lane i of the result is the sum of the lanes of vector i.
kernel::Val sumEachRow(kernel::Vals rows);

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_KERNELS_SQUARES_H
