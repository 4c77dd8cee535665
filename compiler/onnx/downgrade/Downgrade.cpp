//===- Downgrade.cpp - Ops in the form of an older opset ------------------===//
//
// Most versions of an operator only add types, or attributes whose defaults
// keep the old meaning. Those changes are read from the schemas. The table here
// undoes the others.
//
//===----------------------------------------------------------------------===//

#include "compiler/onnx/downgrade/Downgrade.h"

#include "dialects/onnx/Attributes.h"
#include "dialects/onnx/Schemas.h"
#include "llvm/ADT/StringExtras.h"

#include <onnx/defs/schema.h>

using namespace mlir;
using llvm::createStringError;
using llvm::Error;

namespace onnxc::onnxir {
namespace {

Error lacks(const Twine &what) { return createStringError("lacks " + what); }

StringRef textOf(const Node &node, StringRef name) {
  auto text = dyn_cast_if_present<StringAttr>(node.attributes.get(name));
  return text ? text.strref() : "";
}

Error lacksChoices(Node &node, StringRef name, ArrayRef<StringRef> choices) {
  StringRef given = textOf(node, name);
  return llvm::is_contained(choices, given) ? lacks(name + " = " + given)
                                            : Error::success();
}

/// Removes the last input, which must be a constant, and gives its elements.
std::optional<SmallVector<int64_t>> takeInput(Node &node) {
  auto value = dyn_cast_if_present<DenseIntElementsAttr>(
      constantValue(node.inputs.pop_back_val()));
  if (!value)
    return std::nullopt;
  return llvm::map_to_vector(value, [](APInt x) { return x.getSExtValue(); });
}

Error axesAttribute(Node &node, mlir::Builder &b) {
  if (!node.input(1))
    return Error::success();
  std::optional<SmallVector<int64_t>> axes = takeInput(node);
  if (!axes)
    return lacks("axes that are not constant");
  if (!axes->empty()) {
    node.attributes.set("axes", b.getDenseI64ArrayAttr(*axes));
    node.attributes.erase("noop_with_empty_axes");
  }
  return Error::success();
}

Error dft(Node &node, mlir::Builder &b) {
  std::optional<SmallVector<int64_t>> axis =
      node.input(2) ? takeInput(node) : SmallVector<int64_t>{-2};
  if (!axis || axis->size() != 1)
    return lacks("an axis that is not constant");
  node.attributes.set("axis", b.getI64IntegerAttr(axis->front()));
  return Error::success();
}

Error gridSample(Node &node, mlir::Builder &b) {
  if (StringRef mode = textOf(node, "mode"); mode != "nearest")
    node.attributes.set("mode", b.getStringAttr("bi" + mode));
  return Error::success();
}

/// Removes an attribute if it has the value that was once the only one.
Error wasFixed(Node &node, StringRef name, Attribute value) {
  return node.attributes.erase(name) == value
             ? Error::success()
             : lacks("this value of the attribute " + name);
}

Error hammingWindow(Node &node, mlir::Builder &b) {
  if (Error error = wasFixed(node, "alpha", b.getF32FloatAttr(25.0F / 46)))
    return error;
  return wasFixed(node, "beta", b.getF32FloatAttr(21.0F / 46));
}

Error roiAlign(Node &node, mlir::Builder &b) {
  return wasFixed(node, "coordinate_transformation_mode",
                  b.getStringAttr("output_half_pixel"));
}

Error dilatedPool(Node &node, mlir::Builder &) {
  auto steps =
      dyn_cast_if_present<DenseI64ArrayAttr>(node.attributes.get("dilations"));
  if (steps && llvm::all_of(steps.asArrayRef(), [](auto n) { return n == 1; }))
    node.attributes.erase("dilations");
  return Error::success();
}

/// A computed shape passes: it has a 0 only where the tensor is empty.
Error reshape(Node &node, mlir::Builder &) {
  auto shape =
      dyn_cast_if_present<DenseIntElementsAttr>(constantValue(node.input(1)));
  if (!shape || llvm::none_of(shape, [](APInt n) { return n.isZero(); }))
    node.attributes.erase("allowzero");
  return Error::success();
}

/// Equal parts were the default, and uneven ones have been given their sizes.
Error split(Node &node, mlir::Builder &) {
  node.attributes.erase("num_outputs");
  return Error::success();
}

/// The zero point said what the type is.
Error quantize(Node &node, mlir::Builder &) {
  if (node.input(2))
    node.attributes.erase("output_dtype");
  return Error::success();
}

/// Applies to the operators `names` in the opsets `below` this one.
struct Downgrade {
  StringLiteral names;
  int below;
  Error (*apply)(Node &, mlir::Builder &);
};

// clang-format off
constexpr Downgrade downgrades[] = {
    {"ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSumSquare", 18, axesAttribute},
    {"AveragePool", 19, dilatedPool},
    {"LpPool", 18, dilatedPool},
    {"DFT", 20, dft},
    {"GridSample", 20, gridSample},
    {"HammingWindow", 29, hammingWindow},
    {"QuantizeLinear", 21, quantize},
    {"Reshape", 14, reshape},
    {"RoiAlign", 16, roiAlign},
    {"Split", 18, split},
    {"Pad", 19, [](Node &node, mlir::Builder &) { return lacksChoices(node, "mode", {"wrap"}); }},
    {"Resize", 19, [](Node &node, mlir::Builder &) { return lacksChoices(node, "coordinate_transformation_mode", {"half_pixel_symmetric"}); }},
    {"ScatterElements ScatterND", 18, [](Node &node, mlir::Builder &) { return lacksChoices(node, "reduction", {"min", "max"}); }},
    {"ScatterElements ScatterND", 29, [](Node &node, mlir::Builder &) { return lacksChoices(node, "reduction", {"mean"}); }},
};
// clang-format on

/// Drops the attributes that `schema` lacks, if they are at their defaults.
/// The defaults of the other domains often exclude each other, so those go too.
Error fitAttributes(Node &node, const onnx::OpSchema &schema,
                    MLIRContext *context) {
  NamedAttrList defaults;
  fillDefaults(node.name, defaults, context);
  for (NamedAttribute attribute : llvm::to_vector(node.attributes)) {
    StringRef name = attribute.getName();
    bool exists = schema.attributes().contains(name.str());
    bool isDefault = defaults.get(name) == attribute.getValue();
    if (!exists && !isDefault)
      return lacks("the attribute " + name);
    if (!exists || (isDefault && !schema.domain().empty()))
      node.attributes.erase(name);
  }
  return Error::success();
}

Error checkTypes(ValueRange values,
                 ArrayRef<onnx::OpSchema::FormalParameter> formals,
                 TypeOracle typeOf) {
  for (auto [index, value] : llvm::enumerate(values)) {
    Type type = value ? typeOf(value) : Type();
    if (!type)
      continue;
    const auto &formal = formals[std::min(index, formals.size() - 1)];
    onnx::DataType given = onnx::Utils::DataTypeUtils::ToType(writeType(type));
    if (!formal.GetTypes().contains(given))
      return lacks("the type " + *given + " for " + formal.GetName());
  }
  return Error::success();
}

Error fit(Node &node, Operation *op, const onnx::OpSchema &schema,
          TypeOracle typeOf) {
  while (!node.inputs.empty() && !node.inputs.back())
    node.inputs.pop_back();
  // Loop lists its condition even if that is absent.
  node.inputs.resize(std::max<size_t>(node.inputs.size(), schema.min_input()));
  if (std::ssize(node.inputs) > schema.max_input())
    return lacks("input " + Twine(schema.max_input()));
  if (std::cmp_greater(node.outputCount, schema.max_output()))
    return lacks("output " + Twine(schema.max_output()));
  if (Error error = fitAttributes(node, schema, op->getContext()))
    return error;
  if (Error error = checkTypes(node.inputs, schema.inputs(), typeOf))
    return error;
  // The other domains' maps are tensors here.
  return schema.domain().empty()
             ? checkTypes(op->getResults(), schema.outputs(), typeOf)
             : Error::success();
}

} // namespace

llvm::Expected<Node> downgrade(Operation *op, int opset, TypeOracle typeOf) {
  Node node{operatorName(op).str(), {}, {}, op->getNumResults()};
  for (unsigned i = 0; i < op->getNumOperands(); ++i)
    node.inputs.push_back(optionalOperand(op, i));
  for (NamedAttribute attribute : op->getAttrs())
    if (!attribute.getName().strref().contains('.'))
      node.attributes.push_back(attribute);
  if (op->hasAttr(externAttr) && schemaHistory(node.name).empty())
    return node;

  const onnx::OpSchema *schema = nullptr;
  for (const onnx::OpSchema *version : schemaHistory(node.name))
    if (version->since_version() <= opset)
      schema = version;
  if (!schema || schema->Deprecated())
    return lacks("the operator");
  mlir::Builder b(op->getContext());
  for (const Downgrade &change : downgrades)
    if (opset < change.below &&
        llvm::is_contained(llvm::split(change.names, ' '), node.name))
      if (Error error = change.apply(node, b))
        return error;
  if (Error error = fit(node, op, *schema, typeOf))
    return error;
  return node;
}

} // namespace onnxc::onnxir
