//===- Grid.h - The values that an 8-bit tensor can take --------*- C++ -*-===//

#ifndef ONNXC_LOWERING_ONNX_QUANTIZE_GRID_H
#define ONNXC_LOWERING_ONNX_QUANTIZE_GRID_H

#include "lowering/onnx/QuantizeOptions.h"
#include "lowering/onnx/quantize/Profile.h"

namespace onnxc {

/// `scale * (code - zero)`, for the codes from 0 to 255. As int8, the codes
/// and the zero point are 128 less.
struct Grid {
  static constexpr int kSteps = 255;

  /// `low` and `high` lie on either side of 0.
  static Grid spanning(double low, double high);
  double low() const { return -zero * double(scale); }
  double high() const { return (kSteps - zero) * double(scale); }

  float scale = 1;
  int zero = 0;
};

Grid chooseGrid(const Statistics &statistics, const QuantizeOptions &options);

} // namespace onnxc

#endif // ONNXC_LOWERING_ONNX_QUANTIZE_GRID_H
