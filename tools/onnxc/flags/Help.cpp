//===- Help.cpp - --help, and the manual's tables -------------------------===//

#include "tools/onnxc/flags/Help.h"

#include "support/Diagnostics.h"
#include "tools/onnxc/flags/Flags.h"
#include "llvm/ADT/StringExtras.h"

using llvm::StringRef;

namespace onnxc {
namespace {

constexpr llvm::StringLiteral usage = R"(Compiles an ONNX model ahead of time.

  onnxc MODEL -o OUT [options]     compile; OUT's extension picks the form
      .o .a .so      machine code, and a header beside it
      .dll .dylib    the same for Windows, with an import library, and for macOS
      .c .cu         C or CUDA source, and the same header
      .mjs           an ES module, with its .wasm and types; .wasm alone works too
      .ptx           GPU kernels, with a launch plan and weights beside them
      .onnx          optimized standard ONNX (--opset N)
      .mlir .mlirbc  the IR after --stop-after; accepted as MODEL again
      .ll .s         for reading
  onnxc run MODEL [NAME=]FILE...   run on .npy, .npz, .pb or .safetensors files
  onnxc verify MODEL [DIR]         compare with test_data_set_* folders, or with -O0
  onnxc bench MODEL [FILE...]      measure the latency
  onnxc tune MODEL [FILE...]       time each kernel's candidates, for --tuning, in -o FILE
  onnxc calibrate MODEL SAMPLES... record ranges for --quantize int8, in -o FILE
  onnxc accuracy MODEL SAMPLES...  list the errors that --quantize or --precision causes
  onnxc pack MODEL --like WEIGHTS  write MODEL's weights for the same code, in -o FILE
  onnxc inspect MODEL [-o OUT]     show what is in it; OUT is .json, .dot or .svg
  onnxc doctor MODEL               list what stops it compiling or slows it

Exit status: 0 done, 1 the model or a file is at fault, 2 the command line is.
)";

std::string escapeBars(StringRef text) {
  llvm::SmallVector<StringRef> parts;
  text.split(parts, '|');
  return llvm::join(parts, "\\|");
}

std::string formOf(const Flag &flag) {
  return (flag.name + (flag.value.empty() ? "" : " ") + flag.value).str();
}

/// Empty if the flag applies to every command.
std::string commandsOf(const Flag &flag) {
  llvm::SmallVector<StringRef> names;
  for (auto [index, name] : llvm::enumerate(commandNames))
    if (flag.commands & only(static_cast<Command>(index)))
      names.push_back(name);
  return flag.commands == everyCommand ? "" : llvm::join(names, ", ");
}

} // namespace

void printHelp(llvm::raw_ostream &os) {
  os << usage;
  for (const Flag &flag : allFlags()) {
    if (flag.isHeading())
      os << "\n" << flag.help << ", as in: onnxc " << flag.value << "\n";
    if (flag.isHeading() || flag.help.empty())
      continue;
    std::string commands = commandsOf(flag);
    os << "  " << formOf(flag)
       << (commands.empty() ? "" : "  (" + commands + ")") << "\n      "
       << flag.help << "\n";
  }
}

void printOptionTable(llvm::raw_ostream &os) {
  os << "| Option | Meaning | Only for |\n|---|---|---|\n";
  for (const Flag &flag : allFlags())
    if (!flag.isHeading() && !flag.help.empty())
      os << "| `" << escapeBars(formOf(flag)) << "` | " << flag.help << " | "
         << commandsOf(flag) << " |\n";
}

void printCodeTable(llvm::raw_ostream &os) {
  os << "| Code | Meaning | Remedy |\n|---|---|---|\n";
  for (const ProblemInfo &info : allProblems())
    os << "| " << info.code << " | " << info.title << " | " << info.remedy
       << " |\n";
}

} // namespace onnxc
