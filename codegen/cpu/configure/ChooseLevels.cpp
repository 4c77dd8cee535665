//===- ChooseLevels.cpp - Lists the CPUs that a model gets code for -------===//

#include "codegen/cpu/Passes.h"
#include "codegen/target/Target.h"
#include "dialects/nn/NN.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {
#define GEN_PASS_DEF_CHOOSELEVELS
#include "codegen/cpu/Passes.h.inc"

namespace {

/// The narrow types that a model multiplies.
struct NarrowProducts {
  explicit NarrowProducts(ModuleOp module) {
    module.walk([&](Operation *op) {
      if (!packingOf(op))
        return;
      Type input = elementTypeOf(op->getOperand(0));
      hasBytes |= input.isUnsignedInteger(8) &&
                  input != elementTypeOf(op->getResult(0));
      hasBytes |= packingOf(op).getLayout() == WeightLayout::Blocks;
      hasHalves |= input.isBF16();
    });
  }

  bool hasBytes = false, hasHalves = false;
};

/// `level`, after its extensions by the dot-product instructions that the model
/// can use and that CPUs of this level may have.
SmallVector<Target, 1> withExtensions(Target level,
                                      const NarrowProducts &products) {
  SmallVector<Target, 1> all = {level};
  auto extend = [&](StringRef feature) {
    level.features += (level.features.empty() ? "+" : ",+") + feature.str();
    all.insert(all.begin(), level);
  };
  bool isWide = level.has("avx512vl");
  if (products.hasBytes && level.integersPerDot != 4 && level.has("avx2") &&
      (isWide || !level.has("avx512f"))) {
    level.integersPerDot = 4;
    extend(isWide ? "avx512vnni" : "avxvnni");
  }
  if (products.hasHalves && level.halvesPerDot != 2 && isWide) {
    level.halvesPerDot = 2;
    extend("avx512bf16");
  }
  return all;
}

struct ChooseLevels : impl::ChooseLevelsBase<ChooseLevels> {
  void runOnOperation() override {
    SmallVector<Target, 1> named = Target::of(getOperation()).levels(), all;
    if (named.size() == 1)
      return;
    NarrowProducts products(getOperation());
    for (const Target &level : named)
      all.append(withExtensions(level, products));
    setLevels(getOperation(), all);
  }
};

} // namespace
} // namespace onnxc::cpu
