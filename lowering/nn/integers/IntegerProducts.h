//===- IntegerProducts.h - Products of 8-bit codes --------------*- C++ -*-===//

#ifndef ONNXC_LOWERING_NN_INTEGERS_INTEGERPRODUCTS_H
#define ONNXC_LOWERING_NN_INTEGERS_INTEGERPRODUCTS_H

#include "dialects/nn/Quantized.h"

namespace onnxc::nn {

/// Converts between int8 and uint8 codes by flipping the top bit: the int8 -128
/// becomes the uint8 0, and back. With the zero point flipped too, the codes
/// stand for the same numbers.
Tensor flipSign(Tensor codes);
/// The `x` for which `codes` is `flipSign(x)`, or null if there is none.
Tensor beforeFlip(Tensor codes);

/// How much can be added to any sum of a matmul or convolution of bytes before
/// it overflows an i32. Negative if the sum itself might.
int64_t headroomOf(mlir::Operation *product);

/// Rebuilds a product of dequantized bytes as a product of integers, which is
/// dequantized afterwards. Gives null if a scale or a zero point changes along
/// the sum. The weights become int8, and the input uint8 or int8 as asked.
Tensor buildIntegerProduct(Builder &builder, MatmulOp op, bool unsignedInput);
Tensor buildIntegerProduct(Builder &builder, ConvOp op, bool unsignedInput);

} // namespace onnxc::nn

#endif // ONNXC_LOWERING_NN_INTEGERS_INTEGERPRODUCTS_H
