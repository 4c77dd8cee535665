//===- TypeText.cpp - Types in ONNX's words -------------------------------===//

#include "dialects/onnx/TypeText.h"

#include "dialects/nn/NN.h"
#include "dialects/onnx/ElementTypes.h"
#include "dialects/onnx/ONNX.h"

using namespace mlir;

namespace onnxc {

bool hasExtents(Type type) {
  auto tensor = dyn_cast_if_present<RankedTensorType>(type);
  return tensor && (tensor.hasStaticShape() || tensor.getEncoding());
}

bool dependsOnValues(const nn::Extent &extent) {
  return extent.anySymbol([](const nn::Atom &symbol) {
    return StringRef("$%~").contains(symbol.name.front());
  });
}

std::string typeText(Type type) {
  if (auto sequence = dyn_cast_if_present<onnxir::SequenceType>(type))
    return "seq(" + typeText(sequence.getElementType()) + ")";
  if (auto optional = dyn_cast_if_present<onnxir::OptionalType>(type))
    return "optional(" + typeText(optional.getElementType()) + ")";
  auto nameOf = [](Type element) {
    return onnxir::elementTypeName(onnxir::elementTypeNumber(element)).str();
  };
  if (auto map = dyn_cast_if_present<onnxir::MapType>(type))
    return "map(" + nameOf(map.getKeyType()) + ", " +
           nameOf(map.getValueType()) + ")";
  auto tensor = dyn_cast_if_present<TensorType>(type);
  if (!tensor)
    return "unknown";
  std::string text = nameOf(tensor.getElementType());
  return hasExtents(type) ? text + nn::pretty(nn::shapeOf(type)) : text;
}

} // namespace onnxc
