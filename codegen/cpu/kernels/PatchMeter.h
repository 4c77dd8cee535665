//===- PatchMeter.h - Finds patches unfit for Winograd ----------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_CPU_KERNELS_PATCHMETER_H
#define ONNXC_CODEGEN_CPU_KERNELS_PATCHMETER_H

#include "codegen/elemental/Lanes.h"

namespace onnxc::cpu {

using namespace elemental;

/// Tells whether a patch is even: finite, and with values of about the size of
/// its largest in every window. The patch is cut into squares of 2x2 pixels,
/// since any 3x3 window covers one of those whole. Each square has a vector
/// that sums its pixels' magnitudes, weighted by the gains of their channels.
class PatchMeter {
public:
  /// For a patch of `size` by `size` pixels, read `width` channels at a time.
  PatchMeter(Code &code, int64_t size, int64_t width);

  void clear() const;
  /// Takes in some channels of one row of the patch.
  void add(const Extent &row, ValsRef pixels, Val gains,
           const Lanes &lanes) const;
  /// Only so many rows and columns of the patch's outputs are in the image.
  Val isEven(const Extent &rows, const Extent &columns) const;

private:
  Code &code;
  /// Along one side.
  int64_t squares;
  int64_t width;
  Buffer sums;
};

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_KERNELS_PATCHMETER_H
