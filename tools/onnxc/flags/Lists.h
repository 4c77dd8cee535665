//===- Lists.h - Splits the lists that flags take ---------------*- C++ -*-===//

#ifndef ONNXC_TOOLS_ONNXC_FLAGS_LISTS_H
#define ONNXC_TOOLS_ONNXC_FLAGS_LISTS_H

#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"

namespace onnxc {

using Items = llvm::SmallVector<llvm::StringRef>;

/// `a, b`. Space counts only at the two ends, so any name can be given alone.
Items splitNames(llvm::StringRef text);

/// `a=1,3, b=2` into `a=1,3` and `b=2`.
Items splitSettings(llvm::StringRef text);

/// `1x3xHxW` or `[1, 3, H, W]`, with or without the brackets.
Items splitExtents(llvm::StringRef text);

} // namespace onnxc

#endif // ONNXC_TOOLS_ONNXC_FLAGS_LISTS_H
