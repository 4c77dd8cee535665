//===- WidenFloats.cpp - Turns f16 and bf16 tensors into f32 --------------===//

#include "dialects/onnx/ElementTypes.h"
#include "lowering/onnx/Matching.h"
#include "lowering/onnx/Passes.h"
#include "lowering/onnx/precision/Casts.h"

using namespace mlir;

namespace onnxc {

#define GEN_PASS_DEF_WIDENFLOATS
#include "lowering/onnx/Passes.h.inc"

namespace {

/// Whether f32 operands in place of halves make all of the op's halves f32.
bool followsOperands(Operation *op, const lowering::Trial &trial) {
  StringRef name = onnxir::operatorName(op);
  auto isContainer = [&](Value value) {
    return trial.typeOf(value) && !trial.elementOf(value);
  };
  auto isComputed = [&](Value value) { return trial.typeOf(value); };
  return op->getNumRegions() == 0 && !op->hasAttr(onnxir::externAttr) &&
         !op->hasAttr("dtype") && intAttr(op, "output_dtype", 0) == 0 &&
         !llvm::is_contained({"BitCast", "Shape", "Size"}, name) &&
         !name.ends_with("QuantizeLinear") &&
         llvm::any_of(op->getResults(), isComputed) &&
         llvm::none_of(op->getOperands(), isContainer) &&
         llvm::none_of(op->getResults(), isContainer);
}

struct WidenFloats : impl::WidenFloatsBase<WidenFloats> {
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    lowering::Trial::addDialects(registry);
  }

  bool widens(Type type) const {
    return isHalf(type) && keep != (type.isF16() ? "f16" : "bf16");
  }

  /// Spares the trial for a model without halves.
  bool mentionsHalves(func::FuncOp main) const {
    bool found = false;
    AttrTypeWalker walker;
    walker.addWalk([&](Type type) { found |= widens(type); });
    main.walk([&](Operation *op) {
      walker.walk(TupleType::get(op->getContext(), op->getResultTypes()));
      for (StringRef name : {"to", "dtype", "output_dtype"})
        found |=
            widens(onnxir::elementType(op->getContext(), intAttr(op, name, 0)));
    });
    for (Type type : main.getArgumentTypes())
      found |= !isa<TensorType>(type) || widens(getElementTypeOrSelf(type));
    return found;
  }

  void visit(Operation *op, const lowering::Trial &trial, Casts &casts) const {
    Type f32 = Float32Type::get(op->getContext());
    auto isNarrow = [&](Value v) { return widens(trial.elementOf(v)); };
    if (onnxir::operatorName(op) != "Cast") {
      if (!followsOperands(op, trial) ||
          llvm::none_of(op->getOperands(), isNarrow))
        return casts.leave(op);
      for (OpOperand &operand : op->getOpOperands())
        if (isNarrow(operand.get()))
          casts.read(operand, f32);
    }
    for (Value result : llvm::make_filter_range(op->getResults(), isNarrow))
      casts.setType(result, f32);
  }

  void runOnOperation() override {
    func::FuncOp main = mainOf(getOperation());
    if (main && exact)
      main.walk([](Operation *op) { op->removeAttr("accuracy_level"); });
    if (!main || !mentionsHalves(main))
      return;
    lowering::Trial trial(main);
    if (!trial.succeeded())
      return;
    Casts casts(trial);
    for (Operation *op : nodesOf(main))
      visit(op, trial, casts);
    casts.finish(main);
  }
};

} // namespace
} // namespace onnxc
