//===- Descriptor.cpp - The onnxc_model that loaders read -----------------===//

#include "codegen/emit/host/Lowering.h"
#include "runtime-support/onnxc_abi.h"

using namespace mlir;

namespace onnxc::emit {
namespace {

Attribute describePort(HostCode &code, const Port &port, size_t index) {
  SmallVector<Attribute> shape, dims;
  for (const Extent &extent : port.shape) {
    shape.push_back(code.getI64IntegerAttr(extent.constant().value_or(-1)));
    const nn::Atom *symbol = extent.asSymbol();
    dims.push_back(
        code.getI32IntegerAttr(symbol ? code.model.dimIndex(*symbol) : -1));
  }
  std::string number = std::to_string(index);
  return code.getArrayAttr(
      {code.getStringAttr(port.onnxName),
       code.global("shape" + number, "int64_t", shape),
       code.global("axes" + number, "int32_t", dims),
       code.getI32IntegerAttr(port.type),
       code.getI32IntegerAttr(port.hasRank ? int32_t(shape.size()) : -1),
       code.getI32IntegerAttr(port.flags),
       code.getI32IntegerAttr(port.partner)});
}

Attribute describeDim(HostCode &code, const Dim &dim) {
  const nn::Atom &symbol = *dim.symbol.asSymbol();
  return code.getArrayAttr({code.getI64IntegerAttr(symbol.range.min),
                            code.getI64IntegerAttr(symbol.range.max),
                            code.getStringAttr(symbol.name),
                            code.getUnitAttr()});
}

Attribute describeMetadata(HostCode &code) {
  SmallVector<Attribute> strings;
  for (const Metadatum &entry : code.model.metadata)
    for (StringRef text : {entry.key, entry.value})
      strings.push_back(code.getArrayAttr(
          {code.getStringAttr(text), code.getIndexAttr(int64_t(text.size()))}));
  return code.global("metadata", "onnxc_string", strings);
}

} // namespace

void defineDescriptor(HostCode &code, const GenericEntries &entries,
                      const Options &options) {
  const Interface &model = code.model;
  SmallVector<Attribute> inputs, outputs, dims;
  for (auto [i, port] : llvm::enumerate(model.ports))
    (port.isOutput ? outputs : inputs).push_back(describePort(code, port, i));
  for (const Dim &dim : model.dims)
    dims.push_back(describeDim(code, dim));

  Attribute null = code.getUnitAttr();
  Attribute fields = code.getArrayAttr({
      code.getI32IntegerAttr(ONNXC_ABI_VERSION),
      code.getI32IntegerAttr(inputs.size()),
      code.getI32IntegerAttr(outputs.size()),
      code.getI32IntegerAttr(dims.size()),
      code.getStringAttr(model.name),
      code.global("inputs", "onnxc_tensor_info", inputs),
      code.global("outputs", "onnxc_tensor_info", outputs),
      code.global("extents", "onnxc_dim_info", dims),
      FlatSymbolRefAttr::get(entries.run),
      FlatSymbolRefAttr::get(entries.workspaceBytes),
      FlatSymbolRefAttr::get(entries.outputShape),
      FlatSymbolRefAttr::get(entries.freeTensor),
      options.externalWeights ? code.getStringAttr(options.weightsName) : null,
      entries.gpu ? entries.gpu : null,
      entries.brokenRule ? FlatSymbolRefAttr::get(entries.brokenRule) : null,
      describeMetadata(code),
      code.getIndexAttr(std::ssize(model.metadata)),
      code.getArrayAttr(SmallVector<Attribute>(3, null)),
  });
  Attribute descriptor = code.global("descriptor", "onnxc_model", fields);
  code.function(model.descriptor(),
                [&](ValsRef) { return code.address(descriptor); });
}

} // namespace onnxc::emit
