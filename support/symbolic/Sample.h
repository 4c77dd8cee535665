//===- Sample.h - Values for symbols, to estimate costs at ------*- C++ -*-===//

#ifndef ONNXC_SUPPORT_SYMBOLIC_SAMPLE_H
#define ONNXC_SUPPORT_SYMBOLIC_SAMPLE_H

#include "support/symbolic/Extent.h"

namespace onnxc::symbolic {

/// One point in the ranges of the symbols. A cost model is asked about several,
/// so that no decision rests on a guess at a dynamic extent.
class Sample {
public:
  /// Every symbol is at the top of its range.
  Sample() = default;

  /// The same point, but with the symbols of `extent` at their least values
  /// above zero.
  Sample withSmallest(const Extent &extent) const;
  Sample with(const Extent &symbol, int64_t value) const;

  /// The value of `extent` here, which may be too large for an integer.
  double operator()(const Extent &extent) const;

private:
  double valueOf(const Atom &atom) const;

  llvm::SmallVector<std::pair<std::string, int64_t>, 2> values;
};

/// Points at which `extent` goes from small to large: its symbols take turns to
/// grow by half, up to some thousands. Other symbols are at their largest.
llvm::SmallVector<Sample, 0> samplesOver(const Extent &extent);

} // namespace onnxc::symbolic

#endif // ONNXC_SUPPORT_SYMBOLIC_SAMPLE_H
