//===- Algorithm.cpp - Candidates, and what they cost ---------------------===//

#include "codegen/cpu/configure/Algorithm.h"

#include <cmath>

using namespace mlir;

namespace onnxc::cpu {

ConfigAttr Workload::configure(const Choices &choices) const {
  return ConfigAttr::get(op->getContext(), choices.algorithm, level,
                         choices.axis, choices.rows, choices.columns,
                         choices.microkernel, choices.packing, choices.staging,
                         choices.block, choices.parts, choices.prefetch);
}

Candidates::Candidates(const Workload &workload, int64_t forced) {
  // A routine brings its own loops, so there is nothing to choose.
  if (isa<nn::RoutineOp>(workload.op))
    all[workload.configure({.algorithm = AlgorithmKind::Routine})] = nullptr;
  for (auto create :
       {createDirect, createWinograd, createDotProducts, createSlidingWindow,
        createRowPasses, createReduction, createElementwise})
    if (std::unique_ptr<Algorithm> algorithm = create(workload)) {
      for (ConfigAttr candidate : algorithm->candidates())
        all.try_emplace(candidate, algorithm.get());
      algorithms.push_back(std::move(algorithm));
    }
  if (forced < 0 || all.empty())
    return;
  auto kept = all.begin()[forced % all.size()];
  all.clear();
  all.insert(kept);
}

ConfigAttr Candidates::cheapest(const Sample &sample) const {
  ConfigAttr best = all.front().first;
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

} // namespace onnxc::cpu
