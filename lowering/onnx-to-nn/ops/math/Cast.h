//===- Cast.h - Conversions between all numeric types -----------*- C++ -*-===//

#ifndef ONNXC_LOWERING_ONNX_TO_NN_OPS_MATH_CAST_H
#define ONNXC_LOWERING_ONNX_TO_NN_OPS_MATH_CAST_H

#include "lowering/onnx-to-nn/core/Node.h"

namespace onnxc::lowering {

/// What a conversion to a float8 type does with values that it lacks.
struct Rounding {
  bool saturate = true;
  /// For float8e8m0: "up", "down" or "nearest".
  StringRef mode = "up";
};

/// Elements that are only stored, as a type to compute with: floats below 32
/// bits become f32, and integers below 8 bits take a byte.
Tensor decode(Tensor x);

/// ONNX's Cast, between any numeric types.
Tensor convert(Tensor x, Type element, Rounding rounding = {});

/// Floats as an integer type, clipped to its range.
Tensor saturate(Tensor x, Type integer);

} // namespace onnxc::lowering

#endif // ONNXC_LOWERING_ONNX_TO_NN_OPS_MATH_CAST_H
