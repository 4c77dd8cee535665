//===- Passes.h - Target-independent passes on nn ---------------*- C++ -*-===//

#ifndef ONNXC_LOWERING_NN_PASSES_H
#define ONNXC_LOWERING_NN_PASSES_H

#include "dialects/nn/FusionPolicy.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace onnxc::nn {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "lowering/nn/Passes.h.inc"

/// nn-fuse, for a back end that has a policy of its own.
std::unique_ptr<mlir::Pass> createFuse(std::shared_ptr<FusionPolicy> policy,
                                       FuseOptions options);

} // namespace onnxc::nn

#endif // ONNXC_LOWERING_NN_PASSES_H
