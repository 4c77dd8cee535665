//===- Extension.h - The kind of file that a path names ---------*- C++ -*-===//

#ifndef ONNXC_SUPPORT_EXTENSION_H
#define ONNXC_SUPPORT_EXTENSION_H

#include "llvm/Support/Path.h"

#include <string>

namespace onnxc {

/// In lower case: `.npy` for `CAT.NPY`.
inline std::string extensionOf(llvm::StringRef path) {
  return llvm::sys::path::extension(path).lower();
}

} // namespace onnxc

#endif // ONNXC_SUPPORT_EXTENSION_H
