//===- Builder.h - Makes onnx ops -------------------------------*- C++ -*-===//

#ifndef ONNXC_DIALECTS_ONNX_BUILDER_H
#define ONNXC_DIALECTS_ONNX_BUILDER_H

#include "dialects/onnx/ONNX.h"

namespace onnxc::onnxir {

/// On a Gemm from before opset 29, whose inputs must all be matrices.
inline constexpr llvm::StringLiteral matricesAttr = "onnx.matrices";
/// On an op that `--extern-op` names.
inline constexpr llvm::StringLiteral externAttr = "onnx.extern";

using Values = llvm::SmallVector<mlir::Value>;

/// An op in the making.
struct Node {
  std::string name; ///< As `operatorName` gives it.
  Values inputs;    ///< Null where absent.
  mlir::NamedAttrList attributes;
  unsigned outputCount = 1;
  std::vector<std::unique_ptr<mlir::Region>> regions = {};

  mlir::Value input(unsigned index) const {
    return index < inputs.size() ? inputs[index] : mlir::Value();
  }
  void setInput(unsigned index, mlir::Value value) {
    if (index >= inputs.size())
      inputs.resize(index + 1);
    inputs[index] = value;
  }
};

/// Makes ops at one location, in their newest form, with defaults filled in.
///
///   Value flat = b.op("Flatten", {x}, {{"axis", b.getI64IntegerAttr(2)}});
class Builder : public mlir::OpBuilder {
public:
  Builder(const mlir::OpBuilder &builder, mlir::Location loc)
      : OpBuilder(builder), loc(loc) {}
  /// Inserts before `op`, at its location.
  explicit Builder(mlir::Operation *op) : OpBuilder(op), loc(op->getLoc()) {}

  /// Takes the node's regions.
  Values build(Node &node);
  mlir::Value op(llvm::StringRef name, llvm::ArrayRef<mlir::Value> inputs,
                 llvm::ArrayRef<mlir::NamedAttribute> attributes = {});
  mlir::Operation *yield(llvm::ArrayRef<mlir::Value> values);

  mlir::Value constant(mlir::ElementsAttr value);
  mlir::Value integer(int64_t value);
  mlir::Value integers(llvm::ArrayRef<int64_t> values);
  mlir::Value real(float value);
  mlir::Value reals(llvm::ArrayRef<float> values);

  /// `value` with the element type of `model`.
  mlir::Value castLike(mlir::Value value, mlir::Value model);
  /// The extents of `value` from `start` on.
  mlir::Value shape(mlir::Value value, int64_t start = 0);
  /// Joins along the first axis.
  mlir::Value concat(llvm::ArrayRef<mlir::Value> values);
  /// A Reshape in which 0 is an extent like any other.
  mlir::Value reshape(mlir::Value value, mlir::Value shape);
  /// A vector of int64 ones, whose length is the one element of `count`.
  mlir::Value ones(mlir::Value count);

  mlir::NamedAttribute intAttr(llvm::StringRef name, int64_t value) {
    return getNamedAttr(name, getI64IntegerAttr(value));
  }

  mlir::Location loc;
};

/// Erases the ops that the block's last op does not depend on, in regions too.
void eraseUnusedNodes(mlir::Block &block);

} // namespace onnxc::onnxir

#endif // ONNXC_DIALECTS_ONNX_BUILDER_H
