//===- Passes.h - From tensors to planned memory ----------------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_SCHEDULE_PASSES_H
#define ONNXC_CODEGEN_SCHEDULE_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace onnxc::schedule {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "codegen/schedule/Passes.h.inc"

} // namespace onnxc::schedule

#endif // ONNXC_CODEGEN_SCHEDULE_PASSES_H
