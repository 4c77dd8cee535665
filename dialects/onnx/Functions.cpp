//===- Functions.cpp - Operators that are defined by a function body ------===//

#include "dialects/onnx/ONNX.h"

using namespace mlir;

namespace onnxc::onnxir {

bool hasFunctionBody(Operation *op) { return false; }

FailureOr<SmallVector<Value>>
expandFunction(Operation *op, ArrayRef<Type> operandTypes, OpBuilder &builder) {
  return op->emitError("function bodies cannot be expanded yet");
}

} // namespace onnxc::onnxir
