//===- Interface.h - A model as its caller sees it --------------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_EMIT_INTERFACE_INTERFACE_H
#define ONNXC_CODEGEN_EMIT_INTERFACE_INTERFACE_H

#include "codegen/target/Gpu.h"
#include "dialects/nn/NN.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace onnxc::emit {

using nn::Extent;

/// An input or output.
struct Port {
  std::string onnxName;
  /// Its parameter's name, and what its macros begin with.
  std::string parameter, macro;
  /// An onnxc_type.
  int32_t type = 0;
  /// A sequence's is that of its tensors, which may have any rank.
  nn::Shape shape;
  bool hasRank = true;
  /// Null, or the strings or integers that name its columns.
  mlir::Attribute labels;
  /// Null, or the scale and the zero point of its int8 elements.
  mlir::DenseF32ArrayAttr grid;
  /// The size of the caller's buffer, unless boxed.
  Extent bytes;
  bool isOutput = false;
  /// For a state: the output or input that it pairs with, and its buffer's
  /// shape.
  int32_t partner = -1;
  nn::Shape layout;
  /// ONNXC_TENSOR_* bits.
  int32_t flags = 0;

  bool isBoxed() const;
  /// Such as `const float *`.
  std::string cType() const;
};

/// A dynamic extent.
struct Dim {
  Extent symbol;
  std::string field;
};

/// An entry of the ONNX file's metadata, such as an OCR model's alphabet.
struct Metadatum {
  llvm::StringRef key, value;
  std::string macro;
};

/// A parameter of a generated function.
struct Parameter {
  std::string cType, name;
};

/// A generated function, as C declares it.
struct Signature {
  std::string returns, name;
  llvm::SmallVector<Parameter> parameters;

  /// The declaration without its `;`, wrapped to fit a line.
  std::string str(llvm::StringRef prefix = "") const;
};

/// What the header declares and the host program implements.
struct Interface {
  std::string name;
  /// Inputs, then outputs.
  llvm::SmallVector<Port, 4> ports;
  llvm::SmallVector<Dim, 2> dims;
  llvm::SmallVector<Metadatum, 0> metadata;
  /// Extents of the dims that must not be negative.
  nn::Shape conditions;
  /// The functions that the user supplies, each with its ONNX operator.
  llvm::SmallVector<std::pair<Signature, std::string>, 0> externs;
  /// Bytes from an aligned address.
  Extent workspace;
  /// Where it runs, unless on the CPU.
  std::optional<Gpu> gpu;

  static mlir::FailureOr<Interface> of(mlir::func::FuncOp main,
                                       llvm::StringRef name);

  size_t inputCount() const;
  /// Which dim `symbol` is, or -1.
  int32_t dimIndex(const nn::Atom &symbol) const;
  bool followsFromDims(const Extent &extent) const;
  /// What a caller provides, with room to align it.
  Extent workspaceBytes() const;

  /// `NAME_suffix`, and the same in capitals.
  std::string symbol(llvm::StringRef suffix) const;
  std::string macro(llvm::StringRef suffix) const;

  /// The exported functions.
  Signature run() const;
  Signature workspaceQuery() const;
  Signature shapeQuery() const;
  Signature freeTensor() const;
  Signature descriptor() const;
  /// Those of a model for a GPU.
  Signature open() const;
  Signature close() const;
  Signature wait() const;
  Signature runOnHost() const;
  Signature error() const;

private:
  llvm::StringMap<int32_t> dimIndices;
};

} // namespace onnxc::emit

#endif // ONNXC_CODEGEN_EMIT_INTERFACE_INTERFACE_H
