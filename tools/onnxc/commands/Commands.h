//===- Commands.h - The commands that run a model ---------------*- C++ -*-===//

#ifndef ONNXC_TOOLS_ONNXC_COMMANDS_COMMANDS_H
#define ONNXC_TOOLS_ONNXC_COMMANDS_COMMANDS_H

#include "tools/onnxc/flags/CommandLine.h"
#include "tools/onnxc/run/LoadedModel.h"

namespace onnxc {

/// These print to standard output, and report problems to the compilation.
mlir::LogicalResult runCommand(const CommandLine &line,
                               Compilation &compilation);
mlir::LogicalResult verifyCommand(const CommandLine &line,
                                  Compilation &compilation);
mlir::LogicalResult benchCommand(const CommandLine &line,
                                 Compilation &compilation);
mlir::LogicalResult tuneCommand(const CommandLine &line,
                                Compilation &compilation);
mlir::LogicalResult accuracyCommand(const CommandLine &line,
                                    Compilation &compilation);

/// By how much two builds with `options` may differ, as they sum in other
/// orders.
Tolerance toleranceOfSums(const CommandLine &line, const Options &options);

/// The rest of `bench --profile`, once `call` is bound.
mlir::LogicalResult profile(const CommandLine &line, Compilation &compilation,
                            const LoadedModel &model, Call &call);

} // namespace onnxc

#endif // ONNXC_TOOLS_ONNXC_COMMANDS_COMMANDS_H
