//===- CommandLine.h - What the user typed ----------------------*- C++ -*-===//

#ifndef ONNXC_TOOLS_ONNXC_FLAGS_COMMANDLINE_H
#define ONNXC_TOOLS_ONNXC_FLAGS_COMMANDLINE_H

#include "compiler/Options.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/Support/Error.h"

namespace onnxc {

enum class Command : uint8_t {
  Compile,
  Run,
  Verify,
  Bench,
  Tune,
  Calibrate,
  Accuracy,
  Inspect,
  Doctor,
  Pack
};

/// Indexed by Command.
inline constexpr llvm::StringLiteral commandNames[] = {
    "compile",   "run",      "verify",  "bench",  "tune",
    "calibrate", "accuracy", "inspect", "doctor", "pack"};

struct CommandLine {
  Command command = Command::Compile;
  Options options;
  /// What follows the model: input files, or `verify`'s folder.
  std::vector<std::string> operands;
  /// The input files of `verify`.
  std::vector<std::string> inputs;
  /// Where `verify` exchanges tensors with its caller; see verify/Reference.h.
  std::string referenceFolder;
  /// The weights file that `pack` writes another of.
  std::string like;
  /// Where `run` writes.
  std::string results;
  size_t threads = 0;
  /// For `run`; 0 means new random numbers.
  uint64_t seed = 0;
  /// For `bench`; 0 means as many as fit in a second.
  size_t runs = 0;
  /// Where `bench` writes a Chrome trace.
  std::string trace;
  /// For `tune`, in seconds.
  double budget = 60;
  std::optional<double> rtol, atol;
  /// Those given that only a compile heeds.
  llvm::SetVector<llvm::StringRef> compilerFlags;
  bool json = false;
  bool help = false, version = false, listCodes = false, listOptions = false;
};

/// The error says what is wrong with the arguments.
llvm::Expected<CommandLine>
parseCommandLine(llvm::ArrayRef<const char *> arguments);

} // namespace onnxc

#endif // ONNXC_TOOLS_ONNXC_FLAGS_COMMANDLINE_H
