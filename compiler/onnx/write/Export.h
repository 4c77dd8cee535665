//===- Export.h - The optimized model as standard ONNX ----------*- C++ -*-===//

#ifndef ONNXC_COMPILER_ONNX_WRITE_EXPORT_H
#define ONNXC_COMPILER_ONNX_WRITE_EXPORT_H

#include "compiler/Compilation.h"
#include "compiler/OutputFiles.h"
#include "support/Extension.h"

namespace onnxc {

/// Whether the path asks for an ONNX model.
inline bool isOnnxFile(llvm::StringRef path) {
  return extensionOf(path) == ".onnx";
}

/// The first and the last opset that can be asked for.
std::pair<int, int> writtenOpsets();

/// Simplifies the model and writes it, with its external data if it has any.
mlir::LogicalResult writeOnnx(Compilation &compilation, OutputFiles &files);

} // namespace onnxc

#endif // ONNXC_COMPILER_ONNX_WRITE_EXPORT_H
