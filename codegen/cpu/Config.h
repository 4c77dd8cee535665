//===- Config.h - Every choice about a CPU kernel ---------------*- C++ -*-===//
//
// cpu-configure attaches these to kernels, and the generators only read them.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_CODEGEN_CPU_CONFIG_H
#define ONNXC_CODEGEN_CPU_CONFIG_H

#include "dialects/nn/NN.h"

#include "codegen/cpu/ConfigDialect.h.inc"
#include "codegen/cpu/ConfigEnums.h.inc"
#define GET_ATTRDEF_CLASSES
#include "codegen/cpu/ConfigAttributes.h.inc"

#endif // ONNXC_CODEGEN_CPU_CONFIG_H
