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

#include "dialects/onnx/BodyBuilder.h"
#include "lowering/onnx-to-nn/Trial.h"
#include "lowering/onnx/Matching.h"

namespace onnxc::standardize {

using llvm::ArrayRef;
using llvm::StringRef;
using mlir::Operation;
using mlir::Value;
using nn::Ints;
using onnxir::Values;

/// Serves one walk over the graph. Of the values made during it, only constants
/// and replacements have known types.
class Rewriter : public onnxir::BodyBuilder {
public:
  Rewriter(mlir::func::FuncOp main, int opset);
  Rewriter(const Rewriter &) = delete;
  ~Rewriter() override;

  /// Unless a result that is used has no value, replaces `op` and removes what
  /// only it needed. Returns whether it did.
  bool replace(Operation *op, ArrayRef<Value> values);
  bool isRemoved(Operation *op) const { return removed.contains(op); }

  mlir::Type typeOf(Value value) const override;

  const lowering::Trial trial;
  const int opset;
  bool changed = false;

private:
  void remove(Operation *op);

  llvm::DenseMap<Value, mlir::Type> inherited;
  llvm::DenseSet<Operation *> removed;
  /// Removed ops. They are freed only with the trial, which knows values by
  /// their addresses and would mistake new ops for these.
  std::vector<Operation *> detached;
};

/// The number that fills a small constant.
std::optional<double> splatOf(Value value);

/// Whether `value` is a small constant whose elements all pass `test`.
bool allElements(Value value, llvm::function_ref<bool(double)> test);

/// Applies to the operators `names`, which are separated by spaces, or to
/// all for `*`, in the opsets `below` this one.
struct Rule {
  llvm::StringLiteral names;
  Values (*apply)(Rewriter &);
  int below = INT_MAX;
};

/// Rules that spell out what an opset lacks.
ArrayRef<Rule> spellingRules();
/// Rules for ONNX Runtime's operators.
ArrayRef<Rule> vendorRules();
ArrayRef<Rule> vendorAttentionRules();
ArrayRef<Rule> vendorQuantizationRules();
/// Rules that leave fewer nodes.
ArrayRef<Rule> shorteningRules();

} // namespace onnxc::standardize

#endif // ONNXC_LOWERING_ONNX_STANDARDIZE_REWRITER_H
