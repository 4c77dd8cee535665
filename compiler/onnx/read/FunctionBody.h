//===- FunctionBody.h - Operators that a function body defines --*- C++ -*-===//

#ifndef ONNXC_COMPILER_ONNX_READ_FUNCTIONBODY_H
#define ONNXC_COMPILER_ONNX_READ_FUNCTIONBODY_H

#include "dialects/onnx/Builder.h"

namespace onnxc::onnxir {

/// What `expandFunction` calls, once this is the dialect's `functionReader`.
mlir::FailureOr<Values>
readFunctionBody(mlir::Operation *op, llvm::ArrayRef<mlir::Type> operandTypes,
                 mlir::OpBuilder &builder);

} // namespace onnxc::onnxir

#endif // ONNXC_COMPILER_ONNX_READ_FUNCTIONBODY_H
