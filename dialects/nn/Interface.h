//===- Interface.h - Attributes that shape the C interface ------*- C++ -*-===//

#ifndef ONNXC_DIALECTS_NN_INTERFACE_H
#define ONNXC_DIALECTS_NN_INTERFACE_H

#include "llvm/ADT/StringRef.h"

namespace onnxc::nn {

/// On the module: the name of the GPU that it runs on, if any.
inline constexpr llvm::StringLiteral kGpuAttr = "onnxc.gpu";

/// On the module: the ONNX file's metadata, as a dictionary of strings.
inline constexpr llvm::StringLiteral kMetadataAttr = "onnx.metadata";

/// On a routine: the number of the model's result that it fills in, which is an
/// onnxc_tensor and its own first result. Its second result is that tensor's
/// data. The caller keeps both where they are written, so they can hold
/// addresses.
inline constexpr llvm::StringLiteral kBoxesAttr = "nn.boxes";

/// On a result of the model: the strings or integers that name its columns.
inline constexpr llvm::StringLiteral kLabelsAttr = "nn.labels";

/// On the module: by name, the scale and the zero point of each input and
/// output that was made int8.
inline constexpr llvm::StringLiteral kGridsAttr = "nn.grids";

/// On a function's declaration: the ONNX operator that the user supplies by it.
inline constexpr llvm::StringLiteral kExternAttr = "nn.extern";

/// On an argument or result: the type by which the caller knows it, if it is
/// stored as another.
inline constexpr llvm::StringLiteral kDeclaredAttr = "nn.declared";

/// On a seed: where the caller gives none, it is the number of the run. So it
/// changes from run to run, but takes the same values in every process.
inline constexpr llvm::StringLiteral kRepeatableAttr = "nn.repeatable";

/// On an argument: the result that may share its buffer, and the reverse.
inline constexpr llvm::StringLiteral kStateAttr = "nn.state";
/// On such an argument: inserts and scatters make the result from it in place.
inline constexpr llvm::StringLiteral kAppendsAttr = "nn.appends";

} // namespace onnxc::nn

#endif // ONNXC_DIALECTS_NN_INTERFACE_H
