//===- Reference.h - What a compiled model is compared with -----*- C++ -*-===//

#ifndef ONNXC_TOOLS_ONNXC_VERIFY_REFERENCE_H
#define ONNXC_TOOLS_ONNXC_VERIFY_REFERENCE_H

#include "tools/onnxc/run/LoadedModel.h"

namespace onnxc {

using Results = std::vector<Data>;

/// Gives the right values of some of the model's tensors, or of its outputs if
/// none are named. Only a failure to give the outputs is reported.
using Reference = std::function<mlir::FailureOr<Results>(
    llvm::ArrayRef<std::string> tensors)>;

/// Compiles the model up to the tensors each time, and runs that on `inputs`.
Reference compiledWith(const Options &options, llvm::ArrayRef<Data> inputs,
                       mlir::MLIRContext *context);

/// Asks the program that started onnxc. This is how Python's `verify` brings in
/// ONNX Runtime. The inputs are in FOLDER/input_N.pb, and a request is a line
/// on standard output:
///
///   {"inputs": [{"name": "x", "kind": "tensor"}], "wanted": ["y"]}
///
/// The program writes each wanted value as an OptionalProto, to
/// FOLDER/output_N.pb, and answers `ok` on standard input, or else `no`.
Reference askingCaller(llvm::StringRef folder, llvm::ArrayRef<Data> inputs,
                       const LoadedModel &model, mlir::MLIRContext *context);

} // namespace onnxc

#endif // ONNXC_TOOLS_ONNXC_VERIFY_REFERENCE_H
