//===- SetIOLayout.cpp - Transposes images at the model's boundary --------===//

#include "dialects/nn/NN.h"
#include "lowering/onnx/Matching.h"
#include "lowering/onnx/Passes.h"

using namespace mlir;

namespace onnxc {

#define GEN_PASS_DEF_SETIOLAYOUT
#include "lowering/onnx/Passes.h.inc"

namespace {

using Permutation = std::array<int64_t, 4>;
constexpr Permutation toNCHW = {0, 3, 1, 2}, toNHWC = {0, 2, 3, 1};

/// What stands between an image and the first or last layer, as a rule.
bool keepsLayout(Operation *op) {
  return llvm::is_contained({"Add", "Sub", "Mul", "Div", "Cast", "Clip",
                             "Identity", "Relu", "LeakyRelu", "Sigmoid", "Tanh",
                             "Softmax", "Pad", "QuantizeLinear",
                             "DequantizeLinear"},
                            onnxir::operatorName(op));
}

bool isTranspose(Operation *op, const Permutation &permutation) {
  if (onnxir::operatorName(op) != "Transpose")
    return false;
  auto perm = op->getAttrOfType<DenseI64ArrayAttr>("perm");
  return perm && llvm::equal(perm.asArrayRef(), permutation);
}

/// Whether an input goes on to a Transpose to NCHW.
bool isNHWCInput(Value input) {
  llvm::SetVector<Operation *> reached;
  reached.insert_range(input.getUsers());
  for (size_t i = 0; i < reached.size(); ++i)
    if (keepsLayout(reached[i]))
      reached.insert_range(reached[i]->getUsers());
  return llvm::any_of(reached,
                      [](auto *op) { return isTranspose(op, toNCHW); });
}

/// Whether an output comes from a Transpose to NHWC.
bool isNHWCOutput(Value output) {
  llvm::SetVector<Operation *> reached;
  reached.insert(output.getDefiningOp());
  for (size_t i = 0; i < reached.size(); ++i)
    if (keepsLayout(reached[i]))
      for (Value operand : reached[i]->getOperands())
        reached.insert(operand.getDefiningOp());
  return llvm::any_of(reached,
                      [](auto *op) { return isTranspose(op, toNHWC); });
}

Value transpose(onnxir::Builder &b, Value value, const Permutation &perm) {
  return b.op("Transpose", {value}, {{"perm", b.getDenseI64ArrayAttr(perm)}});
}

/// An output's rank is not known yet, so an If asks; lowering folds it away.
Value transposeIfImage(onnxir::Builder &b, Value value,
                       const Permutation &perm) {
  Value isImage = b.op("Equal", {b.shape(b.shape(value)), b.integers({4})});
  onnxir::Node choice{"If", {isImage}, {}};
  for (bool holds : {true, false}) {
    OpBuilder::InsertionGuard guard(b);
    b.createBlock(
        choice.regions.emplace_back(std::make_unique<Region>()).get());
    b.yield(holds ? transpose(b, value, perm) : value);
  }
  return b.build(choice).front();
}

struct SetIOLayout : impl::SetIOLayoutBase<SetIOLayout> {
  using Base::Base;

  void changeInput(BlockArgument input) {
    auto type = cast<RankedTensorType>(input.getType());
    nn::Shape old = nn::shapeOf(type), shape;
    for (int64_t axis : nhwc ? toNHWC : toNCHW)
      shape.push_back(old[axis]);
    input.setType(nn::tensorType(shape, type.getElementType()));
    onnxir::Builder b = builderAfter(input);
    Value restored = transpose(b, input, nhwc ? toNCHW : toNHWC);
    input.replaceAllUsesExcept(restored, restored.getDefiningOp());
  }

  void runOnOperation() override {
    func::FuncOp main = mainOf(getOperation());
    if (!main)
      return;
    // Every layout is judged before a new Transpose can mislead.
    Operation *exit = &main.front().back();
    SmallVector<BlockArgument> inputs;
    for (BlockArgument input : main.getArguments())
      if (auto type = dyn_cast<RankedTensorType>(input.getType());
          type && type.getRank() == 4 && isNHWCInput(input) != nhwc)
        inputs.push_back(input);

    onnxir::Builder b(exit);
    for (auto [index, output] : llvm::enumerate(exit->getOpOperands())) {
      auto declared =
          main.getResultAttrOfType<TypeAttr>(index, onnxir::declaredTypesAttr);
      if ((declared && !isa<TensorType>(declared.getValue())) ||
          isNHWCOutput(output.get()) == nhwc)
        continue;
      output.set(transposeIfImage(b, output.get(), nhwc ? toNHWC : toNCHW));
      main.removeResultAttr(index, b.getStringAttr(onnxir::declaredTypesAttr));
    }
    for (BlockArgument input : inputs)
      changeInput(input);
    updateSignature(main);
  }
};

} // namespace
} // namespace onnxc
