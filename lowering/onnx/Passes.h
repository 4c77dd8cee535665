//===- Passes.h - Passes on the onnx dialect --------------------*- C++ -*-===//

#ifndef ONNXC_LOWERING_ONNX_PASSES_H
#define ONNXC_LOWERING_ONNX_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace onnxc {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "lowering/onnx/Passes.h.inc"

} // namespace onnxc

#endif // ONNXC_LOWERING_ONNX_PASSES_H
