//===- Node.cpp - What an operator's lowering works with ------------------===//

#include "lowering/onnx-to-nn/core/Node.h"

#include "dialects/onnx/BodyBuilder.h"
#include "dialects/onnx/ElementTypes.h"
#include "dialects/onnx/ONNX.h"
#include "lowering/onnx-to-nn/core/Graph.h"
#include "lowering/onnx-to-nn/core/Strings.h"

#include "llvm/ADT/StringExtras.h"

namespace onnxc::lowering {

using onnxir::attribute;

Tensor Lowered::tensor() const {
  if (composite)
    fail(Problem::TypeMismatch,
         "a sequence, an optional or a map is given where a tensor is needed");
  return dense;
}

Type Lowered::type() const {
  if (composite)
    return composite->type();
  if (!dense)
    return {};
  return isString(dense)
             ? tensorType(dense.shape(), declaredElement(dense.elementType()))
             : typeOf(dense);
}

Node::Node(Graph &graph, Builder &builder, mlir::Operation *op, Values inputs)
    : graph(graph), builder(builder), state(graph.state), op(op),
      values(std::move(inputs)) {}

Lowered Node::value(unsigned index) const {
  return index < values.size() ? values[index] : Lowered();
}

Tensor Node::optional(unsigned index) const { return value(index).tensor(); }

Tensor Node::input(unsigned index) const {
  Tensor tensor = optional(index);
  if (!tensor)
    fail(Problem::BadOperands, "input " + Twine(index) + " is missing");
  return tensor;
}

Tensor Node::input(unsigned index, int64_t rank) const {
  Tensor tensor = input(index);
  if (tensor.rank() != rank)
    fail(Problem::ShapeMismatch, "input " + Twine(index) + " must have rank " +
                                     Twine(rank) + ", but its shape is " +
                                     pretty(tensor.shape()));
  return tensor;
}

Tensors Node::inputs(unsigned first) const {
  Tensors tensors;
  for (unsigned index = first; index < values.size(); ++index)
    tensors.push_back(input(index));
  return tensors;
}

bool Node::uses(unsigned output) const {
  return output < outputCount() && !op->getResult(output).use_empty();
}

Type Node::declaredType(unsigned output) const {
  auto hints = op->getAttrOfType<mlir::ArrayAttr>(onnxir::declaredTypesAttr);
  auto hint = hints && output < hints.size()
                  ? llvm::dyn_cast<mlir::TypeAttr>(hints[output])
                  : nullptr;
  return hint ? hint.getValue() : Type();
}

int64_t Node::getInt(StringRef name, std::optional<int64_t> fallback) const {
  auto attr = attribute<mlir::IntegerAttr>(op, name, "an integer", !fallback);
  return attr ? attr.getValue().getSExtValue() : fallback.value_or(0);
}

double Node::getFloat(StringRef name, std::optional<double> fallback) const {
  auto attr = attribute<mlir::FloatAttr>(op, name, "a float", !fallback);
  return attr ? attr.getValueAsDouble() : fallback.value_or(0);
}

StringRef Node::getString(StringRef name,
                          std::optional<StringRef> fallback) const {
  auto attr = attribute<mlir::StringAttr>(op, name, "a string", !fallback);
  return attr ? attr.getValue() : fallback.value_or("");
}

StringRef Node::getChoice(StringRef name, ArrayRef<StringRef> choices) const {
  StringRef choice = getString(name, choices.front());
  if (!llvm::is_contained(choices, choice))
    fail(Problem::BadAttribute, "the attribute '" + name + "' is '" + choice +
                                    "', but must be one of " +
                                    llvm::join(choices, ", "));
  return choice;
}

Type Node::getElementType(StringRef name, Type fallback) const {
  if (fallback && getInt(name, 0) == 0)
    return fallback;
  int64_t number = getInt(name);
  Type type = onnxir::elementType(op->getContext(), number);
  if (!type)
    fail(Problem::UnsupportedType, "the attribute '" + name +
                                       "' names the element type " +
                                       Twine(number));
  return type;
}

Ints Node::getInts(StringRef name) const {
  auto attr =
      attribute<mlir::DenseI64ArrayAttr>(op, name, "a list of integers");
  return attr ? Ints(attr.asArrayRef()) : Ints();
}

SmallVector<double> Node::getFloats(StringRef name) const {
  auto attr = attribute<mlir::DenseF32ArrayAttr>(op, name, "a list of floats");
  return attr ? SmallVector<double>(attr.asArrayRef()) : SmallVector<double>();
}

SmallVector<StringRef> Node::getStrings(StringRef name) const {
  auto attr = attribute<mlir::ArrayAttr>(op, name, "a list of strings");
  if (!attr)
    return {};
  if (!llvm::all_of(attr, llvm::IsaPred<mlir::StringAttr>))
    fail(Problem::BadAttribute,
         "the attribute '" + name + "' must be a list of strings");
  return llvm::to_vector(attr.getAsValueRange<mlir::StringAttr>());
}

mlir::ElementsAttr Node::getElements(StringRef name) const {
  return attribute<mlir::ElementsAttr>(op, name, "a tensor");
}

Values Node::lowerRegion(unsigned index, ArrayRef<Lowered> arguments) const {
  return graph.lowerBlock(op->getRegion(index).front(), arguments);
}

Values Node::expand() const { return graph.expand(*this); }

} // namespace onnxc::lowering
