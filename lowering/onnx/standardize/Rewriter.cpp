//===- Rewriter.cpp - Rewrites onnx ops whose types are known -------------===//

#include "lowering/onnx/standardize/Rewriter.h"

using namespace mlir;

namespace onnxc::standardize {

Rewriter::Rewriter(func::FuncOp main, int opset)
    : BodyBuilder(main.getOperation()), trial(main), opset(opset) {}

Rewriter::~Rewriter() {
  for (Operation *op : detached)
    op->destroy();
}

void Rewriter::remove(Operation *op) {
  for (SmallVector<Operation *> unused = {op}; !unused.empty();) {
    op = unused.pop_back_val();
    if (!op || isRemoved(op) || !op->use_empty())
      continue;
    for (Value operand : op->getOperands())
      unused.push_back(operand.getDefiningOp());
    op->walk([&](Operation *inner) { removed.insert(inner); });
    op->dropAllReferences();
    op->remove();
    detached.push_back(op);
  }
}

bool Rewriter::replace(Operation *op, ArrayRef<Value> values) {
  for (auto [index, result] : llvm::enumerate(op->getResults()))
    if (!result.use_empty() && (index >= values.size() || !values[index]))
      return false;
  auto names = op->getAttrOfType<ArrayAttr>(onnxir::tensorNamesAttr);
  for (auto [result, value] : llvm::zip(op->getResults(), values)) {
    if (!value)
      continue;
    Operation *source = value.getDefiningOp();
    if (names && source && value.use_empty() && source->getNumResults() == 1)
      source->setAttr(onnxir::tensorNamesAttr,
                      getArrayAttr(names[result.getResultNumber()]));
    if (!typeOf(value))
      inherited[value] = typeOf(result);
    result.replaceAllUsesWith(value);
  }
  remove(op);
  return changed = true;
}

Type Rewriter::typeOf(Value value) const {
  if (!value)
    return {};
  if (ElementsAttr constant = onnxir::constantValue(value))
    return constant.getType();
  Type known = trial.certainTypeOf(value);
  return known ? known : inherited.lookup(value);
}

static std::optional<nn::Array> smallConstant(Value value) {
  constexpr int64_t kMost = 1 << 16;
  ElementsAttr constant = onnxir::constantValue(value);
  return constant && constant.size() <= kMost ? nn::Array::of(constant)
                                              : std::nullopt;
}

std::optional<double> splatOf(Value value) {
  std::optional<nn::Array> array = smallConstant(value);
  SmallVector<double> all = array ? array->floats() : SmallVector<double>();
  if (all.empty() || !llvm::all_equal(all))
    return std::nullopt;
  return all.front();
}

bool allElements(Value value, function_ref<bool(double)> test) {
  std::optional<nn::Array> array = smallConstant(value);
  return array && llvm::all_of(array->floats(), test);
}

} // namespace onnxc::standardize
