//===- Budget.h - Fits a model into --ram and --flash -----------*- C++ -*-===//

#ifndef ONNXC_COMPILER_BUDGET_H
#define ONNXC_COMPILER_BUDGET_H

#include "compiler/Compilation.h"

namespace onnxc {

/// Sets `options.savings` to the quickest with which the model fits, or says
/// what stands in the way. Does nothing without a budget.
mlir::LogicalResult meetBudget(Compilation &compilation);

} // namespace onnxc

#endif // ONNXC_COMPILER_BUDGET_H
