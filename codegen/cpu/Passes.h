//===- Passes.h - From nn to CPU kernels ------------------------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_CPU_PASSES_H
#define ONNXC_CODEGEN_CPU_PASSES_H

#include "codegen/cpu/Config.h"
#include "dialects/kernel/Kernel.h"
#include "dialects/nn/FusionPolicy.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace onnxc::schedule {
class Tuning;
} // namespace onnxc::schedule

namespace onnxc::cpu {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "codegen/cpu/Passes.h.inc"

std::shared_ptr<nn::FusionPolicy> createFusionPolicy();

/// These prefer the picks of `tuning`, which may be null, to the cost model's.
std::unique_ptr<mlir::Pass> createPackWeights(PackWeightsOptions options,
                                              schedule::Tuning *tuning);
std::unique_ptr<mlir::Pass> createConfigure(ConfigureOptions options,
                                            schedule::Tuning *tuning);

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_PASSES_H
