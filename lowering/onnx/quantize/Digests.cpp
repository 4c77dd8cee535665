//===- Digests.cpp - Tells one model from another -------------------------===//
//
// A tensor's digest covers the operators, attributes and constants behind it.
// It leaves out what does not change its values: the file's name and metadata,
// where the weights are stored, and the inputs' shapes.
//
//===----------------------------------------------------------------------===//

#include "dialects/onnx/Schemas.h"
#include "lowering/onnx/Matching.h"
#include "lowering/onnx/quantize/Layers.h"
#include "lowering/onnx/quantize/Quantize.h"

#include "llvm/Support/xxhash.h"

using namespace mlir;

namespace onnxc {

static void describe(Attribute value, raw_ostream &os) {
  auto elements = dyn_cast<ElementsAttr>(value);
  std::optional<nn::Array> array =
      elements ? nn::Array::of(elements) : std::nullopt;
  if (!array) {
    os << value;
    return;
  }
  nn::Array dense = array->dense();
  os << elements.getType()
     << llvm::xxh3_64bits(StringRef(
            dense.data, dense.count() * nn::byteWidth(dense.element)));
}

/// Defaults are left out, since a newer opset may add some.
static void describe(Operation *op, raw_ostream &os) {
  NamedAttrList defaults;
  onnxir::fillDefaults(onnxir::operatorName(op), defaults, op->getContext());
  os << op->getName();
  for (NamedAttribute attribute : op->getAttrs())
    if (StringRef name = attribute.getName();
        !name.contains('.') && attribute.getValue() != defaults.get(name))
      describe(attribute.getValue(), os << " " << name << "=");
}

std::map<std::string, uint64_t, std::less<>> digestsOf(ModuleOp module) {
  func::FuncOp main = mainOf(module);
  std::map<std::string, uint64_t, std::less<>> named;
  if (!main)
    return named;
  DenseMap<Value, uint64_t> digests;
  for (Value input : main.getArguments())
    digests[input] = llvm::xxh3_64bits(tensorName(input));
  for (Operation *op : nodesOf(main)) {
    std::string text;
    llvm::raw_string_ostream os(text);
    describe(op, os);
    for (Value operand : op->getOperands())
      os << " " << digests.lookup(operand);
    for (Region &region : op->getRegions())
      for (Value yielded : region.front().back().getOperands())
        os << " " << digests.lookup(yielded);
    for (OpResult result : op->getResults()) {
      digests[result] = llvm::xxh3_64bits(text) + result.getResultNumber();
      if (op->getParentOp() == main && !tensorName(result).empty())
        named[tensorName(result).str()] = digests[result];
    }
  }
  for (auto [i, output] : llvm::enumerate(main.front().back().getOperands()))
    if (auto name = main.getResultAttrOfType<StringAttr>(i, nn::kNameAttr))
      named[name.str()] = digests.lookup(output);
  return named;
}

} // namespace onnxc
