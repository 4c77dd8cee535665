//===- Evaluate.h - Runs primitives at compile time -------------*- C++ -*-===//

#ifndef ONNXC_DIALECTS_NN_EVALUATE_H
#define ONNXC_DIALECTS_NN_EVALUATE_H

#include "dialects/nn/Array.h"

namespace onnxc::nn {

/// Whether `evaluate` can run `op`, given the values of its operands.
bool canEvaluate(mlir::Operation *op);
Array evaluate(mlir::Operation *op, llvm::ArrayRef<Array> operands);
/// The elements of a `value` that such ops compute from constants alone.
Array evaluate(mlir::Value value);

/// The elements of `value`, if a little work on constants gives them.
std::optional<Array> knownValue(mlir::Value value);

/// The elements of a small integer tensor that is computed from constants and
/// extents, as Shape, Gather and Concat compute the target of a Reshape.
std::optional<Shape> knownExtents(mlir::Value value);
/// The same for an op's result, from what is known of its operands.
std::optional<Shape> evaluateSymbolically(mlir::Operation *op);

} // namespace onnxc::nn

#endif // ONNXC_DIALECTS_NN_EVALUATE_H
