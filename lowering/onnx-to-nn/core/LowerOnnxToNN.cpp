//===- LowerOnnxToNN.cpp - Replaces @main by one of nn primitives ---------===//

#include "dialects/kernel/Kernel.h"
#include "dialects/nn/Rewriting.h"
#include "dialects/onnx/Builder.h"
#include "lowering/onnx-to-nn/Passes.h"
#include "lowering/onnx-to-nn/core/Boundary.h"
#include "lowering/onnx-to-nn/core/Graph.h"
#include "lowering/onnx-to-nn/core/ImpliedBounds.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/ScopeExit.h"

namespace onnxc::lowering {
namespace {

using mlir::LogicalResult;
using mlir::StringAttr;
using mlir::func::FuncOp;

/// Runs `step`, and reports its failure as that of an input or output.
LogicalResult atBoundary(FuncOp model, StringRef kind, StringAttr name,
                         llvm::function_ref<void()> step) {
  try {
    step();
    return mlir::success();
  } catch (const BuildError &error) {
    report(model.getLoc(), error.problem)
        << kind << " '" << (name ? name.strref() : "")
        << "': " << error.message;
    return mlir::failure();
  }
}

/// The keys of the maps, if `value` comes from a ZipMap; otherwise null.
mlir::Attribute labelsOf(mlir::Value value) {
  mlir::Operation *op = value.getDefiningOp();
  while (onnxir::operatorName(op) == "Identity")
    op = op->getOperand(0).getDefiningOp();
  if (onnxir::operatorName(op) != "ai.onnx.ml.ZipMap")
    return {};
  auto strings = op->getAttrOfType<mlir::ArrayAttr>("classlabels_strings");
  return strings && !strings.empty() ? strings
                                     : op->getAttr("classlabels_int64s");
}

LogicalResult lowerInto(FuncOp target, FuncOp model) {
  mlir::Block &entry = *target.addEntryBlock();
  Builder builder(model.getLoc(), model.getContext());
  builder.setInsertionPointToEnd(&entry);
  State state;
  state.module = model->getParentOfType<mlir::ModuleOp>();
  Boundary boundary(builder, entry, state.strings);

  Values inputs;
  for (unsigned i = 0; i < model.getNumArguments(); ++i) {
    auto name = model.getArgAttrOfType<StringAttr>(i, kNameAttr);
    if (failed(atBoundary(model, "input", name, [&] {
          inputs.push_back(
              boundary.addInput(model.getArgument(i).getType(), name));
        })))
      return mlir::failure();
  }
  mlir::FailureOr<Values> outputs =
      Graph(builder, state).lowerModel(model.front(), inputs);
  if (failed(outputs))
    return mlir::failure();
  for (unsigned i = 0; i < model.getNumResults(); ++i) {
    auto name = model.getResultAttrOfType<StringAttr>(i, kNameAttr);
    if (failed(atBoundary(model, "output", name, [&] {
          boundary.addOutput((*outputs)[i], name,
                             labelsOf(model.front().back().getOperand(i)));
        })))
      return mlir::failure();
  }

  auto exit = mlir::func::ReturnOp::create(builder, boundary.results);
  target.setFunctionType(builder.getFunctionType(entry.getArgumentTypes(),
                                                 exit.getOperandTypes()));
  target.setAllArgAttrs(boundary.argumentAttrs);
  target.setAllResultAttrs(boundary.resultAttrs);
  return mlir::success();
}

/// A new function in front of `model`, or null after a failure was reported.
FuncOp lower(FuncOp model) {
  mlir::OpBuilder builder(model);
  auto target = FuncOp::create(builder, model.getLoc(), "main",
                               builder.getFunctionType({}, {}));
  target->setDiscardableAttrs(model->getDiscardableAttrDictionary());
  if (succeeded(lowerInto(target, model)))
    return target;
  target.erase();
  return {};
}

struct LowerOnnxToNN
    : mlir::PassWrapper<LowerOnnxToNN, mlir::OperationPass<mlir::ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LowerOnnxToNN)

  explicit LowerOnnxToNN(unsigned bytes) { vectorBytes = bytes; }
  LowerOnnxToNN(const LowerOnnxToNN &other) : PassWrapper(other) {}

  Option<unsigned> vectorBytes{
      *this, "vector-bytes",
      llvm::cl::desc("The bytes in a vector; 0 for small, scalar routines")};

  StringRef getArgument() const override { return "lower-onnx-to-nn"; }
  StringRef getDescription() const override {
    return "Lower ONNX operators to nn primitives, inferring all shapes";
  }
  void getDependentDialects(mlir::DialectRegistry &registry) const override {
    registry.insert<NNDialect, kernel::KernelDialect, mlir::arith::ArithDialect,
                    mlir::math::MathDialect, mlir::scf::SCFDialect,
                    mlir::vector::VectorDialect>();
  }

  void runOnOperation() override {
    auto model = getOperation().lookupSymbol<FuncOp>("main");
    if (!model || model.empty()) {
      report(getOperation().getLoc(), Problem::MalformedGraph)
          << "the module has no @main";
      return signalPassFailure();
    }
    getOperation()->setAttr(
        kVectorBytesAttr,
        mlir::Builder(&getContext()).getI64IntegerAttr(vectorBytes));
    llvm::scope_exit unmark(
        [&] { getOperation()->removeAttr(kVectorBytesAttr); });
    onnxir::eraseUnusedNodes(model.front());
    FuncOp target = lower(model);
    if (!target)
      return signalPassFailure();
    if (raiseLowerBounds(model, target)) {
      // The first result is valid too, and its warnings have been given.
      mlir::ScopedDiagnosticHandler quiet(&getContext(),
                                          [](mlir::Diagnostic &) {});
      if (FuncOp simpler = lower(model))
        std::exchange(target, simpler).erase();
    }
    model.erase();
    eraseDeadOps(target);
  }
};

} // namespace
} // namespace onnxc::lowering

std::unique_ptr<mlir::Pass>
onnxc::createLowerOnnxToNNPass(unsigned vectorBytes) {
  return std::make_unique<lowering::LowerOnnxToNN>(vectorBytes);
}
