//===- Help.h - --help, and the manual's tables -----------------*- C++ -*-===//

#ifndef ONNXC_TOOLS_ONNXC_FLAGS_HELP_H
#define ONNXC_TOOLS_ONNXC_FLAGS_HELP_H

#include "llvm/Support/raw_ostream.h"

namespace onnxc {

void printHelp(llvm::raw_ostream &os);
/// These two are Markdown.
void printOptionTable(llvm::raw_ostream &os);
void printCodeTable(llvm::raw_ostream &os);

} // namespace onnxc

#endif // ONNXC_TOOLS_ONNXC_FLAGS_HELP_H
