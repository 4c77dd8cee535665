//===- Inputs.h - A run's inputs, from files or made up ---------*- C++ -*-===//

#ifndef ONNXC_TOOLS_ONNXC_COMMANDS_INPUTS_H
#define ONNXC_TOOLS_ONNXC_COMMANDS_INPUTS_H

#include "tools/onnxc/run/LoadedModel.h"

namespace onnxc {

/// In the model's order.
using Inputs = std::vector<std::optional<Data>>;

/// Reads `[NAME=]FILE` operands. A tensor goes to the input that NAME, its own
/// name or its file's name says, or else to the first that has nothing.
mlir::FailureOr<Inputs> readInputs(llvm::ArrayRef<std::string> operands,
                                   const LoadedModel &model,
                                   Compilation &compilation);

/// Calls `use` with those, and with samples for the rest, which it points to if
/// a run fails. An extent that nothing settles or bounds is `usual`.
mlir::LogicalResult withSamples(
    llvm::ArrayRef<std::string> operands, const LoadedModel &model,
    Compilation &compilation, int64_t usual,
    llvm::function_ref<mlir::LogicalResult(const std::vector<Data> &)> use);

} // namespace onnxc

#endif // ONNXC_TOOLS_ONNXC_COMMANDS_INPUTS_H
