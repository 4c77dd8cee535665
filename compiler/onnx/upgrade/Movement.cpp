//===- Movement.cpp - Old forms of operators that move data ---------------===//

#include "compiler/onnx/upgrade/Upgrade.h"
#include "support/Diagnostics.h"

#include <onnx/onnx_pb.h>

using namespace mlir;

namespace onnxc::onnxir {

static Value toInt64(Builder &b, Value value) {
  return b.op("Cast", {value}, {b.intAttr("to", onnx::TensorProto::INT64)});
}

static FailureOr<Values> concat(OldNode &old) {
  old.set("axis", old.takeInt("axis", 1));
  return old.build();
}

static FailureOr<Values> pad(OldNode &old) {
  old.moveToInput(old.version == 1 ? "paddings" : "pads", 1);
  if (auto value = old.take<FloatAttr>("value")) {
    Value fill = old.b.real(value.getValue().convertToFloat());
    old.node.setInput(2, old.b.castLike(fill, old.x()));
  }
  return old.build();
}

static FailureOr<Values> reshape(OldNode &old) {
  old.moveToInput("shape", 1);
  if (!old.node.input(1))
    return report(old.b.loc, Problem::BadAttribute)
           << "attribute 'shape' is missing";
  return old.build();
}

static FailureOr<Values> scatter(OldNode &old) {
  old.node.name = "ScatterElements";
  return old.build();
}

static FailureOr<Values> slice(OldNode &old) {
  old.moveToInput("starts", 1);
  old.moveToInput("ends", 2);
  old.moveToInput("axes", 3);
  return old.build();
}

/// Equal parts, which now need `num_outputs`, were the default.
static FailureOr<Values> split(OldNode &old) {
  if (old.version == 1 && old.node.input(1))
    old.node.inputs[1] = toInt64(old.b, old.node.input(1));
  if (auto sizes = old.take<DenseI64ArrayAttr>("split");
      sizes && !sizes.empty())
    old.node.setInput(1, old.b.integers(sizes));
  if (!old.node.input(1))
    old.set("num_outputs", old.takeInt("num_outputs", old.node.outputCount));
  return old.build();
}

static FailureOr<Values> unsqueeze(OldNode &old) {
  old.moveToInput("axes", 1);
  return old.build();
}

/// The inputs were a count and the one axis to repeat.
static FailureOr<Values> tile(OldNode &old) {
  Builder &b = old.b;
  auto single = [&](unsigned index) {
    return b.reshape(toInt64(b, old.node.input(index)), b.integers({1}));
  };
  Value once = b.ones(b.shape(b.shape(old.x())));
  Value repeats = b.op("ScatterElements", {once, single(2), single(1)});
  old.node.inputs = {old.x(), repeats};
  return old.build();
}

/// A negative index was out of range, rather than counted from the end.
static FailureOr<Values> oneHot(OldNode &old) {
  Builder &b = old.b;
  Value indices = toInt64(b, old.x());
  Value isNegative = b.op("Less", {indices, b.integer(0)});
  old.node.inputs[0] =
      b.op("Where", {isNegative, b.integer(INT32_MAX), indices});
  return old.build();
}

ArrayRef<Upgrade> movementUpgrades() {
  static constexpr Upgrade upgrades[] = {
      {"Concat", 4, concat},        {"Pad", 11, pad},
      {"Reshape", 5, reshape},      {"Scatter", allVersions, scatter},
      {"Slice", 10, slice},         {"Split", allVersions, split},
      {"Unsqueeze", 13, unsqueeze}, {"Tile", 6, tile},
      {"OneHot", 11, oneHot},
  };
  return upgrades;
}

} // namespace onnxc::onnxir
