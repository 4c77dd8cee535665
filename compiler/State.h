//===- State.h - Inputs and outputs that share a buffer ---------*- C++ -*-===//

#ifndef ONNXC_COMPILER_STATE_H
#define ONNXC_COMPILER_STATE_H

#include "compiler/Options.h"
#include "mlir/IR/BuiltinOps.h"

namespace onnxc {

/// Checks each pair against the types of the lowered @main, and gives both its
/// argument and its result the other's index as `nn.state`.
mlir::LogicalResult pairStates(mlir::ModuleOp module,
                               llvm::ArrayRef<StateOption> states);

} // namespace onnxc

#endif // ONNXC_COMPILER_STATE_H
