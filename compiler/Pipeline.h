//===- Pipeline.h - The passes of each phase --------------------*- C++ -*-===//

#ifndef ONNXC_COMPILER_PIPELINE_H
#define ONNXC_COMPILER_PIPELINE_H

#include "compiler/Options.h"
#include "mlir/Pass/PassManager.h"

namespace onnxc {

/// `passes` runs on the module, which has `target` attached.
void addPasses(Phase phase, const Options &options, const Target &target,
               mlir::OpPassManager &passes);

} // namespace onnxc

#endif // ONNXC_COMPILER_PIPELINE_H
