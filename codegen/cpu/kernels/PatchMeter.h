//===- PatchMeter.h - Finds patches unfit for Winograd ----------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_CPU_KERNELS_PATCHMETER_H
#define ONNXC_CODEGEN_CPU_KERNELS_PATCHMETER_H

#include "codegen/cpu/kernels/Patches.h"
#include "codegen/elemental/Lanes.h"

namespace onnxc::cpu {

using namespace elemental;

/// Tells whether a patch is even: finite, and with values of about the size of
/// its largest in every window. The patch is cut into squares of 2x2 pixels,
/// or into pairs if it is a line, since any window covers one of those whole.
/// Each square has a vector that sums its pixels' magnitudes, weighted by the
/// gains of their channels.
class PatchMeter {
public:
  /// The patch is read `width` channels at a time.
  PatchMeter(Code &code, const Patches &patches, int64_t width);

  void clear() const;
  /// Takes in some channels of one row of the patch.
  void add(const Extent &row, ValsRef pixels, Val gains,
           const Lanes &lanes) const;
  /// For the patch at `place` in the grid.
  Val isEven(ShapeRef place) const;

private:
  Code &code;
  const Patches &patches;
  /// The numbers of squares.
  int64_t rows, columns;
  int64_t width;
  Buffer sums;
};

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_KERNELS_PATCHMETER_H
