//===- Staircase.h - A rounding function, in fixed point --------*- C++ -*-===//
//
// round(float(s) * 0.004f) is a staircase over the integers s, whose steps lie
// almost on a line. So (s * slope + offset) >> shift can give the very same
// results, even though the float product is rounded on the way. Now and then
// that rounding moves a step off every such line. The few s that the best line
// gets wrong then become its corrections.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_LOWERING_NN_INTEGERS_STAIRCASE_H
#define ONNXC_LOWERING_NN_INTEGERS_STAIRCASE_H

#include "support/symbolic/Extent.h"

namespace onnxc::nn {

/// A function of the integers in `domain` that never falls.
struct Staircase {
  /// The function is below `level` up to `lastBelow`, and is not from `firstAt`
  /// on. What lies between them cannot occur. Either may be just outside the
  /// domain.
  struct Step {
    int64_t level, lastBelow, firstAt;
  };

  /// That of `function`, whose results lie in `levels`.
  static Staircase of(symbolic::Interval domain, symbolic::Interval levels,
                      llvm::function_ref<int64_t(int64_t)> function);

  symbolic::Interval domain;
  llvm::SmallVector<Step> steps;
};

struct Line {
  /// `amount` is added to the result for `count` integers from `first` on.
  struct Correction {
    int64_t first = 0, count = 0, amount = 0;
  };

  /// Twice the result, before it is clipped. That is the same for all integers
  /// of a correction, and differs from one correction to the next.
  int64_t halfSteps(int64_t s) const {
    return (s * slope + offset) >> (shift - 1);
  }

  int64_t slope, offset, shift;
  llvm::SmallVector<Correction> corrections;
};

/// The line of that slope with the fewest corrections. None if it strays from
/// the staircase by half a step, or its half steps do not fit 32 bits.
std::optional<Line> fitOffset(const Staircase &stairs, int64_t slope,
                              int64_t shift);
/// The same for a slope of about `rise` levels for each integer.
std::optional<Line> fitLine(const Staircase &stairs, double rise);

} // namespace onnxc::nn

#endif // ONNXC_LOWERING_NN_INTEGERS_STAIRCASE_H
