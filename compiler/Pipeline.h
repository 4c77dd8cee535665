//===- Pipeline.h - The passes of each phase --------------------*- C++ -*-===//

#ifndef ONNXC_COMPILER_PIPELINE_H
#define ONNXC_COMPILER_PIPELINE_H

#include "compiler/Options.h"
#include "mlir/Pass/PassManager.h"

namespace onnxc {

namespace schedule {
class Tuning;
} // namespace schedule

/// `passes` runs on the module, which has `target` attached. `tuning` may be
/// null.
void addPasses(Phase phase, const Options &options, const Target &target,
               schedule::Tuning *tuning, mlir::OpPassManager &passes);

} // namespace onnxc

#endif // ONNXC_COMPILER_PIPELINE_H
