//===- SavedOptions.h - The options that saved IR carries -------*- C++ -*-===//

#ifndef ONNXC_COMPILER_SAVEDOPTIONS_H
#define ONNXC_COMPILER_SAVEDOPTIONS_H

#include "compiler/Options.h"
#include "mlir/IR/BuiltinAttributes.h"

namespace onnxc {

/// Those that shape the code and are not at their defaults, by their flags.
mlir::DictionaryAttr recordOptions(Options options, mlir::MLIRContext *context);

/// Gives `options` what `saved` has and they leave at the default. Refuses one
/// that differs, if the phase that it is for is `done` already.
mlir::LogicalResult restoreOptions(Options &options, mlir::DictionaryAttr saved,
                                   Phase done);

} // namespace onnxc

#endif // ONNXC_COMPILER_SAVEDOPTIONS_H
