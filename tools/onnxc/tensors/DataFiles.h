//===- DataFiles.h - Tensors in files ---------------------------*- C++ -*-===//

#ifndef ONNXC_TOOLS_ONNXC_TENSORS_DATAFILES_H
#define ONNXC_TOOLS_ONNXC_TENSORS_DATAFILES_H

#include "mlir/IR/Location.h"
#include "tools/onnxc/tensors/Data.h"

namespace onnxc {

/// Whether the extension is that of a format below.
bool isDataFile(llvm::StringRef path);

/// A .pb file does not say which message it holds, so `flags` does, with
/// ONNXC_TENSOR_SEQUENCE, ONNXC_TENSOR_OPTIONAL and ONNXC_TENSOR_MAP.
mlir::FailureOr<std::vector<Data>>
readDataFile(llvm::StringRef path, int32_t flags, mlir::MLIRContext *context);

/// Writes in the format of `path`'s extension.
mlir::LogicalResult writeDataFile(llvm::ArrayRef<Data> values,
                                  llvm::StringRef path, llvm::raw_ostream &os,
                                  mlir::MLIRContext *context);

// The formats. `loc` is the file's.
mlir::FailureOr<Data> readNpy(llvm::StringRef file, mlir::Location loc);
mlir::FailureOr<std::string> writeNpy(const Data &data, mlir::Location loc);
mlir::FailureOr<std::vector<Data>> readNpz(llvm::StringRef file,
                                           mlir::Location loc);
mlir::FailureOr<std::string> writeNpz(llvm::ArrayRef<Data> values,
                                      mlir::Location loc);
mlir::FailureOr<Data> readPb(llvm::StringRef file, int32_t flags,
                             mlir::Location loc);
std::string writePb(const Data &data);
mlir::FailureOr<std::vector<Data>> readSafetensors(llvm::StringRef file,
                                                   mlir::Location loc);
mlir::FailureOr<std::string> writeSafetensors(llvm::ArrayRef<Data> values,
                                              mlir::Location loc);

} // namespace onnxc

#endif // ONNXC_TOOLS_ONNXC_TENSORS_DATAFILES_H
