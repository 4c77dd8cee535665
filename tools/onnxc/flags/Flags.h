//===- Flags.h - The table of options ---------------------------*- C++ -*-===//
//
// `llvm::cl` will not do here: its options are global, LLVM's own would be
// accepted beside ours, and the linker resets them all when it runs.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_TOOLS_ONNXC_FLAGS_FLAGS_H
#define ONNXC_TOOLS_ONNXC_FLAGS_FLAGS_H

#include "tools/onnxc/flags/CommandLine.h"

namespace onnxc {

/// A set of commands, with a bit for each.
using Commands = unsigned;
constexpr Commands only(Command command) {
  return 1U << static_cast<unsigned>(command);
}

constexpr Commands everyCommand = (1U << std::size(commandNames)) - 1;

struct Flag {
  llvm::StringLiteral name;
  /// The form of its value; empty if it takes none.
  llvm::StringLiteral value;
  Commands commands;
  /// Empty for another spelling of a flag, or one for the project's own use.
  llvm::StringLiteral help;
  /// False if the text does not have the form.
  bool (*set)(CommandLine &line, llvm::StringRef text);

  /// It only begins a group in the help: `help` is the task, `value` an
  /// example.
  bool isHeading() const { return name.empty(); }
};

llvm::ArrayRef<Flag> allFlags();

} // namespace onnxc

#endif // ONNXC_TOOLS_ONNXC_FLAGS_FLAGS_H
