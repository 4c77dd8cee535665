//===- Quantized.h - Tensors that are held as a few bits --------*- C++ -*-===//

#ifndef ONNXC_DIALECTS_NN_QUANTIZED_H
#define ONNXC_DIALECTS_NN_QUANTIZED_H

#include "dialects/nn/Builder.h"

namespace onnxc::nn {

/// See nn.map. All operands broadcast. Levels may have 4 bits, if the rest of
/// their byte extends them.
Tensor quantize(Tensor x, Tensor scale, Tensor zero);
Tensor dequantize(Tensor levels, Tensor scale, Tensor zero);
/// levels - zero as i32, which is `dequantize` with an i32 scale of 1.
Tensor centered(Tensor levels, Tensor zero);

/// The tensor (levels - zero) * scale. All three have its shape.
struct Quantized {
  Tensor levels, scale, zero;

  Tensor value() const { return dequantize(levels, scale, zero); }
  unsigned bits() const { return levels.elementType().getIntOrFloatBitWidth(); }
  /// Whether the scale and the zero point are the same all along `axis`.
  bool isUniformAlong(int64_t axis) const;
  bool isPerTensor() const;
};

/// `x` in those terms, if it is dequantized under views. Casts among floats on
/// the way are skipped, but not a `narrow`.
std::optional<Quantized> asQuantized(Tensor x);
/// The value that all elements are known to have, however many there are.
std::optional<double> uniformValue(Tensor x);

/// `x`, after `markRecomputed`.
Tensor recomputed(Tensor x);

/// The same values from 4-bit levels that lie two to a byte, and are unpacked
/// wherever they are read. The halves of `axis`, which is even, share bytes.
Quantized packNibbles(const Quantized &x, int64_t axis);

} // namespace onnxc::nn

#endif // ONNXC_DIALECTS_NN_QUANTIZED_H
