//===- Quantized.h - Tensors that are held as a few bits --------*- C++ -*-===//
//
// A quantized tensor stores small integers, its *codes*. With a scale of 0.5
// and a zero point of 128, the code 131 stands for (131 - 128) * 0.5 = 1.5.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_DIALECTS_NN_QUANTIZED_H
#define ONNXC_DIALECTS_NN_QUANTIZED_H

#include "dialects/nn/Builder.h"

namespace onnxc::nn {

/// The functions of nn.map; all operands broadcast. A 4-bit code takes a whole
/// byte, into which it is zero-extended or sign-extended.
Tensor quantize(Tensor x, Tensor scale, Tensor zero);
Tensor dequantize(Tensor codes, Tensor scale, Tensor zero);
/// codes - zero as i32, which is `dequantize` with an i32 scale of 1.
Tensor centered(Tensor codes, Tensor zero);

/// The tensor (codes - zero) * scale. All three have its shape.
struct Quantized {
  Tensor codes, scale, zero;
  /// Null, except from CodeTable.h. With these 16 values the tensor is
  /// table[codes] * scale, and `zero` is 0.
  Tensor table = {};

  Tensor value() const;
  unsigned bits() const { return codes.elementType().getIntOrFloatBitWidth(); }
  /// Whether the scale and the zero point are the same all along `axis`.
  bool isUniformAlong(int64_t axis) const;
  bool isPerTensor() const;
};

/// The codes and parameters of `x`, if it is the result of a `dequantize` or a
/// view of one. This looks through casts among floats, but not a `narrow`.
std::optional<Quantized> asQuantized(Tensor x);
/// The value that all elements are known to have, however many there are.
std::optional<double> uniformValue(Tensor x);

/// Sets `may_quantize` on the matmul that `product` is a view of, if any.
void allowQuantizing(Tensor product);

/// Marks `x` to be computed wherever it is read, and so neither folded nor
/// stored. Returns `x`.
Tensor recomputed(Tensor x);

/// Stores 4-bit codes two to a byte, to be unpacked wherever they are read. If
/// `axis` has 8 positions, byte i holds the codes i and i + 4. Its extent must
/// be even.
Quantized packNibbles(const Quantized &x, int64_t axis);

} // namespace onnxc::nn

#endif // ONNXC_DIALECTS_NN_QUANTIZED_H
