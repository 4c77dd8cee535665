//===- PackWeights.cpp - Chooses each product's algorithm -----------------===//

#include "codegen/cpu/Passes.h"
#include "codegen/cpu/configure/Algorithm.h"
#include "codegen/cpu/configure/WinogradLimits.h"
#include "dialects/nn/Rewriting.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {
#define GEN_PASS_DEF_PACKWEIGHTS
#include "codegen/cpu/Passes.h.inc"

namespace {

/// One layout has to serve all sizes, so it is chosen for the largest, where
/// most time is at stake. A convolution's batch is the exception: weights that
/// only a large batch repays would slow every single image down.
Sample decidingSample(Operation *op) {
  if (auto conv = dyn_cast<ConvOp>(op))
    return Sample().withSmallest(shapeOf(conv.getType()).front());
  return {};
}

struct PackWeights : impl::PackWeightsBase<PackWeights> {
  using PackWeightsBase::PackWeightsBase;

  void runOnOperation() override {
    // The second round is for the products that transform Winograd's weights.
    if (failed(packAll()) || failed(packAll()))
      signalPassFailure();
  }

  LogicalResult packAll() {
    Target target = Target::of(getOperation());
    if (plain)
      target.vectorBytes = 1;
    DenseSet<Operation *> exactlyTested = findExactlyTested(getOperation());
    auto pack = [&](nn::Builder &builder, Operation *op) -> Tensor {
      if (!isa<MatmulOp, ConvOp, PoolOp>(op) || packingOf(op))
        return {};
      Candidates candidates(
          {.op = op,
           .target = target,
           .plain = plain,
           .builder = &builder,
           .mayUseWinograd = winograd && !exactlyTested.contains(op)},
          candidate);
      ConfigAttr best = candidates.cheapest(decidingSample(op));
      return candidates.algorithmOf(best).apply(best);
    };
    return rewriteGraph(getOperation(), pack);
  }
};

} // namespace
} // namespace onnxc::cpu
