//===- Configure.cpp - Gives each kernel its variants ---------------------===//
//
// The host runs the first variant whose condition holds. They are listed from
// the best CPU level to the least, and within a level from few rows to many:
//
//     level <= 0 and rows <= 2:   AVX-512, a wide and flat tile
//     level <= 0:                 AVX-512, the tile for large products
//     rows <= 1:                  AVX2, ...
//
//===----------------------------------------------------------------------===//

#include "codegen/cpu/Passes.h"
#include "codegen/cpu/configure/Algorithm.h"
#include "codegen/cpu/configure/Choice.h"
#include "codegen/elemental/Product.h"
#include "codegen/schedule/Dispatch.h"
#include "codegen/schedule/Variants.h"
#include "dialects/nn/Rewriting.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {
#define GEN_PASS_DEF_CONFIGURE
#include "codegen/cpu/Passes.h.inc"

namespace {

/// What gets a configuration: a kernel's anchors, or else the op itself.
SmallVector<Operation *> stagesOf(Operation *op) {
  auto kernel = dyn_cast<KernelOp>(op);
  SmallVector<Operation *> anchors;
  if (kernel)
    anchors = anchorsOf(kernel);
  return anchors.empty() ? SmallVector{op} : anchors;
}

/// Whether instructions for dot products could serve `op`.
bool multipliesNarrowTypes(Operation *op) {
  if (packingOf(op) && packingOf(op).getLayout() == WeightLayout::Blocks)
    return true;
  return isa<MatmulOp, ConvOp>(op) &&
         (elementTypeOf(op->getResult(0)).isInteger(32) ||
          elementTypeOf(op->getOperand(0)).isBF16());
}

/// The extent that a kernel's variants depend on. Only a product's rows, or the
/// queries of attention, change its best tile by much.
Extent sizeOf(Operation *firstStage) {
  if (auto attention = dyn_cast<AttentionOp>(firstStage))
    return shapeOf(attention.getQuery())[2];
  return packingOf(firstStage) ? elemental::Product(firstStage).rows : 1;
}

/// The variants of a kernel for one level, given each stage's candidates.
SmallVector<VariantAttr> variantsBySize(Operation *firstStage,
                                        ArrayRef<Candidates> stages,
                                        bool hasOneVariant) {
  auto quickest = [&](const Sample &sample) {
    SmallVector<Attribute> configs;
    for (const Candidates &stage : stages)
      configs.push_back(stage.cheapest(sample));
    return ArrayAttr::get(firstStage->getContext(), configs);
  };
  auto cycles = [&](ArrayAttr configs, const Sample &sample) {
    double total = 0;
    for (auto [stage, config] :
         llvm::zip(stages, configs.getAsRange<ConfigAttr>()))
      total += stage.algorithmOf(config).cost(config, sample);
    return total;
  };
  // A decoder's step and a chunk of streamed audio have very few rows, but an
  // image of a few pixels is rare.
  constexpr double kUsualSaving = 4e3, kImageSaving = 250e3;
  auto conv = dyn_cast<ConvOp>(firstStage);
  bool isImage = conv && conv.getWindow().size() > 1;
  Extent rows = hasOneVariant ? 1 : sizeOf(firstStage);
  return schedule::chooseVariants(
      rows, {quickest, cycles, isImage ? kImageSaving : kUsualSaving});
}

struct Configure : impl::ConfigureBase<Configure> {
  using ConfigureBase::ConfigureBase;

  void runOnOperation() override {
    SmallVector<Target, 1> levels = levelsOf(getOperation());
    if (plain)
      for (Target &level : levels)
        level.vectorBytes = 1;
    // The cost of elementwise work is slow to find, and depends on nothing
    // outside its kernel.
    llvm::StringMap<SmallVector<VariantAttr>> known;
    for (Operation *op : graphOps(getOperation())) {
      if (!isa<KernelOp, RoutineOp>(op))
        continue;
      SmallVector<VariantAttr> own;
      bool isElementwise = isa<KernelOp>(stagesOf(op).front());
      auto &variants = isElementwise ? known[schedule::fingerprint(op)] : own;
      if (variants.empty() && failed(configure(op, levels, variants)))
        return signalPassFailure();
      setVariants(op, variants);
    }
  }

  LogicalResult configure(Operation *op, ArrayRef<Target> levels,
                          SmallVectorImpl<VariantAttr> &variants) const {
    SmallVector<Operation *> stages = stagesOf(op);
    for (int64_t level = 0; level < std::ssize(levels); ++level) {
      // A level that only adds dot products to the next serves few kernels.
      bool isLast = level + 1 == std::ssize(levels);
      if (!isLast && levels[level].cpu == levels[level + 1].cpu &&
          llvm::none_of(stages, multipliesNarrowTypes))
        continue;
      SmallVector<Candidates, 0> candidates;
      for (Operation *stage : stages) {
        Workload workload{stage, levels[level], level, plain,
                          /*isChained=*/stages.size() > 1};
        workload.mayUseWinograd = winograd;
        if (candidates.emplace_back(workload, candidate).empty())
          return stage->emitOpError("has no configuration for ")
                 << levels[level].cpu;
      }
      // An x86 without AVX is too rare to repay the code of further variants.
      bool isLastResort = isLast && level > 0 && levels[level].isX86() &&
                          !levels[level].has("avx");
      SmallVector<VariantAttr> bySize =
          variantsBySize(stages.front(), candidates, isLastResort);
      if (tuning && isa<KernelOp>(op))
        applyPicks(stages, candidates, levels[level], bySize);
      for (VariantAttr variant : bySize)
        variants.push_back(isLast ? variant
                                  : schedule::addCondition(
                                        variant, level - schedule::level()));
    }
    return success();
  }

  void applyPicks(ArrayRef<Operation *> stages, ArrayRef<Candidates> candidates,
                  const Target &level,
                  MutableArrayRef<VariantAttr> variants) const {
    for (auto [index, stage] : llvm::enumerate(stages))
      if (tuning->level.matches(level, stage))
        tuning->reconfigure(stage, index, optionsOf(candidates[index]),
                            sizeOf(stages.front()), variants);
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

} // namespace onnxc::cpu
