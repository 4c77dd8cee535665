//===- Rewriter.h - Rewrites onnx ops whose types are known -----*- C++ -*-===//
//
// A rule builds what stands for one node's results, or returns nothing:
//
//     Values ifAlone(Rewriter &r) {
//       return r.input(1) ? Values() : Values{r.x()};
//     }
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_LOWERING_ONNX_STANDARDIZE_REWRITER_H
#define ONNXC_LOWERING_ONNX_STANDARDIZE_REWRITER_H

#include "lowering/onnx-to-nn/Trial.h"
#include "lowering/onnx/Matching.h"

namespace onnxc::standardize {

using llvm::ArrayRef;
using llvm::StringRef;
using mlir::Operation;
using mlir::Value;
using onnxir::Values;
using Ints = llvm::SmallVector<int64_t>;

/// Serves one walk over the graph. Of the values made during it, only constants
/// and replacements have known types.
class Rewriter : public onnxir::Builder {
public:
  Rewriter(mlir::func::FuncOp main, int opset);
  Rewriter(const Rewriter &) = delete;
  ~Rewriter();

  /// Makes `op` the node that rules speak of, and builds in front of it.
  void visit(Operation *op);
  /// Unless a result that is used has no value, replaces `op` and removes what
  /// only it needed. Returns whether it did.
  bool replace(Operation *op, ArrayRef<Value> values);
  bool isRemoved(Operation *op) const { return removed.contains(op); }

  /// Null, or none, where these are not known for certain.
  mlir::Type typeOf(Value value) const;
  mlir::Type elementOf(Value value) const;
  std::optional<nn::Shape> shapeOf(Value value) const;
  std::optional<int64_t> rankOf(Value value) const;
  std::optional<int64_t> extentOf(Value value, int64_t axis) const;

  /// The node's inputs, which are null where absent, and its attributes.
  Value x() const { return input(0); }
  Value input(unsigned index) const {
    return onnxir::optionalOperand(node, index);
  }

  int64_t getInt(StringRef name, int64_t fallback = 0) const {
    return onnxc::intAttr(node, name, fallback);
  }
  double getFloat(StringRef name, double fallback) const {
    return floatAttr(node, name, fallback);
  }
  StringRef getString(StringRef name) const;
  Ints getInts(StringRef name) const;

  /// The node's attributes, for another operator or other inputs.
  onnxir::Node copyAs(StringRef name, ArrayRef<Value> inputs) const;
  /// The standard operator `name`, with those attributes that it has too.
  Value standard(StringRef name, ArrayRef<Value> inputs);
  /// A scalar with the element type of `model`.
  Value number(double value, Value model);
  Value cast(Value value, mlir::Type element);
  /// `b` may be null.
  Value plus(Value a, Value b) { return b ? op("Add", {a, b}) : a; }
  Value times(Value a, double factor);
  /// The real numbers that a product of levels with these scales stands for.
  Value scaleSums(Value sums, Value a, Value b) {
    return op("Mul", {castLike(sums, b), op("Mul", {a, b})});
  }
  Value unsqueeze(Value value, ArrayRef<int64_t> axes) {
    return op("Unsqueeze", {value, integers(axes)});
  }
  Value transpose(Value value, ArrayRef<int64_t> order) {
    return op("Transpose", {value}, {{"perm", getDenseI64ArrayAttr(order)}});
  }
  /// The extent of one axis as a scalar, and 0, 1, 2... up to a scalar.
  Value dim(Value value, int64_t axis);
  Value range(Value count) {
    return op("Range", {integer(0), count, integer(1)});
  }

  const lowering::Trial trial;
  const int opset;
  Operation *node = nullptr;
  bool changed = false;

private:
  void remove(Operation *op);

  llvm::DenseMap<Value, mlir::Type> inherited;
  llvm::DenseSet<Operation *> removed;
  /// These live as long as the trial, so that no new op takes their addresses.
  std::vector<Operation *> graves;
};

/// The number that fills a small constant.
std::optional<double> splatOf(Value value);

/// Applies to the operators `names`, which are separated by spaces, or to
/// all for `*`, in the opsets `below` this one.
struct Rule {
  llvm::StringLiteral names;
  Values (*apply)(Rewriter &);
  int below = INT_MAX;
};

/// For what an opset lacks; for ONNX Runtime's operators; for fewer nodes.
ArrayRef<Rule> spellingRules();
ArrayRef<Rule> vendorRules();
ArrayRef<Rule> vendorAttentionRules();
ArrayRef<Rule> vendorQuantizationRules();
ArrayRef<Rule> shorteningRules();

} // namespace onnxc::standardize

#endif // ONNXC_LOWERING_ONNX_STANDARDIZE_REWRITER_H
