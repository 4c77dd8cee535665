//===- InputTypes.h - The types of the model's inputs -----------*- C++ -*-===//

#ifndef ONNXC_COMPILER_ONNX_READ_INPUTTYPES_H
#define ONNXC_COMPILER_ONNX_READ_INPUTTYPES_H

#include "compiler/Options.h"
#include "dialects/nn/NN.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringSet.h"

#include <onnx/onnx_pb.h>

namespace onnxc {

/// A parameter of the compiled model, and what is known of its type.
struct Input {
  llvm::StringRef name;
  onnx::TypeProto type;
};

/// Settles every extent of the inputs, from the file, `--shape` and `--dim`.
class InputTypes {
public:
  InputTypes(mlir::MLIRContext *context, const ImportOptions &options)
      : context(context), options(options) {}

  /// Reports what is wrong with each input.
  mlir::FailureOr<llvm::SmallVector<mlir::Type>>
  resolve(llvm::MutableArrayRef<Input> inputs);

  /// Reports options that name no input or extent. `others` are the graph's
  /// inputs, which shape those of a part even if they are not among them.
  mlir::LogicalResult checkNames(llvm::ArrayRef<Input> inputs,
                                 llvm::ArrayRef<Input> others) const;

  /// Reads another tensor's type in terms of the inputs' extents. If it has any
  /// other dynamic extent, all of them are a plain `?`.
  mlir::Type declaredType(const onnx::TypeProto &type) const;

  /// Names each extent that has no name of its own after its input and axis.
  static void nameExtents(llvm::MutableArrayRef<Input> inputs);

  /// Drops the `--dim` and `--shape` options that do not concern `inputs`.
  static void keepWhatApplies(llvm::ArrayRef<Input> inputs,
                              ImportOptions &options);

private:
  void applyShape(const ShapeOption &option, onnx::TypeProto &type);
  mlir::FailureOr<mlir::Type> resolve(const Input &input);
  nn::Extent extentOf(llvm::StringRef name);

  mlir::MLIRContext *context;
  const ImportOptions &options;
  llvm::StringMap<nn::Extent> extents;
};

} // namespace onnxc

#endif // ONNXC_COMPILER_ONNX_READ_INPUTTYPES_H
