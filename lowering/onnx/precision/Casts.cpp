//===- Casts.cpp - Keeps a graph valid while its types change -------------===//

#include "lowering/onnx/precision/Casts.h"

#include "dialects/onnx/ElementTypes.h"
#include "lowering/onnx-to-nn/Passes.h"
#include "lowering/onnx/Matching.h"

using namespace mlir;

namespace onnxc {

Value castTo(onnxir::Builder &b, Value value, Type element) {
  Value result = b.op("Cast", {value},
                      {b.intAttr("to", onnxir::elementTypeNumber(element))});
  if (isHalf(element))
    result.getDefiningOp()->setAttr(kStorageCastAttr, b.getUnitAttr());
  return result;
}

Type Casts::typeOf(Value value) const {
  return changed.lookup_or(value, trial.elementOf(value));
}

void Casts::setType(Value value, Type element) {
  changed[value] = element;
  if (Operation *cast = producer(value, "Cast"))
    cast->setAttr("to", Builder(cast).getI64IntegerAttr(
                            onnxir::elementTypeNumber(element)));
}

Value Casts::widenedFrom(Value value) const {
  Operation *cast = producer(value, "Cast");
  return cast && typeOf(value).isF32() && isHalf(typeOf(cast->getOperand(0)))
             ? cast->getOperand(0)
             : value;
}

bool Casts::isStoredAs(Value value, Type element) const {
  return typeOf(widenedFrom(value)) == element;
}

void Casts::read(OpOperand &operand, Type element) {
  if (typeOf(operand.get()) == element)
    return;
  Value source = widenedFrom(operand.get());
  if (typeOf(source) == element)
    return operand.set(source);
  Value &version = versions[{source, element}];
  if (!version) {
    onnxir::Builder b = builderAfter(source);
    version = castTo(b, source, element);
    changed[version] = element;
  }
  operand.set(version);
}

void Casts::leave(Operation *op) {
  StringRef name = onnxir::operatorName(op);
  if (llvm::is_contained({"Cast", "Shape", "Size"}, name))
    return;
  if (name != "CastLike") {
    for (OpOperand &operand : op->getOpOperands())
      read(operand, trial.elementOf(operand.get()));
  } else if (Value like = op->getOperand(1); changed.contains(like)) {
    onnxir::Builder b(op);
    op->setOperand(1, castTo(b, b.real(0), trial.elementOf(like)));
  }
}

void Casts::finish(func::FuncOp main) {
  main.walk([&](Operation *op) {
    if (onnxir::operatorName(op) != "Cast")
      return;
    if (Type to = typeOf(op->getResult(0));
        to && to == typeOf(op->getOperand(0)))
      op->replaceAllUsesWith(op->getOperands());
  });
  onnxir::eraseUnusedNodes(main.front());
  updateSignature(main);
}

} // namespace onnxc
