//===- PackWeights.cpp - Chooses each product's algorithm -----------------===//

#include "codegen/gpu/Passes.h"
#include "codegen/gpu/configure/Algorithm.h"
#include "dialects/nn/Rewriting.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {
#define GEN_PASS_DEF_PACKWEIGHTS
#include "codegen/gpu/Passes.h.inc"

namespace {

struct PackWeights : impl::PackWeightsBase<PackWeights> {
  using PackWeightsBase::PackWeightsBase;

  void runOnOperation() override {
    Gpu gpu = gpuOf(getOperation());
    auto pack = [&](nn::Builder &builder, Operation *op) -> Tensor {
      if (!isa<MatmulOp, ConvOp, PoolOp>(op) || packingOf(op))
        return {};
      Workload workload(op, gpu, tf32);
      workload.plain = plain;
      workload.builder = &builder;
      Candidates candidates(workload, candidate);
      // One layout has to serve all sizes, so it is chosen for the largest,
      // where most time is at stake.
      ConfigAttr best = candidates.cheapest(Sample());
      return candidates.algorithmOf(best).apply(best);
    };
    if (failed(rewriteGraph(getOperation(), pack)))
      signalPassFailure();
  }
};

} // namespace
} // namespace onnxc::gpu
