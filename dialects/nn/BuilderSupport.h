//===- BuilderSupport.h - What the builder's source files share -*- C++ -*-===//

#ifndef ONNXC_DIALECTS_NN_BUILDERSUPPORT_H
#define ONNXC_DIALECTS_NN_BUILDERSUPPORT_H

#include "dialects/nn/Builder.h"

namespace onnxc::nn {

/// Fails, or has the run fail, if an extent is negative or the size too large.
mlir::RankedTensorType checkedType(Builder &builder, ShapeRef shape,
                                   mlir::Type element);

/// The result of `op`, which is replaced at once if that is small and known.
Tensor folded(Builder &builder, mlir::Operation *op);

template <typename Op, typename... Args>
Tensor build(Builder &builder, ShapeRef shape, mlir::Type element,
             Args &&...args) {
  mlir::Type type = checkedType(builder, shape, element);
  return folded(builder,
                Op::create(builder, type, std::forward<Args>(args)...));
}

/// Works on as few elements as it can, and broadcasts afterwards.
Tensor buildMap(Fn fn, Tensors operands, mlir::Type element);

llvm::SmallVector<mlir::Value> valuesOf(TensorsRef tensors);
std::string toString(mlir::Type type);
/// Fails unless the tensors share one element type.
void requireSameType(TensorsRef tensors);

/// `x` before it was broadcast, which has the same rank.
Tensor unbroadcast(Tensor x);
/// `x` as f32 if it is f16 or bf16.
Tensor widened(Tensor x);

} // namespace onnxc::nn

#endif // ONNXC_DIALECTS_NN_BUILDERSUPPORT_H
