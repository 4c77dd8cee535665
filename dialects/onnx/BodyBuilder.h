//===- BodyBuilder.h - Spells one node in other operators -------*- C++ -*-===//
//
// A body builds what stands for a node's results:
//
//     Values biasGelu(BodyBuilder &b) {
//       return {b.op("Gelu", {b.plus(b.x(), b.required(1))})};
//     }
//
// It returns nothing if it needs a type that is not known, and throws
// nn::BuildError if the node is faulty.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_DIALECTS_ONNX_BODYBUILDER_H
#define ONNXC_DIALECTS_ONNX_BODYBUILDER_H

#include "dialects/nn/Builder.h"
#include "dialects/onnx/Builder.h"

namespace onnxc::onnxir {

/// Null if the attribute is absent and need not be there. `kind` says what it
/// must be, such as "an integer".
template <typename Attr>
Attr attribute(mlir::Operation *op, llvm::StringRef name, llvm::StringRef kind,
               bool required = false) {
  mlir::Attribute any = op->getAttr(name);
  if (!any && required)
    nn::fail(Problem::BadAttribute, "the attribute '" + name + "' is missing");
  auto typed = llvm::dyn_cast_if_present<Attr>(any);
  if (any && !typed)
    nn::fail(Problem::BadAttribute,
             "the attribute '" + name + "' must be " + kind);
  return typed;
}

class BodyBuilder : public Builder {
public:
  using Builder::Builder;
  virtual ~BodyBuilder() = default;

  /// Makes `op` the node that is spelled, and builds in front of it.
  void visit(mlir::Operation *op);

  /// Null, or none, where these are not known for certain.
  virtual mlir::Type typeOf(mlir::Value value) const = 0;
  mlir::Type elementOf(mlir::Value value) const;
  std::optional<nn::Shape> shapeOf(mlir::Value value) const;
  std::optional<int64_t> rankOf(mlir::Value value) const;
  std::optional<int64_t> extentOf(mlir::Value value, int64_t axis) const;

  /// One of the node's inputs, or null if it is absent.
  mlir::Value input(unsigned index) const {
    return optionalOperand(node, index);
  }
  /// These fail if it is absent, or is known to have another rank.
  mlir::Value required(unsigned index, std::optional<int64_t> rank = {}) const;
  mlir::Value x() const { return required(0); }

  /// The node's attributes. One of another kind fails, and absent strings and
  /// lists are empty.
  int64_t getInt(llvm::StringRef name, int64_t fallback = 0) const;
  double getFloat(llvm::StringRef name, double fallback) const;
  llvm::StringRef getString(llvm::StringRef name) const;
  nn::Ints getInts(llvm::StringRef name) const;
  llvm::ArrayRef<float> getFloats(llvm::StringRef name) const;

  /// The node's attributes, for another operator or other inputs.
  Node copyAs(llvm::StringRef name, llvm::ArrayRef<mlir::Value> inputs) const;
  /// The standard operator `name`, with those attributes that it has too.
  mlir::Value standard(llvm::StringRef name,
                       llvm::ArrayRef<mlir::Value> inputs);

  /// A scalar with the element type of `model`.
  mlir::Value number(double value, mlir::Value model);
  mlir::Value cast(mlir::Value value, mlir::Type element);
  /// `b` may be null.
  mlir::Value plus(mlir::Value a, mlir::Value b) {
    return b ? op("Add", {a, b}) : a;
  }
  mlir::Value times(mlir::Value a, double factor);
  mlir::Value unsqueeze(mlir::Value value, llvm::ArrayRef<int64_t> axes) {
    return op("Unsqueeze", {value, integers(axes)});
  }
  mlir::Value transpose(mlir::Value value, llvm::ArrayRef<int64_t> order) {
    return op("Transpose", {value}, {{"perm", getDenseI64ArrayAttr(order)}});
  }
  /// The one element of `value`, at rank 0. Null stays null.
  mlir::Value scalar(mlir::Value value);
  /// The extent of one axis as a scalar, and 0, 1, 2... up to a scalar.
  mlir::Value dim(mlir::Value value, int64_t axis);
  mlir::Value range(mlir::Value count) {
    return op("Range", {integer(0), count, integer(1)});
  }

  mlir::Operation *node = nullptr;
};

} // namespace onnxc::onnxir

#endif // ONNXC_DIALECTS_ONNX_BODYBUILDER_H
