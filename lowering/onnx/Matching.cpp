//===- Matching.cpp - What the passes on onnx ops share -------------------===//

#include "lowering/onnx/Matching.h"

using namespace mlir;

namespace onnxc {

func::FuncOp mainOf(ModuleOp module) {
  auto main = module.lookupSymbol<func::FuncOp>("main");
  return main && !main.empty() ? main : nullptr;
}

SmallVector<Operation *> nodesOf(func::FuncOp main) {
  SmallVector<Operation *> ops;
  main.front().walk([&](Operation *op) { ops.push_back(op); });
  return ops;
}

Operation *producer(Value value, StringRef name) {
  Operation *op = value ? value.getDefiningOp() : nullptr;
  return onnxir::operatorName(op) == name ? op : nullptr;
}

int64_t intAttr(Operation *op, StringRef name, int64_t fallback) {
  auto value = op->getAttrOfType<IntegerAttr>(name);
  return value ? value.getInt() : fallback;
}

double floatAttr(Operation *op, StringRef name, double fallback) {
  auto value = op->getAttrOfType<FloatAttr>(name);
  return value ? value.getValueAsDouble() : fallback;
}

onnxir::Builder builderAfter(Value value) {
  onnxir::Builder b(OpBuilder(value.getContext()), value.getLoc());
  b.setInsertionPointAfterValue(value);
  return b;
}

void replaceNode(Operation *op, Value value) {
  if (Attribute names = op->getAttr(onnxir::tensorNamesAttr))
    value.getDefiningOp()->setAttr(onnxir::tensorNamesAttr, names);
  op->replaceAllUsesWith(ValueRange(value));
  op->erase();
}

void updateSignature(func::FuncOp main) {
  main.setFunctionType(
      FunctionType::get(main.getContext(), main.front().getArgumentTypes(),
                        main.front().back().getOperandTypes()));
}

void redeclareOutput(func::FuncOp main, unsigned index, Type element) {
  auto declared =
      main.getResultAttrOfType<TypeAttr>(index, onnxir::declaredTypesAttr);
  Type type = declared ? declared.getValue() : Type();
  if (auto ranked = dyn_cast_if_present<RankedTensorType>(type))
    type =
        RankedTensorType::get(ranked.getShape(), element, ranked.getEncoding());
  else
    type = UnrankedTensorType::get(element);
  main.setResultAttr(index, onnxir::declaredTypesAttr, TypeAttr::get(type));
}

} // namespace onnxc
