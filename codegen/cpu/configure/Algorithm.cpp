//===- Algorithm.cpp - Candidates, and what they cost ---------------------===//

#include "codegen/cpu/configure/Algorithm.h"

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
  // No cost or tuning may decide against these. The first rounds differently,
  // and a microcontroller has no room to do without the second.
  for (auto create : {createBlockwise, createIm2col})
    if (add(create(workload)); !empty()) {
      force(forced);
      return;
    }
  for (auto create :
       {createDirect, createWinograd, createIntegerWinograd, createDotProducts,
        createAttention, createSlidingWindow, createThinConv, createRowPasses,
        createReduction, createElementwise})
    add(create(workload));
  force(forced);
}

} // namespace onnxc::cpu
