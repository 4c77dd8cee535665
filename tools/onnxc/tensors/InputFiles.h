//===- InputFiles.h - Matches files with a model's inputs -------*- C++ -*-===//

#ifndef ONNXC_TOOLS_ONNXC_TENSORS_INPUTFILES_H
#define ONNXC_TOOLS_ONNXC_TENSORS_INPUTFILES_H

#include "mlir/IR/Location.h"
#include "tools/onnxc/tensors/Data.h"

namespace onnxc {

std::optional<size_t> findInput(llvm::ArrayRef<onnxc_tensor_info> inputs,
                                llvm::StringRef name);

/// For each path, the input that it is named after, if any. Case and
/// punctuation do not count unless two inputs differ in nothing else:
/// `Image_0.npy` is named after `image:0`.
std::vector<std::optional<size_t>>
inputsNamedBy(llvm::ArrayRef<std::string> paths,
              llvm::ArrayRef<onnxc_tensor_info> inputs);

/// Gives floats the input's float type, since NumPy saves float64 unless told
/// otherwise. `loc` is their file's.
mlir::LogicalResult fitToInput(Data &data, const onnxc_tensor_info &input,
                               mlir::Location loc);

} // namespace onnxc

#endif // ONNXC_TOOLS_ONNXC_TENSORS_INPUTFILES_H
