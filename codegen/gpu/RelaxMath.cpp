//===- RelaxMath.cpp - Quicker functions for results in halves ------------===//

#include "codegen/gpu/Refine.h"

#include "dialects/cuda/Lanes.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace onnxc::kernel;

namespace onnxc::gpu {

/// Whether `value` is within a few steps of an exponential.
static bool followsExp(Value value, int steps = 3) {
  Operation *op = value.getDefiningOp();
  if (!isa_and_present<arith::AddFOp, arith::MulFOp>(op) || steps == 0)
    return isa_and_present<math::ExpOp>(op);
  return llvm::any_of(op->getOperands(),
                      [&](Value v) { return followsExp(v, steps - 1); });
}

/// To within 2e-6, which is enough where 1 is added to it, as in GELU. The
/// polynomial is the logarithm of erfc, and falls for ever.
static Val roughErf(Val x) {
  Code &code = x.code();
  Val size = code.make<math::AbsFOp>(x.value()),
      sum = code.get(-0.00280876551, x.type());
  for (double coefficient :
       {0.0290739778, -0.148024172, -0.918805122, -1.62784934})
    sum = fma(sum, size, coefficient);
  Val result = 1 - cuda::approximate(cuda::Function::Exp2, sum * size);
  return code.make<math::CopySignOp>(result.value(), x.value());
}

static bool addsOne(Operation *op) {
  return isa<arith::AddFOp>(op) && llvm::any_of(op->getOperands(), [](Value v) {
           return matchPattern(v, m_OneFloat());
         });
}

/// A quicker form of `op`, or null.
static Val relaxed(Code &code, Operation *op) {
  Val x = code.wrap(op->getOperand(0));
  if (isa<math::ErfOp>(op))
    return llvm::all_of(op->getUsers(), addsOne) ? roughErf(x) : Val();
  Value divisor = op->getOperand(1);
  if (APFloat known(0.0); matchPattern(divisor, m_ConstantFloat(&known)))
    return std::isnormal(1 / known.convertToFloat())
               ? x * (1 / known.convertToFloat())
               : Val();
  return followsExp(divisor) ? x * cuda::approximate(cuda::Function::Reciprocal,
                                                     code.wrap(divisor))
                             : Val();
}

void relaxMath(func::FuncOp kernel) {
  SmallVector<Operation *> ops;
  kernel.walk([&](Operation *op) {
    if (isa<arith::DivFOp, math::ErfOp>(op) &&
        getElementTypeOrSelf(op->getResult(0)).isF32())
      ops.push_back(op);
  });
  for (Operation *op : ops) {
    Code code(op->getLoc(), op);
    if (Val quicker = relaxed(code, op)) {
      op->getResult(0).replaceAllUsesWith(quicker.value());
      op->erase();
    }
  }
}

} // namespace onnxc::gpu
