//===- Registration.h - The dialects and passes of onnxc --------*- C++ -*-===//

#ifndef ONNXC_COMPILER_REGISTRATION_H
#define ONNXC_COMPILER_REGISTRATION_H

#include "mlir/IR/DialectRegistry.h"

namespace onnxc {

void registerDialects(mlir::DialectRegistry &registry);

/// Makes the passes known by name, as onnxc-opt needs them.
void registerPasses();

} // namespace onnxc

#endif // ONNXC_COMPILER_REGISTRATION_H
