//===- Nibbles.h - Rounds a matrix to 4 bits --------------------*- C++ -*-===//
//
// Each block of a row has a scale, and each weight becomes the nearest of 16
// multiples of it. The scale is searched for: it has the least squared error,
// in which each column counts by its importance.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_LOWERING_ONNX_QUANTIZE_NIBBLES_H
#define ONNXC_LOWERING_ONNX_QUANTIZE_NIBBLES_H

#include "dialects/nn/Array.h"

namespace onnxc {

struct Nibbles {
  /// [rows, columns]: int4 multiples, or uint4 indices of
  /// `nn::kQuadraticTable`.
  nn::Array codes;
  /// [rows, blocks]: f16, unless that would add to the error.
  nn::Array scales;
  /// The weighted squares of the errors, over those of the weights.
  double relativeError = 0;
};

/// `rows` is dense f32. Even steps are used where they fit better than the
/// table's, as they do weights that were trained for 4 bits.
Nibbles roundToNibbles(const nn::Array &rows, llvm::ArrayRef<float> importance,
                       int64_t blockSize);

/// Some positions along `axis`, evenly spread, as a view.
nn::Array sampleAlong(nn::Array matrix, int64_t axis);

} // namespace onnxc

#endif // ONNXC_LOWERING_ONNX_QUANTIZE_NIBBLES_H
