//===- Elementwise.cpp - Old forms of elementwise operators ---------------===//

#include "compiler/onnx/upgrade/Upgrade.h"
#include "support/Diagnostics.h"

#include <onnx/onnx_pb.h>

using namespace mlir;

namespace onnxc::onnxir {

/// Appends unit axes to `small`, so that NumPy's broadcasting matches its first
/// axis with `axis` of `large`.
static Value alignAt(Builder &b, Value small, Value large, int64_t axis) {
  Value missing =
      b.op("Sub", {b.shape(b.shape(large, axis)), b.shape(b.shape(small))});
  Value padding = b.ones(b.op("Max", {missing, b.integers({0})}));
  return b.reshape(small, b.concat({b.shape(small), padding}));
}

static FailureOr<Values> explicitBroadcast(OldNode &old) {
  bool broadcasts = old.takeInt("broadcast", 0) != 0;
  if (auto axis = old.take<IntegerAttr>("axis"); axis && broadcasts)
    old.node.inputs[1] =
        alignAt(old.b, old.node.input(1), old.x(), axis.getInt());
  return old.build();
}

/// The slope was one number, or one for each channel.
static FailureOr<Values> prelu(OldNode &old) {
  old.node.inputs[1] = alignAt(old.b, old.node.input(1), old.x(), 1);
  return old.build();
}

static FailureOr<Values> castToNamedType(OldNode &old) {
  StringRef name = old.takeString("to", "");
  onnx::TensorProto::DataType type = onnx::TensorProto::UNDEFINED;
  if (!onnx::TensorProto::DataType_Parse(name.upper(), &type))
    return report(old.b.loc, Problem::BadAttribute)
           << "'" << name << "' is not a type";
  old.set("to", type);
  return old.build();
}

static FailureOr<Values> clip(OldNode &old) {
  for (auto [index, name] : {std::pair(1, "min"), std::pair(2, "max")})
    if (auto bound = old.take<FloatAttr>(name)) {
      Value value = old.b.real(bound.getValue().convertToFloat());
      old.node.setInput(index, old.b.castLike(value, old.x()));
    }
  return old.build();
}

/// Without a `training_mode` input, inference drops nothing.
static FailureOr<Values> dropout(OldNode &old) {
  old.node.attributes.clear();
  Values results = old.build();
  if (old.version < 10 && results.size() > 1)
    results[1] = old.b.castLike(results[1], old.x());
  return results;
}

/// The first defaults had fewer digits.
static FailureOr<Values> selu(OldNode &old) {
  for (auto [name, value] :
       {std::pair("alpha", 1.6732F), std::pair("gamma", 1.0507F)})
    old.node.attributes.set(name,
                            old.b.getF32FloatAttr(old.takeFloat(name, value)));
  return old.build();
}

/// The coefficients were fixed, at other values than today's defaults.
static FailureOr<Values> hammingWindow(OldNode &old) {
  old.node.attributes.set("alpha", old.b.getF32FloatAttr(25.0F / 46));
  old.node.attributes.set("beta", old.b.getF32FloatAttr(21.0F / 46));
  return old.build();
}

ArrayRef<Upgrade> elementwiseUpgrades() {
  static constexpr Upgrade upgrades[] = {
      {"Add Sub Mul Div Pow And Or Xor Equal Greater Less", 7,
       explicitBroadcast},
      {"PRelu", 7, prelu},
      {"Cast", 6, castToNamedType},
      {"Clip", 11, clip},
      {"Dropout", 12, dropout},
      {"HammingWindow", 29, hammingWindow},
      {"Selu", 6, selu},
  };
  return upgrades;
}

} // namespace onnxc::onnxir
