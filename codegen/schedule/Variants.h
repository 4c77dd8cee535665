//===- Variants.h - Configurations for a range of sizes ---------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_SCHEDULE_VARIANTS_H
#define ONNXC_CODEGEN_SCHEDULE_VARIANTS_H

#include "dialects/nn/NN.h"
#include "support/symbolic/Sample.h"

namespace onnxc::schedule {

/// What a back end knows of one kernel's configurations. Each `ArrayAttr` is
/// the `configs` of a variant.
struct CostModel {
  llvm::function_ref<mlir::ArrayAttr(const nn::Sample &)> quickest;
  llvm::function_ref<double(mlir::ArrayAttr, const nn::Sample &)> cycles;
  /// A further variant must save so many cycles to be worth its code.
  double leastSaving = 0;
  size_t mostVariants = 4;
};

/// Variants that cover the whole range of `size`, such as a product's rows.
///
/// The last is the quickest at the top of the range. Going up from the bottom,
/// another is added wherever all that there are would be much slower, and
/// serves up to the size at which the last catches up.
llvm::SmallVector<nn::VariantAttr> chooseVariants(const nn::Extent &size,
                                                  const CostModel &model);

/// `variant`, used only where `margin` is not negative either.
nn::VariantAttr addCondition(nn::VariantAttr variant, const nn::Extent &margin);

} // namespace onnxc::schedule

#endif // ONNXC_CODEGEN_SCHEDULE_VARIANTS_H
