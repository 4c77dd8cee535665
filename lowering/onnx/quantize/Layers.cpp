//===- Layers.cpp - The nodes that have weights to quantize ---------------===//

#include "lowering/onnx/quantize/Layers.h"

#include "lowering/onnx/Matching.h"
#include "support/Diagnostics.h"

using namespace mlir;

namespace onnxc {

/// Smaller tables save nothing, and tend to hold numbers that must stay exact.
static constexpr int64_t kFewestTableRows = 256, kFewestTableColumns = 32;

static std::optional<Layer> classify(Operation *op) {
  StringRef name = onnxir::operatorName(op);
  if (name == "Conv")
    return Layer{op, Layer::Conv, 0, 1};
  if (name == "ConvTranspose")
    return Layer{op, Layer::ConvTranspose, 1, 0};
  if (name == "MatMul")
    return Layer{op, Layer::MatMul, 1, 0};
  if (int64_t swapped = intAttr(op, "transB", 0) != 0; name == "Gemm")
    return Layer{op, Layer::Gemm, 1 - swapped, swapped};
  if (name == "Gather" && intAttr(op, "axis", 0) == 0)
    return Layer{op, Layer::Table, 0, 1};
  return std::nullopt;
}

/// Weights that are quantized already stay as they are.
static bool isDequantized(Value value) {
  Operation *op = value.getDefiningOp();
  while (llvm::is_contained({"Cast", "Identity", "Reshape", "Transpose"},
                            onnxir::operatorName(op)))
    op = op->getOperand(0).getDefiningOp();
  return onnxir::operatorName(op).ends_with("DequantizeLinear");
}

static bool hasWeights(const Layer &layer, const lowering::Trial &trial) {
  Value weights = layer.weights().get(), result = layer.op->getResult(0);
  auto type = dyn_cast_if_present<RankedTensorType>(trial.typeOf(weights));
  if (!type || !trial.isConstant(weights) || type.getNumElements() == 0 ||
      !isa<Float32Type, Float16Type, BFloat16Type>(type.getElementType()) ||
      !trial.typeOf(result) || trial.isConstant(result) ||
      isDequantized(weights))
    return false;
  if (layer.kind == Layer::Table)
    return type.getRank() == 2 && type.getDimSize(0) >= kFewestTableRows &&
           type.getDimSize(1) >= kFewestTableColumns;
  return !layer.isDense() || type.getRank() == 2;
}

static void findChannels(Layer &layer, const lowering::Trial &trial) {
  auto input = dyn_cast<RankedTensorType>(trial.typeOf(layer.input().get()));
  if (!input || layer.kind == Layer::Table || intAttr(layer.op, "transA", 0))
    return;
  layer.channelAxis = layer.isDense() ? input.getRank() - 1 : 1;
  layer.channels = std::max<int64_t>(input.getDimSize(layer.channelAxis), 0);
}

SmallVector<Layer> findLayers(func::FuncOp main, const lowering::Trial &trial) {
  SmallVector<Layer> layers;
  for (Operation *op : nodesOf(main))
    if (std::optional<Layer> layer = classify(op);
        layer && !op->hasAttr(onnxir::externAttr) &&
        hasWeights(*layer, trial)) {
      findChannels(*layer, trial);
      layer->number = layers.size();
      layers.push_back(*layer);
    }
  return layers;
}

bool isNamedBy(Operation *op, ArrayRef<std::string> names) {
  return llvm::any_of(nodesOf(op->getLoc()), [&](NodeName node) {
    return llvm::is_contained(names, node.name) ||
           (node.opType == onnxir::operatorName(op) &&
            llvm::is_contained(names, node.opType));
  });
}

StringRef tensorName(Value value) {
  StringAttr name;
  if (auto result = dyn_cast<OpResult>(value)) {
    auto names =
        result.getOwner()->getAttrOfType<ArrayAttr>(onnxir::tensorNamesAttr);
    if (names && result.getResultNumber() < names.size())
      name = dyn_cast<StringAttr>(names[result.getResultNumber()]);
    else if (Operation *widening = producer(value, "Cast"))
      return tensorName(widening->getOperand(0));
  } else if (auto main = dyn_cast<func::FuncOp>(
                 value.getParentBlock()->getParentOp())) {
    name = main.getArgAttrOfType<StringAttr>(
        cast<BlockArgument>(value).getArgNumber(), nn::kNameAttr);
  }
  return name ? name.strref() : "";
}

} // namespace onnxc
