//===- SavedOptions.h - The options that saved IR carries -------*- C++ -*-===//

#ifndef ONNXC_COMPILER_SAVEDOPTIONS_H
#define ONNXC_COMPILER_SAVEDOPTIONS_H

#include "compiler/Options.h"
#include "mlir/IR/BuiltinAttributes.h"

namespace onnxc {

/// The options that bear on the code and are not at their defaults, by their
/// flags.
mlir::DictionaryAttr recordOptions(Options options, mlir::MLIRContext *context);

/// Copies each saved option that the user has left at its default. If the user
/// gave another value, and the phase that the option is for is `done`, that is
/// an error.
mlir::LogicalResult restoreOptions(Options &options, mlir::DictionaryAttr saved,
                                   Phase done);

} // namespace onnxc

#endif // ONNXC_COMPILER_SAVEDOPTIONS_H
