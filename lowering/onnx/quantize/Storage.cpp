//===- Storage.cpp - Which tensors are kept in 8 bits ---------------------===//

#include "lowering/onnx/quantize/Storage.h"

#include "lowering/onnx/Matching.h"
#include "lowering/onnx/precision/Roles.h"

using namespace mlir;

namespace onnxc {

/// Whether the op gives the same elements if its operands are rounded first.
static bool onlyMoves(Operation *op) {
  StringRef name = onnxir::operatorName(op);
  if (auto mode = op->getAttrOfType<StringAttr>("mode"); name == "Resize")
    return mode == "nearest" &&
           op->getAttrOfType<StringAttr>("coordinate_transformation_mode") !=
               "tf_crop_and_resize";
  return llvm::is_contained({"MaxPool", "GlobalMaxPool", "Concat", "Reshape",
                             "Flatten", "Squeeze", "Unsqueeze", "Transpose",
                             "Slice", "Split", "DepthToSpace", "SpaceToDepth"},
                            name);
}

static bool averages(Operation *op) {
  return llvm::is_contained(
      {"AveragePool", "GlobalAveragePool", "ReduceMean", "Resize"},
      onnxir::operatorName(op));
}

/// Whether the op makes a feature map of feature maps, as activations, sums,
/// pools and views do. Layers, norms and softmax do not.
static bool keepsFeatures(Operation *op) {
  StringRef name = onnxir::operatorName(op);
  Role role = roleOf(op);
  if (role == Role::Bound)
    return name == "BatchNormalization" ||
           !(name.ends_with("Normalization") || name == "Softmax");
  return role != Role::Product && role <= Role::Divide;
}

static bool hasOneReader(Value value) {
  return llvm::count_if(value.getUsers(), [](Operation *user) {
           return onnxir::operatorName(user) != "Shape";
         }) == 1;
}

static bool isFloat32(Value value, const lowering::Trial &trial) {
  return isa_and_present<Float32Type>(trial.elementOf(value));
}

/// The f32 operands that are not constant.
static SmallVector<Value> activationsOf(Operation *op,
                                        const lowering::Trial &trial) {
  return llvm::filter_to_vector(op->getOperands(), [&](Value operand) {
    return isFloat32(operand, trial) && !trial.isConstant(operand);
  });
}

Storage::Storage(func::FuncOp main, ArrayRef<Layer> layers,
                 const lowering::Trial &trial,
                 ArrayRef<std::string> keepFloat) {
  DenseSet<Operation *> feedsLayer;
  for (const Layer &layer : layers) {
    if (!layer.isObservable())
      continue;
    tensors.insert(layer.input().get());
    feedsLayer.insert(layer.op);
    if (!layer.isDense())
      featureMaps.insert(layer.op->getResult(0));
  }

  // Forwards from the convolutions, to find the feature maps.
  auto isFeatureMap = [&](Value value) { return featureMaps.contains(value); };
  for (Operation &op : main.front()) {
    SmallVector<Value> operands = activationsOf(&op, trial);
    if (!keepsFeatures(&op) || isNamedBy(&op, keepFloat) || operands.empty() ||
        !llvm::all_of(operands, isFeatureMap))
      continue;
    for (Value result : op.getResults())
      if (isFloat32(result, trial))
        featureMaps.insert(result);
  }

  // Backwards from the layers, to find those that memory would hold.
  for (Operation &op : llvm::reverse(main.front())) {
    if (!feedsLayer.contains(&op))
      continue;
    SmallVector<Value> operands = activationsOf(&op, trial);
    for (Value operand : operands)
      feedsLayer.insert(operand.getDefiningOp());
    if (keepsFeatures(&op) && isFeatureMap(op.getResult(0)))
      storeOperands(&op, operands);
  }
}

/// `op` lies between two layers, and its `operands` are feature maps.
void Storage::storeOperands(Operation *op, ArrayRef<Value> operands) {
  Value result = op->getResult(0);
  if (onlyMoves(op) && tensors.contains(result)) {
    tensors.insert_range(operands);
    for (Value operand : operands)
      if (hasOneReader(operand) && op->getNumResults() == 1)
        sameRange[operand] = result;
      else if (operands.size() == 1)
        sameRange.try_emplace(result, operand);
  } else if (averages(op)) {
    tensors.insert(operands.front());
  } else if (onnxir::operatorName(op) == "Add" && operands.size() == 2) {
    // The operand that is computed first waits in memory for the other.
    tensors.insert(*llvm::min_element(operands, [](Value a, Value b) {
      return a.getDefiningOp()->isBeforeInBlock(b.getDefiningOp());
    }));
  }
}

Value Storage::rangeSource(Value value) const {
  while (Value next = sameRange.lookup(value))
    value = next;
  return value;
}

} // namespace onnxc
