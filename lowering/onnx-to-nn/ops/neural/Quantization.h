//===- Quantization.h - Steps that quantized operators share ----*- C++ -*-===//
//
// Wherever one is taken, a null zero point is 0.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_LOWERING_ONNX_TO_NN_OPS_NEURAL_QUANTIZATION_H
#define ONNXC_LOWERING_ONNX_TO_NN_OPS_NEURAL_QUANTIZATION_H

#include "lowering/onnx-to-nn/core/Node.h"

namespace onnxc::lowering {

/// (x - zeroPoint) * scale as f32, for `x` of any type. All three broadcast.
Tensor dequantizeAny(Tensor x, Tensor scale, Tensor zeroPoint);
/// The same, with parameters for each `block` of positions along `axis`.
Tensor fromBlocks(Tensor x, Tensor scale, Tensor zeroPoint, int64_t axis,
                  int64_t block);
/// x / scale + zeroPoint in the zero point's integer type. Ties go to even
/// before it is added.
Tensor quantizeAny(Tensor x, Tensor scale, Tensor zeroPoint);

/// (a - aZero) times (b - bZero), in i32 for integers. `a` may have a zero
/// point for each row, and `b` one for each column.
Tensor integerMatmul(Tensor a, Tensor aZero, Tensor b, Tensor bZero);
/// `sums` as f32, in steps of `scale`.
Tensor scaleSums(Tensor sums, Tensor scale);
/// The end of a QLinear product: `sums` in steps of `scale`, as codes.
Tensor requantize(Tensor sums, Tensor scale, Tensor outputScale,
                  Tensor zeroPoint);
/// A parameter of a product's left operand, which may have one value per row.
Tensor perRow(Tensor parameter);

} // namespace onnxc::lowering

#endif // ONNXC_LOWERING_ONNX_TO_NN_OPS_NEURAL_QUANTIZATION_H
