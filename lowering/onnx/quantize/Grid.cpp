//===- Grid.cpp - Chooses a tensor's range from its histogram -------------===//

#include "lowering/onnx/quantize/Grid.h"

#include "llvm/ADT/STLExtras.h"

#include <cmath>

namespace onnxc {
namespace {

/// The histogram in ascending order, without the zeros, which lose nothing.
class Distribution {
public:
  explicit Distribution(const Statistics &statistics) {
    for (auto [number, count] : statistics.histogram)
      if (auto [low, high] = statistics.edgesOf(number); low != 0 && high != 0)
        bins.push_back({low, high, double(count)});
    llvm::sort(bins, [](const Bin &a, const Bin &b) {
      return a.low + a.high < b.low + b.high;
    });
    for (Bin &bin : bins)
      bin.before = std::exchange(total, total + bin.count);
  }

  bool empty() const { return bins.empty(); }

  /// The narrowest range that leaves out at most `share` at either end.
  Grid without(double share) const {
    auto first = llvm::find_if(bins, [&](const Bin &bin) {
      return bin.before + bin.count > share * total;
    });
    auto last = llvm::find_if(bins, [&](const Bin &bin) {
      return bin.before + bin.count >= (1 - share) * total;
    });
    return Grid::spanning(std::min(first->low, 0.0), std::max(last->high, 0.0));
  }

  /// Of rounding what lies inside, and clipping the rest.
  double squaredError(Grid grid) const {
    double error = total * grid.scale * grid.scale / 12;
    double low = grid.low(), high = grid.high();
    for (const Bin &bin : bins) {
      double middle = (bin.low + bin.high) / 2;
      double excess = std::max({low - middle, middle - high, 0.0});
      error += bin.count * excess * excess;
    }
    return error;
  }

  /// The Kullback-Leibler divergence of the clipped distribution from one that
  /// is flat within each step, and knows nothing of what was clipped.
  double divergence(Grid grid) const {
    constexpr int kParts = 8, kCells = kParts * Grid::kSteps;
    double width = double(grid.scale) / kParts;
    std::vector<double> inside(kCells);
    double start = countBelow(grid.low()), below = start;
    for (int cell = 0; cell < kCells; ++cell) {
      double next = countBelow(grid.low() + (cell + 1) * width);
      inside[cell] = next - std::exchange(below, next);
    }
    std::vector<double> clipped = inside;
    clipped.front() += start;
    clipped.back() += total - below;
    double sum = 0, kept = std::max(below - start, 1.0);
    for (int step = 0; step < kCells; step += kParts) {
      auto parts = llvm::ArrayRef(clipped).slice(step, kParts);
      double mass = llvm::sum_of(llvm::ArrayRef(inside).slice(step, kParts));
      auto used = double(llvm::count_if(parts, [](double p) { return p > 0; }));
      for (double part : parts)
        if (part > 0)
          sum += part / total *
                 std::log(part / total / (std::max(mass, 1e-3) / used / kept));
    }
    return sum;
  }

private:
  struct Bin {
    double low, high, count, before = 0;
  };

  double countBelow(double x) const {
    auto bin =
        llvm::partition_point(bins, [&](const Bin &b) { return b.high <= x; });
    if (bin == bins.end())
      return total;
    return bin->before +
           (x > bin->low ? bin->count * (x - bin->low) / (bin->high - bin->low)
                         : 0);
  }

  std::vector<Bin> bins;
  double total = 0;
};

/// The grid of least cost. It tries upper ends from `high` down to a sixteenth
/// of that, and then does the same for the lower end.
Grid cheapest(double low, double high, llvm::function_ref<double(Grid)> cost) {
  constexpr int kCandidates = 64;
  double least = cost(Grid::spanning(low, high));
  for (double *end : {&high, &low}) {
    double full = *end, best = full;
    for (int i = 1; i <= kCandidates && full != 0; ++i) {
      *end = full * std::exp2(-4.0 * i / kCandidates);
      if (double found = cost(Grid::spanning(low, high)); found < least) {
        least = found;
        best = *end;
      }
    }
    *end = best;
  }
  return Grid::spanning(low, high);
}

} // namespace

Grid Grid::spanning(double low, double high) {
  auto scale = float((high - low) / kSteps);
  if (!std::isnormal(scale))
    return {};
  return {scale, int(std::lround(-low / scale))};
}

Grid chooseGrid(const Statistics &statistics, const QuantizeOptions &options) {
  Distribution values(statistics);
  if (values.empty() || options.ranges == RangeMethod::MinMax)
    return Grid::spanning(statistics.min, statistics.max);
  if (options.ranges == RangeMethod::Percentile)
    return values.without(1 - options.percentile / 100);
  return cheapest(statistics.min, statistics.max, [&](Grid grid) {
    return options.ranges == RangeMethod::MSE ? values.squaredError(grid)
                                              : values.divergence(grid);
  });
}

} // namespace onnxc
