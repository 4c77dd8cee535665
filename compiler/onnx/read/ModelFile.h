//===- ModelFile.h - Reads a model, or says what the file is ----*- C++ -*-===//

#ifndef ONNXC_COMPILER_ONNX_READ_MODELFILE_H
#define ONNXC_COMPILER_ONNX_READ_MODELFILE_H

#include "mlir/IR/Location.h"

#include <onnx/onnx_pb.h>

namespace onnxc {

/// Checks that `path` is a regular file with something in it.
mlir::FailureOr<uint64_t> sizeOfFile(llvm::StringRef path, mlir::Location loc);

/// Whether a file that starts so stands in for one kept by Git LFS.
bool isLfsPointer(llvm::StringRef start);

/// Reads ONNX's binary or text format, whatever the file's extension.
mlir::LogicalResult readModelFile(llvm::StringRef path, onnx::ModelProto &model,
                                  mlir::Location loc);

} // namespace onnxc

#endif // ONNXC_COMPILER_ONNX_READ_MODELFILE_H
