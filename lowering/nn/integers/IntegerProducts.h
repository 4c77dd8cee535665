//===- IntegerProducts.h - Products of 8-bit levels -------------*- C++ -*-===//

#ifndef ONNXC_LOWERING_NN_INTEGERS_INTEGERPRODUCTS_H
#define ONNXC_LOWERING_NN_INTEGERS_INTEGERPRODUCTS_H

#include "dialects/nn/Quantized.h"

namespace onnxc::nn {

/// 8-bit levels, 128 higher as unsigned ones or 128 lower as signed ones.
Tensor flipSign(Tensor levels);
/// What `levels` is that of, or null.
Tensor beforeFlip(Tensor levels);

/// How much can be added to any sum of a matmul or convolution of bytes before
/// it overflows an i32. Negative if the sum itself might.
int64_t roomInSums(mlir::Operation *product);

/// The same values from sums of integers, or null unless both operands are
/// quantized to bytes, with one scale and zero point for all that is summed.
/// The input's bytes get the sign that is asked for, and the weights' are
/// signed.
Tensor onIntegers(Builder &builder, MatmulOp op, bool unsignedInput);
Tensor onIntegers(Builder &builder, ConvOp op, bool unsignedInput);

} // namespace onnxc::nn

#endif // ONNXC_LOWERING_NN_INTEGERS_INTEGERPRODUCTS_H
