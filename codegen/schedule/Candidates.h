//===- Candidates.h - Picks among a kernel's configurations -----*- C++ -*-===//
//
// `Config` is a back end's attribute: #cpu.config or #gpu.config.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_CODEGEN_SCHEDULE_CANDIDATES_H
#define ONNXC_CODEGEN_SCHEDULE_CANDIDATES_H

#include "dialects/nn/Builder.h"
#include "support/symbolic/Sample.h"

#include "llvm/ADT/MapVector.h"

#include <cmath>

namespace onnxc::schedule {

/// One way to compute one op.
template <typename Config>
class Algorithm {
public:
  virtual ~Algorithm() = default;

  /// All are correct. Where costs are equal, the earlier one is taken.
  virtual llvm::SmallVector<Config> candidates() const = 0;
  /// In cycles, at the extents of `sample`. A candidate that costs 0 is taken
  /// without a look at the rest.
  virtual double cost(Config candidate, const nn::Sample &sample) const = 0;
  /// Before fusion: lays out the operands for `candidate`. Gives the tensor
  /// that replaces the op, or null if that stays.
  virtual nn::Tensor apply(Config candidate) const { return {}; }
};

/// The candidates of all algorithms for one op.
template <typename Config>
class Candidates {
public:
  bool empty() const { return all.empty(); }
  auto configs() const { return llvm::make_first_range(all); }
  const Algorithm<Config> &algorithmOf(Config candidate) const {
    return *all.lookup(candidate);
  }

  Config cheapest(const nn::Sample &sample) const {
    Config best = all.front().first;
    if (all.size() == 1)
      return best;
    double least = INFINITY;
    for (auto [candidate, algorithm] : all) {
      if (double cost = algorithm->cost(candidate, sample); cost < least) {
        best = candidate;
        least = cost;
      }
      if (least == 0)
        break;
    }
    return best;
  }

protected:
  /// Adds the candidates of `algorithm`, which may be null.
  void add(std::unique_ptr<Algorithm<Config>> algorithm) {
    if (!algorithm)
      return;
    for (Config candidate : algorithm->candidates())
      all.try_emplace(candidate, algorithm.get());
    algorithms.push_back(std::move(algorithm));
  }

  /// Unless `number` is negative, keeps only that candidate, modulo their
  /// count.
  void force(int64_t number) {
    if (number < 0 || all.empty())
      return;
    auto kept = all.begin()[number % all.size()];
    all.clear();
    all.insert(kept);
  }

  llvm::SmallMapVector<Config, const Algorithm<Config> *, 8> all;

private:
  llvm::SmallVector<std::unique_ptr<Algorithm<Config>>, 2> algorithms;
};

} // namespace onnxc::schedule

#endif // ONNXC_CODEGEN_SCHEDULE_CANDIDATES_H
