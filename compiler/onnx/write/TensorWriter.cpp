//===- TensorWriter.cpp - Constants as ONNX stores them -------------------===//

#include "compiler/onnx/write/GraphWriter.h"
#include "dialects/nn/Array.h"
#include "dialects/onnx/ElementTypes.h"

using namespace mlir;

namespace onnxc::onnxir {

/// Keeps the low bits of each byte, the first element lowest.
static std::string pack(StringRef bytes, unsigned bits) {
  std::string packed(llvm::divideCeil(bytes.size() * bits, 8), '\0');
  for (auto [i, byte] : llvm::enumerate(bytes.bytes())) {
    size_t at = i * bits / 8;
    for (unsigned window = (byte & ((1U << bits) - 1)) << i * bits % 8; window;
         window >>= 8, ++at)
      packed[at] = static_cast<char>(packed[at] | window);
  }
  return packed;
}

void writeTensor(ElementsAttr value, onnx::TensorProto &tensor) {
  int32_t type = elementTypeNumber(value.getElementType());
  tensor.set_data_type(type);
  for (int64_t extent : value.getShapedType().getShape())
    tensor.add_dims(extent);
  if (auto strings = dyn_cast<DenseStringElementsAttr>(value)) {
    for (StringRef text : strings.getValues<StringRef>())
      tensor.add_string_data(text.str());
    return;
  }
  nn::Array array = nn::Array::of(value)->dense();
  StringRef bytes(array.data, array.count() * nn::byteWidth(array.element));
  unsigned bits = storageBits(type);
  tensor.set_raw_data(bits < 8 ? pack(bytes, bits) : bytes.str());
}

} // namespace onnxc::onnxir
