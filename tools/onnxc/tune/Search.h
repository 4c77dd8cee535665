//===- Search.h - Finds the quickest candidate of each op -------*- C++ -*-===//
//
// A kernel is timed in its model, where the caches hold what they will hold in
// use. Each trial compiles the model with the next candidate of every op at
// once, and compares that with the default build, kernel by kernel. The best of
// many noisy times is too good to be true, so the winners are timed afresh
// before they are picked.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_TOOLS_ONNXC_TUNE_SEARCH_H
#define ONNXC_TOOLS_ONNXC_TUNE_SEARCH_H

#include "tools/onnxc/tune/Comparison.h"

#include <chrono>

namespace onnxc::tune {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

struct Settings {
  Options options;
  schedule::Level level;
  size_t threads;
  /// By how much a trial's outputs may differ from the default build's.
  Tolerance tolerance;
  /// The budget includes the compile of the default build.
  Clock::time_point start;
  Seconds budget;
};

/// A pick that beats the cost model's choice.
struct Gain {
  std::string op;
  schedule::Pick pick;
  schedule::Choice replaced;
  Change change;
};

struct Outcome {
  /// The largest saving first.
  std::vector<Gain> gains;
  /// Which candidates must not be picked, and why.
  std::vector<std::string> faults;
  Change ofModel;
  size_t tried = 0, candidates = 0;
};

schedule::Picks picksOf(llvm::ArrayRef<Gain> gains);

/// `usual` is the default build, and `surveys` are those of its compile. Only
/// its own failure is an error, which goes to `loc`.
mlir::FailureOr<Outcome>
search(const Settings &settings, Build &usual,
       const std::map<std::string, schedule::Survey> &surveys,
       llvm::ArrayRef<Data> inputs, mlir::Location loc);

} // namespace onnxc::tune

#endif // ONNXC_TOOLS_ONNXC_TUNE_SEARCH_H
