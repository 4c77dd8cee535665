//===- Passes.h - Target-independent passes on nn ---------------*- C++ -*-===//

#ifndef ONNXC_LOWERING_NN_PASSES_H
#define ONNXC_LOWERING_NN_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace onnxc::nn {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "lowering/nn/Passes.h.inc"

} // namespace onnxc::nn

#endif // ONNXC_LOWERING_NN_PASSES_H
