//===- TuningFile.h - The file that onnxc tune writes -----------*- C++ -*-===//
//
// docs/tuning.md describes the format.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_COMPILER_TUNINGFILE_H
#define ONNXC_COMPILER_TUNINGFILE_H

#include "codegen/schedule/Tuning.h"

namespace onnxc {

void writeTuning(const schedule::Level &level, const schedule::Picks &picks,
                 llvm::raw_ostream &os);

/// Null, after an error, if the file cannot be used.
std::shared_ptr<schedule::Tuning> readTuning(llvm::StringRef path,
                                             mlir::MLIRContext *context);

/// Warns of the picks in the file at `path` that the configured `module` has
/// not taken.
void reportUnusedPicks(const schedule::Tuning &tuning, llvm::StringRef path,
                       mlir::ModuleOp module);

} // namespace onnxc

#endif // ONNXC_COMPILER_TUNINGFILE_H
