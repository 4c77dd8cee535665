//===- Configure.cpp - Gives each kernel its variants ---------------------===//
//
// No one configuration suits a product that may have one row or thousands. So a
// kernel with dynamic extents gets a few, and the host launches the first whose
// condition holds:
//
//     rows <= 2:     a team of threads for each dot product
//     rows <= 42:    tiles of 16 by 16, so that every multiprocessor has one
//     ...
//     otherwise:     tiles of 128 by 128, which load least
//
//===----------------------------------------------------------------------===//

#include "codegen/gpu/Passes.h"
#include "codegen/gpu/configure/Choice.h"
#include "codegen/gpu/configure/SizeVariants.h"
#include "codegen/schedule/Variants.h"
#include "dialects/nn/Rewriting.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {
#define GEN_PASS_DEF_CONFIGURE
#include "codegen/gpu/Passes.h.inc"

namespace {

/// The extent that tells a kernel's variants apart. What matters most is how
/// well the GPU is filled, so this is the number of independent results or
/// rows. Where that is fixed, it is the size of the input. Constant factors are
/// left out, so that the conditions read `batch <= 2`.
Extent decidingSize(const Workload &workload) {
  Operation *op = workload.op;
  if (isa<RoutineOp>(op))
    return 1;
  auto kernel = dyn_cast<KernelOp>(op);
  Shape independent = shapeOf(kernel ? coveredBy(kernel) : op->getResult(0));
  if (isa<SoftmaxOp, NormalizeOp>(op) || workload.stages.size() > 1)
    independent.pop_back();
  Extent size = product(independent);
  if (size.isConstant() && !kernel)
    size = product(shapeOf(op->getOperand(0)));
  return size.isConstant() ? size : floorDiv(size, commonFactor(size));
}

double cyclesOf(const Candidates &candidates, ArrayAttr configs,
                const Sample &sample) {
  auto config = cast<ConfigAttr>(configs[0]);
  return candidates.algorithmOf(config).cost(config, sample);
}

/// All stages of the kernel get the configuration.
ArrayAttr configsOf(const Workload &workload, Attribute config) {
  return ArrayAttr::get(config.getContext(),
                        SmallVector<Attribute>(workload.stages.size(), config));
}

SmallVector<VariantAttr> variantsBySize(const Workload &workload,
                                        const Candidates &candidates) {
  Extent size = decidingSize(workload);
  SmallVector<VariantAttr> variants;
  for (auto [config, limit] : variantsOver(size, candidates)) {
    auto always = VariantAttr::get(config.getContext(), nullptr,
                                   configsOf(workload, config));
    variants.push_back(limit ? schedule::addCondition(always, *limit - size)
                             : always);
  }
  return variants;
}

/// Puts the pick of `tuning` into the variant that it is for.
SmallVector<VariantAttr> applyPick(schedule::Tuning &tuning,
                                   const Workload &workload,
                                   const Candidates &candidates,
                                   ArrayRef<VariantAttr> usual) {
  constexpr int64_t kMostPartialResults = 1 << 28;
  SmallVector<VariantAttr> tuned(usual), variants;
  tuning.reconfigure(workload.op, /*stage=*/0, optionsOf(candidates),
                     decidingSize(workload), tuned);
  Extent results = product(shapeOf(workload.stages.back()->getResult(0)));
  for (auto [before, after] : llvm::zip(usual, tuned)) {
    auto config = cast<ConfigAttr>(after.getConfigs()[0]);
    auto variant = VariantAttr::get(config.getContext(), after.getWhen(),
                                    configsOf(workload, config));
    // A variant may serve sizes far above the measured one, whose partial
    // results no index could reach.
    Extent room = kMostPartialResults - results * config.getSplit();
    if (before == after || config.getSplit() == 1 || provesLessEqual(0, room))
      variants.push_back(variant);
    else
      variants.append({schedule::addCondition(variant, room), before});
  }
  return variants;
}

/// Reports the variant that the host launches if all symbols have `value`.
void remarkOnCycles(Operation *op, const Candidates &candidates,
                    int64_t value) {
  Shape symbols;
  collectSymbols(op, symbols);
  Sample sample;
  for (const Extent &symbol : symbols)
    sample = sample.with(symbol, value);
  auto holds = [&](VariantAttr variant) {
    return !variant.getWhen() || llvm::all_of(variant.getWhen().getExtents(),
                                              [&](const Extent &margin) {
                                                return sample(margin) >= 0;
                                              });
  };
  ArrayAttr configs = llvm::find_if(variantsOf(op), holds)->getConfigs();
  emitRemark(op->getLoc()) << llvm::formatv(
                                  "{0:F0} cycles with ",
                                  cyclesOf(candidates, configs, sample))
                                  .str()
                           << configs[0];
}

struct Configure : impl::ConfigureBase<Configure> {
  using ConfigureBase::ConfigureBase;

  void runOnOperation() override {
    Gpu gpu = gpuOf(getOperation());
    for (Operation *op : graphOps(getOperation())) {
      if (!isa<KernelOp, RoutineOp>(op))
        continue;
      Workload workload(op, gpu, tf32);
      workload.plain = plain;
      Candidates candidates(workload, candidate);
      if (candidates.empty()) {
        workload.op->emitOpError("has no configuration for ") << gpu.name;
        return signalPassFailure();
      }
      SmallVector<VariantAttr> variants = variantsBySize(workload, candidates);
      if (tuning && tuning->level.gpu == gpu.name && isa<KernelOp>(op))
        variants = applyPick(*tuning, workload, candidates, variants);
      setVariants(op, variants);
      if (estimateAt > 0)
        remarkOnCycles(op, candidates, estimateAt);
    }
  }

  schedule::Tuning *tuning = nullptr;
};

} // namespace

std::unique_ptr<Pass> createConfigure(ConfigureOptions options,
                                      schedule::Tuning *tuning) {
  auto pass = std::make_unique<Configure>(options);
  pass->tuning = tuning;
  return pass;
}

} // namespace onnxc::gpu
