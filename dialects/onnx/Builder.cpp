//===- Builder.cpp - Makes onnx ops ---------------------------------------===//

#include "dialects/onnx/Builder.h"

#include "dialects/onnx/Schemas.h"

using namespace mlir;

namespace onnxc::onnxir {

Values Builder::build(Node &node) {
  OperationState state(loc, "onnx." + node.name);
  while (!node.inputs.empty() && !node.inputs.back())
    node.inputs.pop_back();
  for (Value input : node.inputs)
    state.addOperands(input ? input : op("None", {}));
  state.attributes = node.attributes;
  fillDefaults(node.name, state.attributes, context);
  state.types.assign(node.outputCount, ValueType::get(context));
  state.addRegions(node.regions);
  return Values(create(state)->getResults());
}

Value Builder::op(StringRef name, ArrayRef<Value> inputs,
                  ArrayRef<NamedAttribute> attributes) {
  Node node{name.str(), Values(inputs), attributes};
  return build(node).front();
}

Operation *Builder::yield(ArrayRef<Value> values) {
  OperationState state(loc, "onnx.Yield");
  state.addOperands(values);
  return create(state);
}

Value Builder::constant(ElementsAttr value) {
  OperationState state(loc, "onnx.Constant");
  state.addAttribute("value", value);
  state.addTypes(value.getType());
  return create(state)->getResult(0);
}

Value Builder::integer(int64_t value) {
  return constant(
      DenseElementsAttr::get(RankedTensorType::get({}, getI64Type()), value));
}

Value Builder::integers(ArrayRef<int64_t> values) {
  return constant(getI64TensorAttr(values));
}

Value Builder::real(float value) {
  return constant(
      DenseElementsAttr::get(RankedTensorType::get({}, getF32Type()), value));
}

Value Builder::reals(ArrayRef<float> values) {
  auto type = RankedTensorType::get({std::ssize(values)}, getF32Type());
  return constant(DenseElementsAttr::get(type, values));
}

Value Builder::castLike(Value value, Value model) {
  return op("CastLike", {value, model});
}

Value Builder::shape(Value value, int64_t start) {
  return op("Shape", {value}, {intAttr("start", start)});
}

Value Builder::concat(ArrayRef<Value> values) {
  return op("Concat", values, {intAttr("axis", 0)});
}

Value Builder::reshape(Value value, Value shape) {
  return op("Reshape", {value, shape}, {intAttr("allowzero", 1)});
}

Value Builder::ones(Value count) {
  return op("ConstantOfShape", {count}, {{"value", getI64TensorAttr({1})}});
}

void eraseUnusedNodes(Block &block) {
  for (Operation &op :
       llvm::make_early_inc_range(llvm::drop_begin(llvm::reverse(block)))) {
    if (op.use_empty()) {
      op.erase();
      continue;
    }
    for (Region &region : op.getRegions())
      eraseUnusedNodes(region.front());
  }
}

} // namespace onnxc::onnxir
