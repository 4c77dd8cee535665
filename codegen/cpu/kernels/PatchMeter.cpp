//===- PatchMeter.cpp - Finds patches unfit for Winograd ------------------===//

#include "codegen/cpu/kernels/PatchMeter.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {

PatchMeter::PatchMeter(Code &code, const Patches &patches, int64_t width)
    : code(code), patches(patches), rows((patches.down.size() + 1) / 2),
      columns(patches.across.size() / 2), width(width),
      sums(code.stack(rows * columns * width, code.getF32Type())) {}

void PatchMeter::clear() const {
  Val zero = code.get(0, kernel::withLanes(sums.element, width));
  for (int64_t square = 0; square < rows * columns; ++square)
    sums.store(square * width, zero);
}

void PatchMeter::add(const Extent &row, ValsRef pixels, Val gains,
                     const Lanes &lanes) const {
  auto magnitude = [&](Val x) { return code.make<math::AbsFOp>(x.value()); };
  for (int64_t i = 0; i < columns; ++i) {
    Buffer sum = sums.advance((floorDiv(row, 2) * columns + i) * width);
    Val pair = magnitude(pixels[2 * i]) + magnitude(pixels[2 * i + 1]);
    sum.store(0, fma(lanes.keep(pair, 0), gains, sum.load(0, lanes.count)));
  }
}

Val PatchMeter::isEven(ShapeRef place) const {
  // An output's error is about 1e-6 of the patch's peak, so this ratio keeps it
  // within about 1e-4 of what its own window holds.
  constexpr double kMostRatio = 128;
  // Well below where a transform could overflow.
  constexpr double kLargestPeak = 0x1p60;
  Accumulator peaks(code, Fn::Max, sums.element, width);
  for (int64_t square = 0; square < rows * columns; ++square)
    peaks.add(sums.load(square * width, width));
  Val peak = peaks.total(), even = peak < kLargestPeak;
  Val least = peak * (1 / kMostRatio);
  // At the end of an axis, some squares lie past the last window.
  auto isInAWindow = [&](const PatchAxis &along, int64_t square) {
    Extent inputs =
        along.outputsFrom(place[along.axis]) + along.scheme.taps - 1;
    return code.lessEqual(square == 0 ? inputs : 2 * square + 2, inputs);
  };
  for (int64_t square = 0; square < rows * columns; ++square) {
    Val isUsed = isInAWindow(patches.down, square / columns) &
                 isInAWindow(patches.across, square % columns);
    even =
        even & (anyLane(least <= sums.load(square * width, width)) | ~isUsed);
  }
  return even;
}

} // namespace onnxc::cpu
