//===- WeightCopies.h - Finds weights that each run copies ------*- C++ -*-===//

#ifndef ONNXC_COMPILER_INSPECT_WEIGHTCOPIES_H
#define ONNXC_COMPILER_INSPECT_WEIGHTCOPIES_H

#include "mlir/IR/BuiltinOps.h"

namespace onnxc {

/// Whether `op` touches so few elements that its speed cannot matter.
bool isSmall(mlir::Operation *op);

/// Warns of each product in the configured `module` whose weights are packed,
/// transposed or expanded into memory at run time.
void reportWeightCopies(mlir::ModuleOp module);

} // namespace onnxc

#endif // ONNXC_COMPILER_INSPECT_WEIGHTCOPIES_H
