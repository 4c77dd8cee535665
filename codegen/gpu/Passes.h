//===- Passes.h - From nn to GPU kernels ------------------------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_GPU_PASSES_H
#define ONNXC_CODEGEN_GPU_PASSES_H

#include "codegen/gpu/Config.h"
#include "dialects/nn/FusionPolicy.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace onnxc::gpu {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "codegen/gpu/Passes.h.inc"

std::shared_ptr<nn::FusionPolicy> createFusionPolicy();

} // namespace onnxc::gpu

#endif // ONNXC_CODEGEN_GPU_PASSES_H
