//===- RelaxMath.cpp - Quicker functions for results in halves ------------===//

#include "codegen/gpu/kernels/Refine.h"

#include "dialects/cuda/Lanes.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace onnxc::kernel;

namespace onnxc::gpu {

/// erf(x) with an absolute error of 2e-6, which is enough where 1 is added to
/// it, as in GELU. The polynomial approximates log2(erfc(|x|)). It decreases
/// for all x, so large arguments need no clamp.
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
  // 41 * (1 / 41) is not 1, so only a rounding or erf may see such a product.
  APFloat divisor(0.0);
  if (!matchPattern(op->getOperand(1), m_ConstantFloat(&divisor)) ||
      !llvm::all_of(op->getUsers(),
                    llvm::IsaPred<arith::TruncFOp, math::ErfOp>))
    return {};
  float reciprocal = 1 / divisor.convertToFloat();
  return std::isnormal(reciprocal) ? x * reciprocal : Val();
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
