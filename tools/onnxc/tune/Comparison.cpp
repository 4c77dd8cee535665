//===- Comparison.cpp - Times two builds against each other ---------------===//

#include "tools/onnxc/tune/Comparison.h"

using namespace mlir;

namespace onnxc::tune {

std::vector<size_t> kernelsFor(const std::set<std::string> &ops,
                               ArrayRef<Kernel> kernels) {
  auto isMeant = [&](const std::string &op) { return ops.contains(op); };
  std::vector<size_t> numbers;
  for (auto [number, kernel] : llvm::enumerate(kernels))
    if (llvm::any_of(kernel.stages, isMeant) ||
        llvm::any_of(kernel.readers, isMeant))
      numbers.push_back(number);
  return numbers;
}

FailureOr<Comparison> Comparison::measure(Build &before, Build &after,
                                          size_t rounds) {
  Comparison result;
  result.before.kernels = before.kernels;
  result.after.kernels = after.kernels;
  for (size_t round = 0; round < rounds; ++round) {
    FailureOr<Times> first = before.time(), second = after.time();
    if (failed(first) || failed(second))
      return failure();
    result.before.rounds.push_back(*first);
    result.after.rounds.push_back(*second);
  }
  return result;
}

static double medianOf(std::vector<double> values) {
  llvm::sort(values);
  return values[values.size() / 2];
}

Change Comparison::changeOf(ArrayRef<size_t> kernelsBefore,
                            ArrayRef<size_t> kernelsAfter) const {
  auto sum = [](const Times &times, ArrayRef<size_t> kernels) {
    double total = 1e-9; // A kernel in a branch may never run.
    for (size_t number : kernels)
      total += times[number];
    return total;
  };
  std::vector<double> seconds, ratios;
  for (auto [first, second] : llvm::zip(before.rounds, after.rounds)) {
    seconds.push_back(sum(first, kernelsBefore));
    ratios.push_back(sum(second, kernelsAfter) / seconds.back());
  }
  auto wins = llvm::count_if(ratios, [](double ratio) { return ratio < 1; });
  return {medianOf(seconds), medianOf(ratios),
          double(wins) / double(ratios.size())};
}

Change Comparison::changeOf(const std::string &op) const {
  // A pick may make or break a chain, so the chain's other stages count too.
  std::set<std::string> ops = {op};
  for (const Side *side : {&before, &after})
    for (const Kernel &kernel : side->kernels)
      if (llvm::is_contained(kernel.stages, op))
        ops.insert(kernel.stages.begin(), kernel.stages.end());
  return changeOf(kernelsFor(ops, before.kernels),
                  kernelsFor(ops, after.kernels));
}

Change Comparison::changeOfModel() const {
  return changeOf(llvm::to_vector(llvm::seq(before.kernels.size() + 1)),
                  llvm::to_vector(llvm::seq(after.kernels.size() + 1)));
}

} // namespace onnxc::tune
