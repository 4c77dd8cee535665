//===- Fuse.cpp - Groups primitives into kernels --------------------------===//
//
// Three steps build a plan, and a fourth carries it out:
//
// 1. Each anchor takes the elementwise work after it (Epilogues.cpp).
// 2. Anchors that feed one another may form a chain (Chains.cpp).
// 3. Every other op joins a kernel that reads it, or starts one
// (Producers.cpp).
// 4. Each group becomes an nn.kernel (Outline.cpp).
//
//===----------------------------------------------------------------------===//

#include "dialects/nn/Rewriting.h"
#include "lowering/nn/Passes.h"
#include "lowering/nn/fusion/Plan.h"

using namespace mlir;

namespace onnxc::nn {
#define GEN_PASS_DEF_FUSE
#include "lowering/nn/Passes.h.inc"

namespace {

struct Fuse : impl::FuseBase<Fuse> {
  using FuseBase::FuseBase;

  void runOnOperation() override {
    fusion::Plan plan(getOperation(), *policy, viewsOnly);
    growEpilogues(plan);
    chainStages(plan);
    placeProducers(plan);
    outlineKernels(plan);
    eraseDeadOps(getOperation());
  }

  std::shared_ptr<FusionPolicy> policy = std::make_shared<FusionPolicy>();
};

} // namespace

std::unique_ptr<Pass> createFuse(std::shared_ptr<FusionPolicy> policy,
                                 FuseOptions options) {
  auto pass = std::make_unique<Fuse>(options);
  pass->policy = std::move(policy);
  return pass;
}

} // namespace onnxc::nn
