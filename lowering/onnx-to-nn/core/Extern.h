//===- Extern.h - Operators that the user supplies in C ---------*- C++ -*-===//

#ifndef ONNXC_LOWERING_ONNX_TO_NN_CORE_EXTERN_H
#define ONNXC_LOWERING_ONNX_TO_NN_CORE_EXTERN_H

#include "dialects/onnx/Builder.h"
#include "lowering/onnx-to-nn/core/Node.h"

namespace onnxc::lowering {

/// Whether --extern-op names the operator.
inline bool isExtern(mlir::Operation *op) {
  return op->hasAttr(onnxir::externAttr);
}

/// Calls the operator's C function, which the module gains a declaration of.
Values lowerExtern(Node &node);

} // namespace onnxc::lowering

#endif // ONNXC_LOWERING_ONNX_TO_NN_CORE_EXTERN_H
