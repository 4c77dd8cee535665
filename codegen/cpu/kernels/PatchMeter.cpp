//===- PatchMeter.cpp - Finds patches unfit for Winograd ------------------===//

#include "codegen/cpu/kernels/PatchMeter.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {

PatchMeter::PatchMeter(Code &code, int64_t size, int64_t width)
    : code(code), squares(size / 2), width(width),
      sums(code.stack(squares * squares * width, code.getF32Type())) {}

void PatchMeter::clear() const {
  Val zero = code.get(0, kernel::withLanes(sums.element, width));
  for (int64_t square = 0; square < squares * squares; ++square)
    sums.store(square * width, zero);
}

void PatchMeter::add(const Extent &row, ValsRef pixels, Val gains,
                     const Lanes &lanes) const {
  auto magnitude = [&](Val x) { return code.make<math::AbsFOp>(x.value()); };
  for (int64_t i = 0; i < squares; ++i) {
    Buffer sum = sums.advance((floorDiv(row, 2) * squares + i) * width);
    Val pair = magnitude(pixels[2 * i]) + magnitude(pixels[2 * i + 1]);
    sum.store(0, fma(lanes.keep(pair, 0), gains, sum.load(0, lanes.count)));
  }
}

Val PatchMeter::isEven(const Extent &rows, const Extent &columns) const {
  // An output's error is about 1e-6 of the patch's peak, so this ratio keeps it
  // within about 1e-4 of what its own window holds.
  constexpr double kMostRatio = 128;
  // Well below where a transform could overflow.
  constexpr double kLargestPeak = 0x1p60;
  Accumulator peaks(code, Fn::Max, sums.element, width);
  for (int64_t square = 0; square < squares * squares; ++square)
    peaks.add(sums.load(square * width, width));
  Val peak = peaks.total(), even = peak < kLargestPeak;
  Val least = peak * (1 / kMostRatio);
  for (int64_t square = 0; square < squares * squares; ++square) {
    // Along each axis, output 2i - 1 is the first that relies on square i.
    Val isUsed = code.lessEqual(square / squares * 2, rows) &
                 code.lessEqual(square % squares * 2, columns);
    even =
        even & (anyLane(least <= sums.load(square * width, width)) | ~isUsed);
  }
  return even;
}

} // namespace onnxc::cpu
