//===- RecognizeSoftmax.cpp - Finds a softmax that is spelled out ---------===//
//
// With s = x - max(x) along one axis, exp(s) / sum(exp(s)) is a softmax, and
// s - log(sum(exp(s))) its logarithm. As operators they take one kernel, and
// the logarithm of a probability near 1 keeps its digits.
//
//===----------------------------------------------------------------------===//

#include "dialects/onnx/Builder.h"
#include "lowering/onnx/Matching.h"
#include "lowering/onnx/Passes.h"

using namespace mlir;

namespace onnxc {

#define GEN_PASS_DEF_RECOGNIZESOFTMAX
#include "lowering/onnx/Passes.h.inc"

namespace {

/// The first input of the op that defines `value`, if that is a `name`.
Value argument(Value value, StringRef name) {
  Operation *op = producer(value, name);
  return op ? op->getOperand(0) : Value();
}

/// The one axis, which is kept, along which `value` is a `reduction` of `x`.
std::optional<int64_t> reducedAxis(Value value, StringRef reduction, Value x) {
  Operation *op = producer(value, reduction);
  if (!op || op->getNumOperands() != 2 || op->getOperand(0) != x ||
      op->getAttr("keepdims") != Builder(op).getI64IntegerAttr(1))
    return std::nullopt;
  auto axes = dyn_cast_if_present<DenseIntElementsAttr>(
      onnxir::constantValue(op->getOperand(1)));
  if (!axes || axes.size() != 1)
    return std::nullopt;
  return axes.getSplatValue<APInt>().getSExtValue();
}

/// Replaces `op` by `name`, if `total` is the sum of exp(x - max(x)) and
/// `shifted` is that difference.
void replace(Operation *op, StringRef name, Value shifted, Value total) {
  Operation *difference = producer(shifted, "Sub");
  Value powers = argument(total, "ReduceSum");
  if (!difference || argument(powers, "Exp") != shifted)
    return;
  Value x = difference->getOperand(0);
  std::optional<int64_t> axis = reducedAxis(total, "ReduceSum", powers);
  if (!axis || axis != reducedAxis(difference->getOperand(1), "ReduceMax", x))
    return;
  onnxir::Builder b(op);
  replaceNode(op, b.op(name, {x}, {b.intAttr("axis", *axis)}));
}

struct RecognizeSoftmax : impl::RecognizeSoftmaxBase<RecognizeSoftmax> {
  void runOnOperation() override {
    getOperation().walk([](Operation *op) {
      StringRef name = onnxir::operatorName(op);
      if (name == "Div")
        replace(op, "Softmax", argument(op->getOperand(0), "Exp"),
                op->getOperand(1));
      else if (name == "Sub")
        replace(op, "LogSoftmax", op->getOperand(0),
                argument(op->getOperand(1), "Log"));
    });
  }
};

} // namespace
} // namespace onnxc
