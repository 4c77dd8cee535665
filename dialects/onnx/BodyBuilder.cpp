//===- BodyBuilder.cpp - Spells one node in other operators ---------------===//

#include "dialects/onnx/BodyBuilder.h"

#include "dialects/onnx/ElementTypes.h"
#include "dialects/onnx/Schemas.h"

using namespace mlir;

namespace onnxc::onnxir {

void BodyBuilder::visit(Operation *op) {
  node = op;
  loc = op->getLoc();
  setInsertionPoint(op);
}

Type BodyBuilder::elementOf(Value value) const {
  auto tensor = dyn_cast_if_present<TensorType>(typeOf(value));
  return tensor ? tensor.getElementType() : Type();
}

std::optional<nn::Shape> BodyBuilder::shapeOf(Value value) const {
  Type type = typeOf(value);
  if (!isa_and_present<RankedTensorType>(type))
    return std::nullopt;
  return nn::shapeOf(type);
}

std::optional<int64_t> BodyBuilder::rankOf(Value value) const {
  std::optional<nn::Shape> shape = shapeOf(value);
  return shape ? std::optional(std::ssize(*shape)) : std::nullopt;
}

std::optional<int64_t> BodyBuilder::extentOf(Value value, int64_t axis) const {
  std::optional<nn::Shape> shape = shapeOf(value);
  int64_t rank = shape ? std::ssize(*shape) : 0;
  if (axis < -rank || axis >= rank)
    return std::nullopt;
  return (*shape)[(axis + rank) % rank].constant();
}

Value BodyBuilder::required(unsigned index, std::optional<int64_t> rank) const {
  Value value = input(index);
  if (!value)
    nn::fail(Problem::BadOperands, "input " + Twine(index) + " is missing");
  if (rank && rankOf(value).value_or(*rank) != *rank)
    nn::fail(Problem::ShapeMismatch,
             "input " + Twine(index) + " must have rank " + Twine(*rank) +
                 ", but its shape is " + nn::pretty(*shapeOf(value)));
  return value;
}

int64_t BodyBuilder::getInt(StringRef name, int64_t fallback) const {
  auto value = attribute<IntegerAttr>(node, name, "an integer");
  return value ? value.getValue().getSExtValue() : fallback;
}

double BodyBuilder::getFloat(StringRef name, double fallback) const {
  auto value = attribute<FloatAttr>(node, name, "a float");
  return value ? value.getValueAsDouble() : fallback;
}

StringRef BodyBuilder::getString(StringRef name) const {
  auto value = attribute<StringAttr>(node, name, "a string");
  return value ? value.strref() : "";
}

nn::Ints BodyBuilder::getInts(StringRef name) const {
  auto values = attribute<DenseI64ArrayAttr>(node, name, "a list of integers");
  return values ? nn::Ints(values.asArrayRef()) : nn::Ints();
}

ArrayRef<float> BodyBuilder::getFloats(StringRef name) const {
  auto values = attribute<DenseF32ArrayAttr>(node, name, "a list of floats");
  return values ? values.asArrayRef() : ArrayRef<float>();
}

Node BodyBuilder::copyAs(StringRef name, ArrayRef<Value> inputs) const {
  return {name.str(), Values(inputs), node->getAttrs(), node->getNumResults()};
}

Value BodyBuilder::standard(StringRef name, ArrayRef<Value> inputs) {
  Node result{name.str(), Values(inputs), {}};
  for (NamedAttribute attribute : node->getAttrs())
    if (hasAttribute(name, attribute.getName()))
      result.attributes.push_back(attribute);
  return build(result).front();
}

Value BodyBuilder::number(double value, Value model) {
  auto type = RankedTensorType::get({}, getF64Type());
  return castLike(constant(DenseElementsAttr::get(type, value)), model);
}

Value BodyBuilder::cast(Value value, Type element) {
  return op("Cast", {value}, {intAttr("to", elementTypeNumber(element))});
}

Value BodyBuilder::times(Value a, double factor) {
  return factor == 1 ? a : op("Mul", {a, number(factor, a)});
}

Value BodyBuilder::dim(Value value, int64_t axis) {
  return op("Gather", {shape(value), integer(axis)});
}

Value BodyBuilder::scalar(Value value) {
  return !value || rankOf(value) == 0 ? value : reshape(value, integers({}));
}

} // namespace onnxc::onnxir
