//===- Tuning.cpp - Measured picks among the candidates -------------------===//

#include "codegen/schedule/Tuning.h"

#include "codegen/schedule/Signature.h"

#include "llvm/TargetParser/Triple.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::schedule {

Level Level::of(const Target &target) {
  llvm::Triple triple(target.triple);
  return {target.cpu, llvm::Triple::getArchTypeName(triple.getArch()).str(),
          target.vectorBytes, target.integersPerDot, target.halvesPerDot};
}

bool Level::hasVectorsOf(const Target &target) const {
  return architecture == of(target).architecture &&
         vectorBytes == target.vectorBytes;
}

bool Level::matches(const Target &target, Operation *op) const {
  if (!hasVectorsOf(target))
    return false;
  if (!isa<MatmulOp, ConvOp>(op))
    return true;
  if (elementTypeOf(op->getResult(0)).isInteger(32))
    return integersPerDot == target.integersPerDot;
  return !elementTypeOf(op->getOperand(0)).isBF16() ||
         halvesPerDot == target.halvesPerDot;
}

Attribute cheapestOf(const OptionList &options, const Sample &sample,
                     function_ref<bool(const Choice &)> wanted) {
  const Option *best = nullptr;
  for (const Option &option : options)
    if (wanted(option.choice) &&
        (!best || option.cycles(sample) < best->cycles(sample)))
      best = &option;
  return best ? best->config : nullptr;
}

static void addOffers(Survey &survey, const OptionList &options,
                      const Extent &size) {
  for (const Option &option : options) {
    if (llvm::any_of(survey.offers, [&](const Survey::Offer &offer) {
          return offer.choice == option.choice;
        }))
      continue;
    Survey::Offer &offer = survey.offers.emplace_back(option.choice);
    for (const Sample &sample : samplesOver(size))
      offer.cycles.emplace(sample(size), option.cycles(sample));
  }
}

Attribute Tuning::lookUp(Operation *op, const OptionList &options,
                         const Extent &size) {
  std::string signature = signatureOf(op);
  if (takesSurveys)
    addOffers(surveys[signature], options, size);
  auto pick = picks.find(signature);
  if (pick == picks.end())
    return nullptr;
  Attribute config = cheapestOf(options, Sample(), [&](const Choice &choice) {
    return choice == pick->second.choice;
  });
  if (config)
    obeyed.insert(signature);
  return config;
}

/// The largest value of `size` that `variant` serves. Its condition, if it has
/// one, is the margin `limit - size`.
static double limitOf(VariantAttr variant, const Extent &size) {
  ShapeAttr when = variant.getWhen();
  return when ? Sample()(when.getExtents().front() + size) : INFINITY;
}

void Tuning::reconfigure(Operation *op, size_t stage, const OptionList &options,
                         const Extent &size,
                         MutableArrayRef<VariantAttr> variants) {
  std::string signature = signatureOf(op);
  sizes[op] = size;
  if (takesSurveys)
    for (VariantAttr variant : variants)
      for (const Option &option : options)
        if (option.config == variant.getConfigs()[stage])
          surveys[signature].defaults.emplace(limitOf(variant, size),
                                              option.choice);

  Attribute config = lookUp(op, options, size);
  if (!config)
    return;
  // The last variant has no limit, so one is found.
  VariantAttr &serving = *llvm::find_if(variants, [&](VariantAttr variant) {
    return double(picks.at(signature).size) <= limitOf(variant, size);
  });
  SmallVector<Attribute> configs(serving.getConfigs().getValue());
  configs[stage] = config;
  serving = VariantAttr::get(op->getContext(), serving.getWhen(),
                             ArrayAttr::get(op->getContext(), configs));
}

} // namespace onnxc::schedule
