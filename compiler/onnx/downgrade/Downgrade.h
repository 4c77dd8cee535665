//===- Downgrade.h - Ops in the form of an older opset ----------*- C++ -*-===//

#ifndef ONNXC_COMPILER_ONNX_DOWNGRADE_DOWNGRADE_H
#define ONNXC_COMPILER_ONNX_DOWNGRADE_DOWNGRADE_H

#include "dialects/onnx/Builder.h"

#include "llvm/Support/Error.h"

namespace onnxc::onnxir {

inline constexpr int oldestWrittenOpset = 13;

/// Gives a value's tensor, sequence or optional type, or null if it is unknown.
using TypeOracle = llvm::function_ref<mlir::Type(mlir::Value)>;

/// The one node that means the same as `op` in that opset of its domain,
/// without the regions. The error says what that opset lacks.
llvm::Expected<Node> downgrade(mlir::Operation *op, int opset,
                               TypeOracle typeOf);

} // namespace onnxc::onnxir

#endif // ONNXC_COMPILER_ONNX_DOWNGRADE_DOWNGRADE_H
