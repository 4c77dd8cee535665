//===- Narrowing.cpp - The narrow tensors behind wide ones ----------------===//

#include "dialects/nn/Narrowing.h"

#include "dialects/nn/Rewriting.h"

using namespace mlir;

namespace onnxc::nn {

bool isWidening(Operation *op) {
  auto map = dyn_cast_if_present<MapOp>(op);
  return map && map.getFn() == Fn::Cast &&
         byteWidth(elementTypeOf(map.getInputs()[0])) <
             byteWidth(elementTypeOf(map));
}

static bool onlyMoves(Operation *op) {
  return isView(op) || isa_and_present<PadOp, ConcatOp>(op);
}

Type typeBeforeWidening(Value tensor) {
  while (onlyMoves(tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  Operation *op = tensor.getDefiningOp();
  return isWidening(op) ? elementTypeOf(op->getOperand(0)) : nullptr;
}

Tensor narrowed(Tensor x, Type type) {
  Builder &builder = x.builder();
  Operation *op = x.value().getDefiningOp();
  if (isWidening(op))
    return elementTypeOf(op->getOperand(0)) == type
               ? builder.wrap(op->getOperand(0))
               : Tensor();
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointAfterValue(x.value());
  if (isa_and_present<ConstantOp>(op)) {
    Tensor narrow = cast(x, type);
    std::optional<SmallVector<double>> values = x.floats();
    return values && narrow.floats() == values ? narrow : Tensor();
  }
  if (!onlyMoves(op))
    return {};
  SmallVector<Value> operands;
  for (Value operand : op->getOperands()) {
    Tensor narrow = narrowed(builder.wrap(operand), type);
    if (!narrow)
      return {};
    operands.push_back(narrow.value());
  }
  return builder.wrap(cloneWith(builder, op, operands, type));
}

Tensor beforeWidening(Tensor x) {
  Type type = typeBeforeWidening(x.value());
  return type ? narrowed(x, type) : Tensor();
}

} // namespace onnxc::nn
