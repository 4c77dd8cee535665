//===- SizeVariants.cpp - Which configuration serves which sizes ----------===//

#include "codegen/gpu/configure/SizeVariants.h"

#include <map>

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {
namespace {

/// The points at which `size` is 1, 8 and 64, as far as its range allows. An
/// extent such as the pixels of a layer has none: those would be tiny images.
SmallVector<Sample, 0> usualBatches(const Extent &size) {
  Shape symbols;
  size.collectSymbols(symbols);
  if (size != product(symbols))
    return {};
  Extent widest = *llvm::max_element(
      symbols, [](auto &a, auto &b) { return a.range().max < b.range().max; });
  SmallVector<Sample, 0> samples;
  for (int64_t value : {1, 8, 64})
    samples.push_back(Sample().withSmallest(size).with(widest, value));
  return samples;
}

class Chooser {
public:
  Chooser(const Extent &size, const Candidates &candidates)
      : candidates(candidates) {
    for (const Sample &sample : samplesOver(size))
      if (sample(size) < kUnbounded)
        samples[sample(size)] = sample;
    SmallVector<Sample, 0> exact = usualBatches(size);
    exact.emplace_back();
    for (const Sample &sample : exact) {
      samples[sample(size)] = sample;
      chosen[sample(size)] = candidates.cheapest(sample);
    }
    fillGaps();
  }

  SmallVector<SizeVariant> variants() const {
    SmallVector<SizeVariant> all;
    for (auto next = chosen.begin(); next != chosen.end(); ++next) {
      if (!all.empty() && all.back().config == next->second)
        continue;
      if (!all.empty())
        all.back().limit = crossover(std::prev(next)->first, next->first);
      all.push_back({next->second, std::nullopt});
    }
    return all;
  }

private:
  double cycles(ConfigAttr config, const Sample &sample) const {
    return candidates.algorithmOf(config).cost(config, sample);
  }

  void fillGaps() {
    constexpr double kLeastSpeedup = 1.4, kLeastSaving = 1000;
    constexpr size_t kMostVariants = 7;
    for (const auto &[size, sample] : samples) {
      auto above = chosen.lower_bound(size);
      if (above == chosen.end() || chosen.size() == kMostVariants)
        break;
      double otherwise = cycles(above->second, sample);
      if (above != chosen.begin())
        otherwise =
            std::min(otherwise, cycles(std::prev(above)->second, sample));
      ConfigAttr best = candidates.cheapest(sample);
      double least = cycles(best, sample);
      if (otherwise >= least * kLeastSpeedup &&
          otherwise - least > kLeastSaving)
        chosen[size] = best;
    }
  }

  /// The last size that the choice for `low` serves, before that for `high`
  /// takes over. Costs go up in steps, so the two may cross several times: this
  /// is where the product of all the speed-ups so far is greatest.
  int64_t crossover(double low, double high) const {
    double last = low, gain = 0, greatest = 0;
    for (auto next = samples.upper_bound(low); next->first < high; ++next) {
      const auto &[size, sample] = *next;
      gain += std::log(cycles(chosen.at(high), sample) /
                       cycles(chosen.at(low), sample));
      if (gain > greatest) {
        greatest = gain;
        last = size;
      }
    }
    return int64_t(last);
  }

  const Candidates &candidates;
  /// Both go by the size.
  std::map<double, Sample> samples;
  std::map<double, ConfigAttr> chosen;
};

} // namespace

SmallVector<SizeVariant> variantsOver(const Extent &size,
                                      const Candidates &candidates) {
  if (size.isConstant())
    return {{candidates.cheapest(Sample()), std::nullopt}};
  return Chooser(size, candidates).variants();
}

} // namespace onnxc::gpu
