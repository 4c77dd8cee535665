//===- Main.cpp - onnxc: picks a command and prints its findings ----------===//

#include "compiler/SavedIR.h"
#include "compiler/inspect/Doctor.h"
#include "compiler/inspect/Inspect.h"
#include "compiler/pack/Pack.h"
#include "tools/onnxc/calibrate/Accuracy.h"
#include "tools/onnxc/calibrate/Calibrate.h"
#include "tools/onnxc/commands/Commands.h"
#include "tools/onnxc/flags/Help.h"
#include "tools/onnxc/run/TemporaryFolder.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/PrettyStackTrace.h"

#include <csignal>

using namespace onnxc;

namespace {

enum ExitStatus : uint8_t { Done, ModelAtFault, CommandLineAtFault };

mlir::LogicalResult dispatch(const CommandLine &line,
                             Compilation &compilation) {
  switch (line.command) {
  case Command::Compile:
    return compilation.writeOutputs();
  case Command::Run:
    return runCommand(line, compilation);
  case Command::Verify:
    return verifyCommand(line, compilation);
  case Command::Bench:
    return benchCommand(line, compilation);
  case Command::Tune:
    return tuneCommand(line, compilation);
  case Command::Calibrate:
    return calibrate(compilation, line.threads);
  case Command::Accuracy:
    return accuracyCommand(line, compilation);
  case Command::Inspect:
    return inspect(compilation, line.json);
  case Command::Pack:
    return pack::packWeights(compilation, line.like);
  case Command::Doctor:
    examine(compilation);
    return mlir::success();
  }
  llvm_unreachable("unknown command");
}

void printFindings(const CommandLine &line, const Findings &findings) {
  if (line.command != Command::Doctor) {
    llvm::outs().flush();
    return findings.print(llvm::errs(), /*everything=*/false);
  }
  if (line.json)
    return findings.printJson(llvm::outs());
  findings.print(llvm::outs(), /*everything=*/true);
  llvm::outs() << printable(line.options.model)
               << (findings.hasErrors() ? ": does not compile\n"
                                        : ": compiles\n");
}

ExitStatus execute(const CommandLine &line) {
  if (isLibrary(line.options.model))
    for (llvm::StringRef flag : line.compilerFlags)
      llvm::errs()
          << "onnxc: warning: " << flag
          << " has no effect on a library, which is compiled already\n";
  Compilation compilation(line.options);
  compilation.beforeQuantizing = meetMaxError;
  mlir::Location loc = mlir::UnknownLoc::get(&compilation.context);
  try {
    if (failed(dispatch(line, compilation)) &&
        !compilation.findings.hasErrors())
      report(loc, Problem::Internal) << "a step failed without saying why";
  } catch (const std::bad_alloc &) {
    report(loc, Problem::TooLarge) << "out of memory";
  } catch (const std::exception &error) {
    report(loc, Problem::Internal) << llvm::Twine(error.what());
  }
  printFindings(line, compilation.findings);
  return compilation.findings.hasErrors() ? ModelAtFault : Done;
}

ExitStatus interpret(llvm::ArrayRef<const char *> arguments) {
  llvm::Expected<CommandLine> line = parseCommandLine(arguments);
  if (!line) {
    llvm::errs() << "onnxc: error: " << printable(toString(line.takeError()))
                 << "\n  onnxc --help lists the commands and options\n";
    return CommandLineAtFault;
  }
  const char *terminal = std::getenv("TERM");
  line->options.progress = llvm::errs().is_displayed() &&
                           !line->options.timing &&
                           llvm::StringRef(terminal) != "dumb";
  if (line->help)
    printHelp(llvm::outs());
  else if (line->version)
    llvm::outs() << "onnxc " << release() << "\n";
  else if (line->listCodes)
    printCodeTable(llvm::outs());
  else if (line->listOptions)
    printOptionTable(llvm::outs());
  else
    return execute(*line);
  return Done;
}

/// Whether all that was printed has arrived. LLVM would abort at exit if not.
bool flushStandardStreams() {
  llvm::outs().flush();
  std::error_code error = llvm::outs().error();
  if (const ProblemInfo &info = describe(Problem::CannotWrite); error)
    llvm::errs() << "standard output: error[" << info.code
                 << "]: cannot write: " << error.message()
                 << "\n  remedy: " << info.remedy << "\n";
  llvm::outs().clear_error();
  llvm::errs().clear_error();
  return !error;
}

/// LLVM's handler has removed the temporary files when it passes the signal on.
void endByInterrupt(int signal) {
  TemporaryFolder::removeEmptyFolders();
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

} // namespace

int main(int argc, const char **argv) {
  // A write past the limit on file sizes then fails like any other. And what
  // the parent has us ignore, as nohup does, stays ignored.
  llvm::SmallVector<int> ignored = {SIGXFSZ};
  for (int signal : {SIGINT, SIGTERM, SIGHUP})
    if (std::signal(signal, endByInterrupt) == SIG_IGN)
      ignored.push_back(signal);
  llvm::InitLLVM initialization(argc, argv);
  for (int signal : ignored)
    std::signal(signal, SIG_IGN);
  // LLVM's handler would abort, where `execute` can explain.
  std::set_new_handler(nullptr);
  llvm::setBugReportMsg("onnxc has crashed. Please report this with the model "
                        "and the command line.\n");
  ExitStatus status = interpret(llvm::ArrayRef(argv, argc).drop_front());
  return flushStandardStreams() ? status : ModelAtFault;
}
