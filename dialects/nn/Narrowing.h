//===- Narrowing.h - The narrow tensors behind wide ones --------*- C++ -*-===//
//
// Halves and bytes are widened before anything is computed with them. Memory
// should hold them narrow, and some instructions multiply them as they are.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_DIALECTS_NN_NARROWING_H
#define ONNXC_DIALECTS_NN_NARROWING_H

#include "dialects/nn/Builder.h"

namespace onnxc::nn {

/// Whether `op` is a cast to a type of more bytes.
bool isWidening(mlir::Operation *op);

/// The type that `tensor` had before it was widened and moved about, or null.
mlir::Type typeBeforeWidening(mlir::Value tensor);

/// `x` as `type`, if that is what it was or it is a small constant that fits;
/// otherwise null. The result stands where `x` does.
Tensor narrowed(Tensor x, mlir::Type type);
/// The same, whatever type it had.
Tensor beforeWidening(Tensor x);

} // namespace onnxc::nn

#endif // ONNXC_DIALECTS_NN_NARROWING_H
