//===- Staircase.cpp - A rounding function, in fixed point ----------------===//

#include "lowering/nn/integers/Staircase.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

#include <cmath>

using namespace mlir;
using onnxc::symbolic::Interval;

namespace onnxc::nn {

Staircase Staircase::of(Interval domain, Interval levels,
                        function_ref<int64_t(int64_t)> function) {
  Staircase stairs{domain, {}};
  int64_t below = domain.min - 1;
  for (int64_t level = levels.min + 1; level <= levels.max; ++level) {
    for (int64_t at = domain.max + 1; at - below > 1;) {
      int64_t middle = below + (at - below) / 2;
      (function(middle) < level ? below : at) = middle;
    }
    stairs.steps.push_back({level, below, below + 1});
  }
  return stairs;
}

/// Each step asks for an offset of at least one number, and below another. This
/// is the offset that disappoints the fewest.
static int64_t bestOffset(const Staircase &stairs, int64_t slope,
                          int64_t shift) {
  SmallVector<int64_t> floors, ceilings;
  for (const Staircase::Step &step : stairs.steps) {
    int64_t height = step.level << shift;
    if (step.firstAt <= stairs.domain.max)
      floors.push_back(height - step.firstAt * slope);
    if (step.lastBelow >= stairs.domain.min)
      ceilings.push_back(height - step.lastBelow * slope);
  }
  llvm::sort(floors);
  llvm::sort(ceilings);
  int64_t best = ceilings.empty() ? 0 : ceilings.front() - 1;
  size_t fewest = floors.size() + 1;
  for (auto [i, offset] : llvm::enumerate(floors)) {
    size_t unmet = floors.size() - 1 - i +
                   (llvm::upper_bound(ceilings, offset) - ceilings.begin());
    if (unmet < fewest)
      std::tie(best, fewest) = std::pair(offset, unmet);
  }
  return best;
}

std::optional<Line> fitOffset(const Staircase &stairs, int64_t slope,
                              int64_t shift) {
  auto [least, most] = stairs.domain;
  Line line{slope, bestOffset(stairs, slope, shift), shift, {}};
  if (!llvm::isInt<32>(line.halfSteps(least)) ||
      !llvm::isInt<32>(line.halfSteps(most)))
    return std::nullopt;
  llvm::SmallDenseSet<int64_t> taken;
  for (const Staircase::Step &step : stairs.steps) {
    int64_t reached = std::clamp(
        llvm::divideCeilSigned((step.level << shift) - line.offset, slope),
        least, most + 1);
    if (reached > step.firstAt)
      line.corrections.push_back({step.firstAt, reached - step.firstAt, 1});
    else if (reached <= step.lastBelow)
      line.corrections.push_back({reached, step.lastBelow + 1 - reached, -1});
    else
      continue;
    const Line::Correction &added = line.corrections.back();
    int64_t place = line.halfSteps(added.first);
    if (line.halfSteps(added.first + added.count - 1) != place ||
        !taken.insert(place).second)
      return std::nullopt;
  }
  return line;
}

std::optional<Line> fitLine(const Staircase &stairs, double rise) {
  // With these, no term over 32-bit integers and 8-bit levels passes 2^61.
  constexpr int kSlopeBits = 30, kMostShift = 53;
  // Two roundings to f32 can tilt the steps by 2^-23 of the slope.
  constexpr int64_t kTries = 49, kTilt = 6;
  if (!std::isnormal(rise) || std::ilogb(rise) >= kSlopeBits - 2)
    return std::nullopt;
  int shift = std::min(kSlopeBits - 1 - std::ilogb(rise), kMostShift);
  int64_t nominal = std::llround(std::ldexp(rise, shift));
  std::optional<Line> best;
  for (int64_t i = 0; i < kTries && !(best && best->corrections.empty()); ++i) {
    int64_t tilt = (i % 2 ? i + 1 : -i) / 2 * kTilt;
    std::optional<Line> line =
        fitOffset(stairs, std::max<int64_t>(nominal + tilt, 1), shift);
    if (line && (!best || line->corrections.size() < best->corrections.size()))
      best = line;
  }
  return best;
}

} // namespace onnxc::nn
