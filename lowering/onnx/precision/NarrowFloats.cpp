//===- NarrowFloats.cpp - Turns f32 tensors into f16 or bf16 --------------===//

#include "lowering/onnx-to-nn/Passes.h"
#include "lowering/onnx/Matching.h"
#include "lowering/onnx/Passes.h"
#include "lowering/onnx/precision/Casts.h"
#include "lowering/onnx/precision/Ranges.h"
#include "lowering/onnx/precision/Roles.h"

using namespace mlir;

namespace onnxc {

#define GEN_PASS_DEF_NARROWFLOATS
#include "lowering/onnx/Passes.h.inc"

namespace {

bool isWide(Type type) { return type && type.isF32(); }

bool becomesF16(Type type) {
  return isa_and_present<Float32Type, Float64Type, BFloat16Type>(type);
}

class Narrowing {
public:
  Narrowing(func::FuncOp main, const lowering::Trial &trial, Type half)
      : trial(trial), casts(trial), ranges(main, trial, half), half(half) {}

  /// With `onlyMoves`, nothing is rounded that was not before.
  void visit(Operation *op, bool onlyMoves) {
    if (!onlyMoves && roleOf(op) == Role::Product)
      op->setAttr(kHalfFactorsAttr, UnitAttr::get(op->getContext()));
    SmallVector<OpOperand *> data;
    for (OpOperand &operand : op->getOpOperands())
      if (isData(operand) && isWide(trial.elementOf(operand.get())))
        data.push_back(&operand);
    auto isStored = [&](OpOperand *operand) {
      return casts.isStoredAs(operand->get(), half);
    };
    bool losesNothing =
        roleOf(op) == Role::Move && llvm::all_of(data, isStored);
    // Without a half to start from, narrowing would only move the Cast.
    bool pays = roleOf(op) == Role::Product || isEmbedding(op) ||
                llvm::any_of(data, isStored);
    if (data.empty() || !isComputed(op) ||
        !(losesNothing || (!onlyMoves && pays && ranges.allows(op))))
      return leave(op);

    for (OpOperand &operand : op->getOpOperands())
      if (!llvm::is_contained(data, &operand))
        casts.read(operand, trial.elementOf(operand.get()));
      else if (isMask(operand))
        readSaturated(operand, half);
      else
        casts.read(operand, half);
    for (OpResult result : op->getResults())
      if (isData(result) && isWide(trial.elementOf(result)))
        casts.setType(result, half);
  }

  void narrowOutputs(func::FuncOp main) {
    Type f16 = Float16Type::get(main.getContext());
    for (OpOperand &output : main.front().back().getOpOperands()) {
      if (!becomesF16(trial.elementOf(output.get())))
        continue;
      if (ranges.overflows(output.get(), f16))
        readSaturated(output, f16);
      else
        casts.read(output, f16);
      redeclareOutput(main, output.getOperandNumber(), f16);
    }
  }

  const lowering::Trial &trial;
  Casts casts;

private:
  bool isComputed(Operation *op) const {
    return llvm::any_of(op->getResults(), [&](Value result) {
      return trial.typeOf(result) && !trial.isConstant(result);
    });
  }

  bool isEmbedding(Operation *op) const {
    return onnxir::operatorName(op) == "Gather" &&
           onnxir::constantValue(op->getOperand(0));
  }

  /// An exporter's Cast from f32 to f32 follows its operand.
  void leave(Operation *op) {
    casts.leave(op);
    if (onnxir::operatorName(op) == "Cast" &&
        isWide(trial.elementOf(op->getOperand(0))) &&
        isWide(trial.elementOf(op->getResult(0))))
      casts.setType(op->getResult(0), casts.typeOf(op->getOperand(0)));
  }

  /// A value that is too large for the type becomes its largest finite one.
  void readSaturated(OpOperand &operand, Type type) {
    onnxir::Builder b(operand.getOwner());
    float limit = APFloat::getLargest(cast<FloatType>(type).getFloatSemantics())
                      .convertToFloat();
    casts.read(operand, b.getF32Type());
    operand.set(castTo(
        b, b.op("Clip", {operand.get(), b.real(-limit), b.real(limit)}), type));
  }

  Ranges ranges;
  Type half;
};

void narrowInputs(func::FuncOp main) {
  for (BlockArgument input : main.getArguments()) {
    auto type = dyn_cast<RankedTensorType>(input.getType());
    if (!type || !becomesF16(type.getElementType()))
      continue;
    onnxir::Builder b = builderAfter(input);
    input.setType(nn::tensorType(nn::shapeOf(type), b.getF16Type()));
    Value restored = castTo(b, input, type.getElementType());
    input.replaceAllUsesExcept(restored, restored.getDefiningOp());
  }
  updateSignature(main);
}

struct NarrowFloats : impl::NarrowFloatsBase<NarrowFloats> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    lowering::Trial::addDialects(registry);
  }

  void runOnOperation() override {
    func::FuncOp main = mainOf(getOperation());
    if (!main)
      return;
    if (io)
      narrowInputs(main);
    lowering::Trial trial(main);
    if (!trial.succeeded())
      return;
    Builder b(main);
    Narrowing narrowing(main, trial,
                        type == "bf16" ? b.getBF16Type() : b.getF16Type());
    for (Operation *op : nodesOf(main))
      if (io && isa<func::ReturnOp>(op))
        narrowing.narrowOutputs(main);
      else
        narrowing.visit(op, /*onlyMoves=*/type.empty());
    narrowing.casts.finish(main);
  }
};

} // namespace
} // namespace onnxc
