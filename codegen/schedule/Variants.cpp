//===- Variants.cpp - Configurations for a range of sizes -----------------===//

#include "codegen/schedule/Variants.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::schedule {

constexpr double kLeastSpeedup = 1.4;

VariantAttr addCondition(VariantAttr variant, const Extent &margin) {
  Shape margins = {margin};
  if (ShapeAttr when = variant.getWhen())
    llvm::append_range(margins, when.getExtents());
  MLIRContext *context = variant.getContext();
  return VariantAttr::get(context, ShapeAttr::get(context, margins),
                          variant.getConfigs());
}

SmallVector<VariantAttr> chooseVariants(const Extent &size,
                                        const CostModel &model) {
  auto always = [](ArrayAttr configs) {
    return VariantAttr::get(configs.getContext(), nullptr, configs);
  };
  ArrayAttr large = model.quickest(Sample());
  if (size.isConstant())
    return {always(large)};

  SmallVector<VariantAttr> variants;
  for (const Sample &sample : samplesOver(size)) {
    if (sample(size) >= std::min<double>(Sample()(size), kUnbounded))
      break;
    auto upToHere = [&](ArrayAttr configs) {
      return addCondition(always(configs), int64_t(sample(size)) - size);
    };
    ArrayAttr best = model.quickest(sample);
    ArrayAttr latest = variants.empty() ? large : variants.back().getConfigs();
    double ofBest = model.cycles(best, sample),
           ofLatest = model.cycles(latest, sample),
           ofLarge = model.cycles(large, sample);
    double otherwise = std::min(ofLatest, ofLarge);
    if (otherwise >= ofBest * kLeastSpeedup &&
        otherwise - ofBest > model.leastSaving &&
        variants.size() + 1 < model.mostVariants)
      variants.push_back(upToHere(best));
    else if (ofLatest < ofLarge)
      variants.back() = upToHere(latest);
    else
      break;
  }
  variants.push_back(always(large));
  return variants;
}

} // namespace onnxc::schedule
