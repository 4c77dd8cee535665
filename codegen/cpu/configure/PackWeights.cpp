//===- PackWeights.cpp - Chooses each product's algorithm -----------------===//

#include "codegen/cpu/Passes.h"
#include "codegen/cpu/configure/Algorithm.h"
#include "codegen/cpu/configure/Choice.h"
#include "codegen/cpu/configure/TiedTables.h"
#include "codegen/cpu/configure/WinogradLimits.h"
#include "codegen/elemental/Product.h"
#include "codegen/schedule/Signature.h"
#include "codegen/target/Microcontroller.h"
#include "dialects/nn/Rewriting.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {
#define GEN_PASS_DEF_PACKWEIGHTS
#include "codegen/cpu/Passes.h.inc"

namespace {

bool awaitsAlgorithm(Operation *op) {
  if (auto attention = dyn_cast<AttentionOp>(op))
    return !attention.getPartial();
  return isa<MatmulOp, ConvOp, PoolOp>(op) && !packingOf(op);
}

/// One layout has to serve all sizes, so it is chosen for the largest, where
/// most time is at stake. A convolution's batch is the exception: weights that
/// only a large batch repays would slow every single image down.
Sample decidingSample(Operation *op) {
  if (auto conv = dyn_cast<ConvOp>(op))
    return Sample().withSmallest(shapeOf(conv.getType()).front());
  return {};
}

/// The one of `candidates`, which are for `target`, that `tuning` picks for
/// `op`; or else null. All levels share the packing that the best one chooses,
/// so a pick for a lesser level decides only the algorithm.
Attribute lookUpPick(schedule::Tuning &tuning, Operation *op,
                     const Target &target, const Candidates &candidates,
                     function_ref<Candidates(const Target &)> candidatesFor) {
  Extent rows = isa<MatmulOp, ConvOp>(op) ? elemental::Product(op).rows : 1;
  schedule::OptionList options = optionsOf(candidates);
  if (tuning.level.matches(target, op))
    return tuning.lookUp(op, options, rows);
  for (const Target &level : target.levels()) {
    if (!tuning.level.matches(level, op))
      continue;
    if (Attribute pick =
            tuning.lookUp(op, optionsOf(candidatesFor(level)), rows))
      return cheapestOf(options, decidingSample(op), [&](const auto &choice) {
        return choice.algorithm == choiceOf(cast<ConfigAttr>(pick)).algorithm;
      });
  }
  return nullptr;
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
    // Winograd's weights are several times the size of the plain ones.
    if (Microcontroller::of(target))
      winograd = false;
    DenseSet<Operation *> exactlyTested = findExactlyTested(getOperation());
    TiedTables tables(getOperation());
    auto pack = [&](nn::Builder &builder, Operation *op) -> Tensor {
      if (!awaitsAlgorithm(op))
        return {};
      auto candidatesFor = [&](const Target &level) {
        return Candidates(
            {.op = op,
             .target = level,
             .plain = plain,
             .builder = &builder,
             .mayUseWinograd = winograd && !exactlyTested.contains(op)},
            candidate);
      };
      Candidates candidates = candidatesFor(target);
      ConfigAttr best = candidates.cheapest(decidingSample(op));
      if (tuning) {
        builder.setLoc(schedule::pinSignature(op));
        if (Attribute pick =
                lookUpPick(*tuning, op, target, candidates, candidatesFor))
          best = cast<ConfigAttr>(pick);
      }
      Tensor packed = candidates.algorithmOf(best).apply(best);
      if (packed && !plain)
        tables.share(op, packed);
      return packed;
    };
    return rewriteGraph(getOperation(), pack);
  }

  schedule::Tuning *tuning = nullptr;
};

} // namespace

std::unique_ptr<Pass> createPackWeights(PackWeightsOptions options,
                                        schedule::Tuning *tuning) {
  auto pass = std::make_unique<PackWeights>(options);
  pass->tuning = tuning;
  return pass;
}

} // namespace onnxc::cpu
