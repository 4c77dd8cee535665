//===- Levels.h - One model for several CPUs --------------------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_CPU_CONFIGURE_LEVELS_H
#define ONNXC_CODEGEN_CPU_CONFIGURE_LEVELS_H

#include "mlir/IR/BuiltinOps.h"

namespace onnxc::cpu {

/// If the target has fallbacks, replaces the contents of a configured module by
/// a copy for each level. The copies share their layout, fusion and packed
/// weights, and differ in their register tiles.
void splitLevels(mlir::ModuleOp module);

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_CONFIGURE_LEVELS_H
