//===- LaunchPlan.h - A GPU's host program as JSON --------------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_EMIT_PLAN_LAUNCHPLAN_H
#define ONNXC_CODEGEN_EMIT_PLAN_LAUNCHPLAN_H

#include "codegen/emit/Emit.h"
#include "codegen/emit/interface/Interface.h"
#include "codegen/emit/interface/Weights.h"

namespace onnxc::emit {

/// Prints the plan that docs/launch-plan.md describes, after `layOutModel`.
void printLaunchPlan(llvm::raw_ostream &os, mlir::ModuleOp module,
                     const Interface &model, const Weights &weights,
                     const Options &options);

} // namespace onnxc::emit

#endif // ONNXC_CODEGEN_EMIT_PLAN_LAUNCHPLAN_H
