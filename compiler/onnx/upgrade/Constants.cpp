//===- Constants.cpp - Constant and the lookup of labels ------------------===//

#include "compiler/onnx/upgrade/Upgrade.h"
#include "dialects/onnx/ElementTypes.h"
#include "support/Diagnostics.h"
#include "llvm/ADT/TypeSwitch.h"

#include <onnx/onnx_pb.h>

using namespace mlir;

namespace onnxc::onnxir {

/// Constant has an attribute for each kind of value; the op has only `value`.
static FailureOr<Values> constant(OldNode &old) {
  Builder &b = old.b;
  if (old.node.attributes.getAttrs().size() != 1)
    return report(b.loc, Problem::BadAttribute)
           << "a Constant needs exactly one value";
  auto strings = [&](ArrayRef<int64_t> shape, ArrayRef<StringRef> values) {
    Type text = elementType(b.getContext(), onnx::TensorProto::STRING);
    return b.constant(DenseStringElementsAttr::get(
        RankedTensorType::get(shape, text), values));
  };
  return Values{
      TypeSwitch<Attribute, Value>(old.node.attributes.begin()->getValue())
          .Case([&](IntegerAttr value) { return b.integer(value.getInt()); })
          .Case([&](FloatAttr value) {
            return b.real(value.getValue().convertToFloat());
          })
          .Case([&](DenseI64ArrayAttr values) { return b.integers(values); })
          .Case([&](DenseF32ArrayAttr values) { return b.reals(values); })
          .Case([&](StringAttr value) { return strings({}, value.strref()); })
          .Case([&](ArrayAttr values) {
            return strings(
                std::ssize(values),
                llvm::to_vector(values.getAsValueRange<StringAttr>()));
          })
          .Default([&](Attribute value) {
            return b.constant(cast<ElementsAttr>(value));
          })};
}

/// The first LabelEncoder maps between a list of strings and their positions.
/// Its input's type tells which way, or else the default that it was given.
static FailureOr<Values> labelEncoder(OldNode &old) {
  NamedAttrList &attributes = old.node.attributes;
  auto classes = old.take<ArrayAttr>("classes_strings");
  if (!classes)
    classes = old.b.getArrayAttr({});
  auto positions = old.b.getDenseI64ArrayAttr(
      llvm::to_vector(llvm::seq<int64_t>(std::ssize(classes))));
  auto known = dyn_cast<TensorType>(old.x().getType());
  bool toStrings = known ? known.getElementType().isInteger()
                         : attributes.get("default_string") &&
                               !attributes.get("default_int64");
  attributes.set(toStrings ? "values_strings" : "keys_strings", classes);
  attributes.set(toStrings ? "keys_int64s" : "values_int64s", positions);
  return old.build();
}

ArrayRef<Upgrade> constantUpgrades() {
  static constexpr Upgrade upgrades[] = {
      {"Constant", allVersions, constant},
      {"ai.onnx.ml.LabelEncoder", 2, labelEncoder},
  };
  return upgrades;
}

} // namespace onnxc::onnxir
