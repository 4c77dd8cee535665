//===- GpuChoice.h - Which GPU, and whether the model can run on it - C++ -===//

#ifndef ONNXC_COMPILER_GPUCHOICE_H
#define ONNXC_COMPILER_GPUCHOICE_H

#include "codegen/target/Gpu.h"

namespace onnxc {

/// The GPU that `--gpu` names; `native` asks this machine's driver.
mlir::FailureOr<Gpu> findGpu(mlir::Location loc, llvm::StringRef name);

/// Refuses, by name, what a lowered model has that needs the host's memory.
mlir::LogicalResult checkRunsOnGpu(mlir::ModuleOp module);

} // namespace onnxc

#endif // ONNXC_COMPILER_GPUCHOICE_H
