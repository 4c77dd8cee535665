//===- Layers.cpp - Old forms of layers and reductions --------------------===//

#include "compiler/onnx/upgrade/Upgrade.h"
#include "support/Diagnostics.h"

#include <cmath>

using namespace mlir;

namespace onnxc::onnxir {

static FailureOr<Values> gemm(OldNode &old) {
  old.node.attributes.erase("broadcast");
  old.node.attributes.set(matricesAttr, old.b.getUnitAttr());
  return old.build();
}

static FailureOr<Values> recurrent(OldNode &old) {
  old.node.attributes.erase("output_sequence");
  return old.build();
}

static FailureOr<Values> lpPool(OldNode &old) {
  float p = old.takeFloat("p", 2);
  if (p != std::trunc(p) || p < 1 || p > 1024)
    return report(old.b.loc, Problem::UnsupportedFeature)
           << "p is " << p << ", but must be a small whole number";
  old.set("p", static_cast<int64_t>(p));
  return old.build();
}

static FailureOr<Values> axesAttribute(OldNode &old) {
  if (auto axes = old.take<DenseI64ArrayAttr>("axes"); axes && !axes.empty())
    old.node.setInput(1, old.b.integers(axes));
  return old.build();
}

static FailureOr<Values> topK(OldNode &old) {
  old.node.setInput(1, old.b.integers({old.takeInt("k", 0)}));
  return old.build();
}

static FailureOr<Values> dft(OldNode &old) {
  old.node.setInput(2, old.b.integer(old.takeInt("axis", 1)));
  return old.build();
}

/// These worked on all axes from `axis` on, taken as one. The axes before it
/// are kept apart, so that the reshapes vanish when `axis` is the last.
static FailureOr<Values> flattenedSoftmax(OldNode &old) {
  Builder &b = old.b;
  int64_t axis = old.takeInt("axis", 1);
  if (axis == -1)
    return old.build();
  Value x = old.x();
  Value outer = b.op("Shape", {x}, {b.intAttr("end", axis)});
  Value inner = b.shape(b.op("Flatten", {x}, {b.intAttr("axis", axis)}), 1);
  old.node.inputs[0] = b.reshape(x, b.concat({outer, inner}));
  Value y = old.build().front();
  return Values{b.reshape(y, b.shape(x))};
}

/// Repeats each group's scale and bias for the channels of that group.
static FailureOr<Values> groupNormalization(OldNode &old) {
  Builder &b = old.b;
  Value channels =
      b.op("Shape", {old.x()}, {b.intAttr("start", 1), b.intAttr("end", 2)});
  Value groups = b.integers(
      {cast<IntegerAttr>(old.node.attributes.get("num_groups")).getInt()});
  Value grid = b.concat({groups, b.op("Div", {channels, groups})});
  for (Value &parameter : llvm::drop_begin(old.node.inputs)) {
    Value column = b.op("Unsqueeze", {parameter, b.integers({1})});
    parameter = b.reshape(b.op("Expand", {column, grid}), channels);
  }
  return old.build();
}

/// The statistics of one batch, which training gave as two more outputs.
static Values batchStatistics(Builder &b, Value x) {
  Value rows = b.op("Reshape", {x, b.integers({0, 0, -1})});
  Value axes = b.integers({0, 2});
  Value mean = b.op("ReduceMean", {rows, axes});
  Value deviation = b.op("Sub", {rows, mean});
  Value variance =
      b.op("ReduceMean", {b.op("Mul", {deviation, deviation}), axes});
  return {b.op("Squeeze", {mean, axes}), b.op("Squeeze", {variance, axes})};
}

/// Extra outputs meant training, and `spatial = 0` a parameter for each element
/// of a sample rather than for each channel.
static FailureOr<Values> batchNormalization(OldNode &old) {
  Builder &b = old.b;
  Node &node = old.node;
  unsigned outputCount = node.outputCount;
  bool isTraining = old.takeInt("is_test", 0) == 0 && outputCount > 1;
  ElementsAttr scale = constantValue(node.input(1));
  bool isSpatial = old.takeInt("spatial", 1) != 0 ||
                   (scale && scale.getShapedType().getRank() == 1);
  Values given = node.inputs;
  if (!isSpatial) {
    node.inputs[0] = b.op("Flatten", {given[0]});
    for (Value &parameter : llvm::drop_begin(node.inputs))
      parameter = b.op("Reshape", {parameter, b.integers({-1})});
  }

  old.set("training_mode", isTraining);
  node.outputCount = isTraining ? 3 : 1;
  Values results = old.build();
  if (!isTraining)
    results.append({node.input(3), node.input(4)});
  if (outputCount > 3)
    results.append(batchStatistics(b, old.x()));
  results.truncate(outputCount);
  if (!isSpatial)
    for (auto [index, result] : llvm::enumerate(results))
      result = b.reshape(result, b.shape(given[index == 0 ? 0 : 1]));
  return results;
}

ArrayRef<Upgrade> layerUpgrades() {
  static constexpr Upgrade upgrades[] = {
      {"Gemm", 29, gemm},
      {"RNN GRU LSTM", 7, recurrent},
      {"LpPool GlobalLpPool", 2, lpPool},
      {"ReduceSum Squeeze", 13, axesAttribute},
      {"ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean "
       "ReduceMin ReduceProd ReduceSumSquare",
       18, axesAttribute},
      {"TopK", 10, topK},
      {"DFT", 20, dft},
      {"Softmax LogSoftmax Hardmax", 13, flattenedSoftmax},
      {"GroupNormalization", 21, groupNormalization},
      {"BatchNormalization", 14, batchNormalization},
  };
  return upgrades;
}

} // namespace onnxc::onnxir
