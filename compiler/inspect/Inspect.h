//===- Inspect.h - Shows what is in a model ---------------------*- C++ -*-===//

#ifndef ONNXC_COMPILER_INSPECT_INSPECT_H
#define ONNXC_COMPILER_INSPECT_INSPECT_H

#include "compiler/Compilation.h"

namespace onnxc {

/// Writes `options.output`, a .json, .dot or .svg; or else prints text or JSON.
/// What is known of a model that does not compile is still printed.
mlir::LogicalResult inspect(Compilation &compilation, bool json);

} // namespace onnxc

#endif // ONNXC_COMPILER_INSPECT_INSPECT_H
