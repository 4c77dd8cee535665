//===- CommandLine.h - What the user typed ----------------------*- C++ -*-===//

#ifndef ONNXC_TOOLS_ONNXC_COMMANDLINE_H
#define ONNXC_TOOLS_ONNXC_COMMANDLINE_H

#include "compiler/Options.h"
#include "compiler/run/Data.h"
#include "llvm/Support/Error.h"

namespace onnxc {

enum class Command : uint8_t {
  Compile,
  Run,
  Verify,
  Bench,
  Calibrate,
  Accuracy,
  Inspect,
  Doctor
};

struct CommandLine {
  Command command = Command::Compile;
  Options options;
  /// What follows the model: input files, or `verify`'s folder.
  std::vector<std::string> operands;
  /// The input files of `verify`.
  std::vector<std::string> inputs;
  /// Where `run` writes.
  std::string results;
  size_t threads = 0;
  /// For `bench`; 0 means as many as fit in a second.
  size_t runs = 0;
  /// Where `bench` writes a Chrome trace.
  std::string trace;
  Tolerance tolerance;
  bool json = false;
  bool help = false, version = false, listCodes = false, listOptions = false;
};

/// The error says what is wrong with the arguments.
llvm::Expected<CommandLine>
parseCommandLine(llvm::ArrayRef<const char *> arguments);

void printHelp(llvm::raw_ostream &os);
/// The tables of the manual, in Markdown.
void printOptionTable(llvm::raw_ostream &os);
void printCodeTable(llvm::raw_ostream &os);

} // namespace onnxc

#endif // ONNXC_TOOLS_ONNXC_COMMANDLINE_H
