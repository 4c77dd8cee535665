//===- TypeText.h - Types in ONNX's words -----------------------*- C++ -*-===//

#ifndef ONNXC_DIALECTS_ONNX_TYPETEXT_H
#define ONNXC_DIALECTS_ONNX_TYPETEXT_H

#include "dialects/nn/NN.h"
#include "mlir/IR/Types.h"

#include <string>

namespace onnxc {

/// Whether every extent is a number or a formula.
bool hasExtents(mlir::Type type);
/// Whether it has a symbol of the compiler's own, which only a run settles.
bool dependsOnValues(const nn::Extent &extent);
/// Such as `float[batch, 3]`.
std::string typeText(mlir::Type type);

} // namespace onnxc

#endif // ONNXC_DIALECTS_ONNX_TYPETEXT_H
