//===- WrappingSums.cpp - Indices whose terms may overflow ----------------===//
//
// Extents are multiplied out. The offset 50176 * (i mod 3), into the planes of
// an image, is computed as
//
//     50176 * i - 150528 * floordiv(i, 3)
//
// and each term passes 2^31 long before the offset does. That is harmless if
// the arithmetic wraps around. But compilers are told that indices never
// overflow, so that they may widen them early, and here they must be told
// otherwise.
//
//===----------------------------------------------------------------------===//

#include "codegen/gpu/kernels/Refine.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace onnxc::gpu {

static bool isNegativeTerm(arith::MulIOp op) {
  APInt factor;
  return getElementTypeOrSelf(op.getType()).isIndex() &&
         llvm::any_of(op->getOperands(), [&](Value operand) {
           return matchPattern(operand, m_ConstantInt(&factor)) &&
                  factor.isNegative();
         });
}

/// A constant comes last, when the terms have cancelled.
static bool addsTerms(Operation *op) {
  return isa<vector::BroadcastOp>(op) ||
         (isa<arith::AddIOp>(op) &&
          !matchPattern(op->getOperand(1), m_Constant()));
}

void markWrappingSums(func::FuncOp kernel) {
  // First the sums that have a negative term, and then all of their terms.
  SetVector<Operation *> ops;
  kernel.walk([&](arith::MulIOp op) {
    if (isNegativeTerm(op))
      ops.insert(op);
  });
  for (size_t i = 0; i < ops.size(); ++i)
    ops.insert_range(llvm::make_filter_range(ops[i]->getUsers(), addsTerms));
  for (size_t i = 0; i < ops.size(); ++i)
    for (Value operand : ops[i]->getOperands())
      if (Operation *term = operand.getDefiningOp();
          isa_and_present<arith::AddIOp, arith::MulIOp, vector::BroadcastOp>(
              term))
        ops.insert(term);
  for (Operation *op : ops)
    if (!isa<vector::BroadcastOp>(op))
      op->setAttr(cuda::attrs::kWraps, UnitAttr::get(kernel.getContext()));
}

} // namespace onnxc::gpu
