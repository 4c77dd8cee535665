//===- ModelTensors.h - A model's tensors, without copies -------*- C++ -*-===//

#ifndef ONNXC_COMPILER_ONNX_READ_MODELTENSORS_H
#define ONNXC_COMPILER_ONNX_READ_MODELTENSORS_H

#include "compiler/onnx/read/TensorReader.h"
#include "llvm/ADT/SetVector.h"

#include <set>

namespace onnxc {

/// Reads the tensors of a model file. It takes `raw_data` out of the messages,
/// which must not be constant objects, and maps external data.
class ModelTensors : public onnxir::TensorReader {
public:
  ModelTensors(mlir::MLIRContext *context, llvm::StringRef modelPath);

  /// Adds the data files of initializers that may never be read.
  void noteFilesOf(const onnx::GraphProto &graph);
  const std::set<std::string> &dataFiles() const { return files; }

private:
  onnxir::Bytes takeRawData(const onnx::TensorProto &tensor) override;
  mlir::FailureOr<onnxir::Bytes> readExternal(const onnx::TensorProto &tensor,
                                              size_t size,
                                              mlir::Location loc) override;
  std::string pathOf(llvm::StringRef location) const;
  mlir::FailureOr<std::string> resolve(llvm::StringRef location,
                                       mlir::Location loc) const;

  /// Where external data is looked for, in this order.
  std::vector<std::string> folders;
  /// Where external data may really lie, once links are followed.
  std::vector<std::string> allowedFolders;
  std::set<std::string> files;
};

} // namespace onnxc

#endif // ONNXC_COMPILER_ONNX_READ_MODELTENSORS_H
