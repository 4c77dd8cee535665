//===- Matching.h - What the passes on onnx ops share -----------*- C++ -*-===//

#ifndef ONNXC_LOWERING_ONNX_MATCHING_H
#define ONNXC_LOWERING_ONNX_MATCHING_H

#include "dialects/onnx/Builder.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace onnxc {

/// Null unless the module has a @main with a body.
mlir::func::FuncOp mainOf(mlir::ModuleOp module);
/// All ops in program order, each after those in its regions.
llvm::SmallVector<mlir::Operation *> nodesOf(mlir::func::FuncOp main);

/// The op that defines `value`, if it is a `name`.
mlir::Operation *producer(mlir::Value value, llvm::StringRef name);
int64_t intAttr(mlir::Operation *op, llvm::StringRef name, int64_t fallback);
double floatAttr(mlir::Operation *op, llvm::StringRef name, double fallback);

/// Inserts right after the definition of `value`, at its location.
onnxir::Builder builderAfter(mlir::Value value);
/// Erases `op`, whose uses and tensor name go to `value`.
void replaceNode(mlir::Operation *op, mlir::Value value);

/// After the type of an argument, or what is returned, has changed.
void updateSignature(mlir::func::FuncOp main);
/// Changes the element type that the file declares for an output.
void redeclareOutput(mlir::func::FuncOp main, unsigned index,
                     mlir::Type element);

} // namespace onnxc

#endif // ONNXC_LOWERING_ONNX_MATCHING_H
