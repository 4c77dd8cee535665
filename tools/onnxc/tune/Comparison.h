//===- Comparison.h - Times two builds against each other -------*- C++ -*-===//
//
// A machine's speed drifts by more than most candidates differ. So two builds
// take turns, and only the ratios within each round count.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_TOOLS_ONNXC_TUNE_COMPARISON_H
#define ONNXC_TOOLS_ONNXC_TUNE_COMPARISON_H

#include "tools/onnxc/tune/Build.h"

namespace onnxc::tune {

struct Change {
  /// Where buffers happen to lie moves a kernel's time by a percent or two.
  bool isWorthwhile() const { return ratio <= 0.97; }
  /// Of two builds that are equal, one wins 13 of 15 rounds once in 270 times.
  bool isSteady() const { return wins >= 0.85; }
  double saving() const { return seconds * (1 - ratio); }

  /// The medians of the time before, and of the time after over that.
  double seconds = 0, ratio = 1;
  /// The share of the rounds in which it was quicker after.
  double wins = 0;
};

/// The numbers of the kernels whose time depends on the picks for `ops`.
std::vector<size_t> kernelsFor(const std::set<std::string> &ops,
                               llvm::ArrayRef<Kernel> kernels);

class Comparison {
public:
  static mlir::FailureOr<Comparison> measure(Build &before, Build &after,
                                             size_t rounds);

  /// In the time of all ops with the signature `op`.
  Change changeOf(const std::string &op) const;
  Change changeOfModel() const;

private:
  struct Side {
    std::vector<Kernel> kernels;
    std::vector<Times> rounds;
  };
  Change changeOf(llvm::ArrayRef<size_t> kernelsBefore,
                  llvm::ArrayRef<size_t> kernelsAfter) const;

  Side before, after;
};

} // namespace onnxc::tune

#endif // ONNXC_TOOLS_ONNXC_TUNE_COMPARISON_H
