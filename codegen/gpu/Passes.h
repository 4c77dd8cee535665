//===- Passes.h - From nn to GPU kernels ------------------------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_GPU_PASSES_H
#define ONNXC_CODEGEN_GPU_PASSES_H

#include "codegen/gpu/Config.h"
#include "dialects/nn/FusionPolicy.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace onnxc::schedule {
class Tuning;
} // namespace onnxc::schedule

namespace onnxc::gpu {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "codegen/gpu/Passes.h.inc"

std::shared_ptr<nn::FusionPolicy> createFusionPolicy();

/// Configuring prefers the picks of `tuning`, which may be null, to the cost
/// model's. Packing only keeps the signatures by which those are found.
std::unique_ptr<mlir::Pass> createPackWeights(PackWeightsOptions options,
                                              schedule::Tuning *tuning);
std::unique_ptr<mlir::Pass> createConfigure(ConfigureOptions options,
                                            schedule::Tuning *tuning);

} // namespace onnxc::gpu

#endif // ONNXC_CODEGEN_GPU_PASSES_H
