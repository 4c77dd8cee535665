//===- FloatExtents.h - Shape arithmetic through floats ---------*- C++ -*-===//

#ifndef ONNXC_LOWERING_ONNX_TO_NN_OPS_MATH_FLOATEXTENTS_H
#define ONNXC_LOWERING_ONNX_TO_NN_OPS_MATH_FLOATEXTENTS_H

#include "lowering/onnx-to-nn/core/Node.h"

namespace onnxc::lowering {

/// The floats `x`, truncated, if they are computed from extents in steps that
/// an f32 takes exactly, as in `floor(float(height) * 1.5)`. That holds below
/// 2^24, or 2^53 for an f64, so the run fails for larger values.
std::optional<Shape> truncatedExtents(Tensor x);

} // namespace onnxc::lowering

#endif // ONNXC_LOWERING_ONNX_TO_NN_OPS_MATH_FLOATEXTENTS_H
