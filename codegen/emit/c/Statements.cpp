//===- Statements.cpp - Constants, arithmetic and vectors in C ------------===//

#include "codegen/emit/c/Function.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace onnxc::emit::c {

using Switch = llvm::TypeSwitch<Operation *>;

void FunctionPrinter::printOp(Operation *op) {
  if (printWithHelium(op))
    return;
  Switch(op)
      .Case([&](arith::ConstantOp op) { printConstant(op); })
      .Case([&](func::CallOp op) { printCall(op); })
      .Case([&](kernel::LoadOp op) { printLoad(op); })
      .Case([&](kernel::StoreOp op) { printStore(op); })
      .Case([&](kernel::DotOp op) {
        define(op, [&](int64_t i) {
          return syntax.dot(
              op, {get(op.getA())[i], get(op.getB())[i], get(op.getSums())[i]});
        });
      })
      .Case([&](kernel::IntrinsicOp op) { printIntrinsic(op); })
      .Case([&](kernel::StackOp) {}) // These come first in the function.
      .Case([&](kernel::AdvanceOp op) {
        Text sum = op.getElement().isInteger(8)
                       ? group(text(op.getBase())) + " + " +
                             group(text(op.getOffset()))
                       : castTo("char *", address(op.getBase(), op.getElement(),
                                                  op.getOffset(), 0));
        define(op, [&](int64_t) { return Expr{sum, op.getType()}; });
      })
      .Case([&](kernel::PrefetchOp op) {
        if (gpu)
          printCudaOp(op);
        else if (!portable)
          line("__builtin_prefetch(" + text(op.getAddress()) + ", 0, 2);");
      })
      .Default([&](Operation *op) {
        if (isa<vector::VectorDialect>(op->getDialect()))
          printVectorOp(op);
        else if (isa<host::HostDialect>(op->getDialect()))
          printHostOp(op);
        else if (isa<cuda::CudaDialect>(op->getDialect()))
          printCudaOp(op);
        else
          printElementwise(op);
      });
}

void FunctionPrinter::printConstant(arith::ConstantOp op) {
  auto lanes = dyn_cast<DenseElementsAttr>(op.getValue());
  if (lanes && !lanes.isSplat())
    return defineByLane(op, [&](int64_t i) {
      return syntax.constant(lanes.getValues<TypedAttr>()[i]).text;
    });
  define(op, [&](int64_t) {
    return syntax.constant(lanes ? lanes.getSplatValue<TypedAttr>()
                                 : op.getValue(),
                           pieceLanes(op.getType()));
  });
}

void FunctionPrinter::printElementwise(Operation *op) {
  Value result = op->getResult(0);
  // An f16 is held as its bits, so loaded ones need no variables of their own.
  if (isa<arith::BitcastOp>(op) && getElementTypeOrSelf(result).isF16() &&
      op->getOperand(0).getDefiningOp<kernel::LoadOp>()) {
    alias(result, op->getOperands());
    for (Expr &piece : values[result])
      piece.element = getElementTypeOrSelf(result);
    return;
  }
  auto less = isa<arith::SelectOp>(op) && isa<VectorType>(result.getType())
                  ? op->getOperand(0).getDefiningOp<arith::CmpFOp>()
                  : nullptr;
  if (less && less.getPredicate() != arith::CmpFPredicate::OLT)
    less = nullptr;
  define(result, [&](int64_t piece) {
    auto x = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
      return get(operand)[isa<VectorType>(operand.getType()) ? piece : 0];
    });
    for (int side = 0; less && side < 2; ++side)
      if (less->getOperand(side) == op->getOperand(1) &&
          less->getOperand(1 - side) == op->getOperand(2))
        return syntax.extremum(/*isMinimum=*/side == 0, x[1], x[2]);
    return syntax.apply(op, x, pieceLanes(result.getType()));
  });
}

void FunctionPrinter::printVectorOp(Operation *op) {
  Value result = op->getResult(0);
  Switch(op)
      .Case([&](vector::BroadcastOp op) {
        define(result, [&](int64_t) {
          return syntax.splat(get(op.getSource())[0], pieceLanes(op.getType()));
        });
      })
      .Case([&](vector::FromElementsOp op) {
        defineByLane(result, [&](int64_t i) { return text(op.getOperand(i)); });
      })
      .Case([&](vector::ExtractOp op) {
        define(result, [&](int64_t) {
          return lane(op.getSource(), op.getStaticPosition()[0]);
        });
      })
      .Case([&](vector::ShuffleOp op) {
        int64_t first = op.getV1VectorType().getNumElements();
        defineByLane(result, [&](int64_t i) {
          int64_t from = std::max<int64_t>(op.getMask()[i], 0);
          return (from < first ? lane(op.getV1(), from)
                               : lane(op.getV2(), from - first))
              .text;
        });
      })
      .Case([&](vector::ReductionOp op) {
        auto lanes = llvm::map_to_vector(
            llvm::seq(op.getSourceVectorType().getNumElements()),
            [&](int64_t i) { return group(lane(op.getVector(), i).text); });
        defineByLane(result, [&](int64_t) { return llvm::join(lanes, " | "); });
      });
}

} // namespace onnxc::emit::c
