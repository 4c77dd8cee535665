//===- Measuring.cpp - Models that show what goes on inside them ----------===//

#include "lowering/onnx/Matching.h"
#include "lowering/onnx/precision/Casts.h"
#include "lowering/onnx/quantize/Quantize.h"
#include "lowering/onnx/quantize/Quantizer.h"
#include "lowering/onnx/quantize/Storage.h"
#include "support/Diagnostics.h"

using namespace mlir;

namespace onnxc {

static DictionaryAttr named(Builder &b, const Twine &name) {
  return b.getDictionaryAttr({{nn::kNameAttr, b.getStringAttr(name)}});
}

std::vector<std::pair<std::string, Statistics>>
exposeActivations(ModuleOp module) {
  module.getContext()->loadAllAvailableDialects();
  func::FuncOp main = mainOf(module);
  lowering::Trial trial(main);
  if (!trial.succeeded())
    return {};
  Operation *exit = &main.front().back();
  llvm::MapVector<StringRef, Value> tensors;
  auto observe = [&](StringRef name, Value value) {
    if (!name.empty() && isa_and_present<Float32Type>(trial.elementOf(value)))
      tensors.try_emplace(name, value);
  };
  for (Value input : main.getArguments())
    observe(tensorName(input), input);
  for (auto [i, output] : llvm::enumerate(exit->getOperands()))
    observe(main.getResultAttrOfType<StringAttr>(i, nn::kNameAttr), output);
  SmallVector<Layer> layers = findLayers(main, trial);
  for (Value value : Storage(main, layers, trial, {}).tensors)
    observe(tensorName(value), value);
  if (tensors.empty())
    return {};

  Builder b(main);
  std::vector<std::pair<std::string, Statistics>> observed;
  SmallVector<DictionaryAttr> names;
  for (auto [name, value] : tensors) {
    Statistics &statistics = observed.emplace_back(name, Statistics()).second;
    for (const Layer &layer : layers)
      if (layer.isObservable() && layer.input().get() == value) {
        statistics.axis = layer.channelAxis;
        statistics.channels.resize(layer.channels);
      }
    names.push_back(named(b, "observed " + Twine(names.size())));
  }
  exit->setOperands(llvm::to_vector(llvm::make_second_range(tensors)));
  main.removeResAttrsAttr();
  updateSignature(main);
  main.setAllResultAttrs(names);
  return observed;
}

/// As a row of two f32.
static Value sumsOfSquares(onnxir::Builder &b, Value rounded, Value exact) {
  SmallVector<Value> sums;
  for (Value x : {b.op("Sub", {rounded, exact}), exact})
    sums.push_back(
        b.op("ReduceSumSquare", {b.op("Reshape", {castTo(b, x, b.getF32Type()),
                                                  b.integers({1, -1})})}));
  return b.op("Concat", sums, {b.intAttr("axis", 1)});
}

std::vector<ProbedLayer> addProbes(ModuleOp module,
                                   const QuantizeOptions &options) {
  module.getContext()->loadAllAvailableDialects();
  func::FuncOp main = mainOf(module);
  lowering::Trial trial(main);
  Quantizer quantizer(trial, options);
  SmallVector<Layer> layers;
  if (trial.succeeded())
    layers = quantizer.chooseLayers(main);
  if (layers.empty())
    return {};
  auto statistics = llvm::map_to_vector(
      layers, [&](const Layer &l) { return quantizer.inputStatistics(l); });

  Operation *exit = &main.front().back();
  onnxir::Builder end(exit);
  (void)main.insertArgument(
      main.getNumArguments(),
      RankedTensorType::get({std::ssize(layers)}, end.getI1Type()),
      named(end, "quantized layers"), main.getLoc());
  std::vector<ProbedLayer> probed;
  SmallVector<Value> errors;
  for (auto [index, layer] : llvm::enumerate(layers)) {
    NodeName node = nodesOf(layer.op->getLoc()).front();
    probed.push_back({node.name.str(), node.opType.str(), layer.number});
    Value exact = OpBuilder(layer.op).clone(*layer.op)->getResult(0);
    Value rounded = quantizer.rewrite(layer, statistics[index]);
    onnxir::Builder b = builderAfter(rounded);
    Value gate =
        b.op("Gather", {main.getArguments().back(), b.integer(int64_t(index))});
    Value chosen = b.op("Where", {gate, rounded, exact});
    rounded.replaceAllUsesExcept(chosen, chosen.getDefiningOp());
    errors.push_back(
        layer.op->getParentOp() == main
            ? sumsOfSquares(b, rounded, exact)
            : end.reshape(end.reals({0, 0}), end.integers({1, 2})));
  }
  SmallVector<DictionaryAttr> names;
  main.getAllResultAttrs(names);
  names.push_back(named(end, "errors of layers"));
  exit->insertOperands(exit->getNumOperands(), end.concat(errors));
  updateSignature(main);
  main.setAllResultAttrs(names);
  return probed;
}

} // namespace onnxc
