//===- Progress.h - The line that shows what is under way -------*- C++ -*-===//

#ifndef ONNXC_COMPILER_PROGRESS_H
#define ONNXC_COMPILER_PROGRESS_H

#include "compiler/Options.h"
#include "llvm/Support/raw_ostream.h"

namespace onnxc {

/// Shows a step on the terminal for as long as this lives, if the options ask.
class Progress {
public:
  /// The step after the last phase is the writing of the output.
  Progress(const Options &options, size_t step) : isShown(options.progress) {
    size_t last = std::size(phaseNames);
    if (isShown)
      llvm::errs() << "\r[" << step + 1 << "/" << last + 1 << "] "
                   << (step < last ? llvm::StringRef(phaseNames[step])
                                   : "emit");
  }
  Progress(const Progress &) = delete;
  ~Progress() {
    if (isShown)
      llvm::errs() << "\r\033[K";
  }

private:
  bool isShown;
};

} // namespace onnxc

#endif // ONNXC_COMPILER_PROGRESS_H
