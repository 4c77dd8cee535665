//===- RowFormulas.h - Softmax and normalization, from sums -----*- C++ -*-===//

#ifndef ONNXC_CODEGEN_ELEMENTAL_ROWFORMULAS_H
#define ONNXC_CODEGEN_ELEMENTAL_ROWFORMULAS_H

#include "codegen/elemental/Lanes.h"

namespace onnxc::elemental {

/// The exponential for attention's weights, where a subnormal may become zero.
/// Beside the largest weight of 1 it adds nothing, and it would slow the
/// product that follows.
inline Val flushingExp(Val x) {
  return x.code().make<mlir::math::ExpOp>(x.value(),
                                          mlir::arith::FastMathFlags::afn);
}

/// An element's part in the sum of a log-softmax. The largest elements are
/// counted apart, since beside their 1 the digits of the rest would be lost.
class LogSoftmaxTerm {
public:
  /// `power` is the exponential of `shifted`, the element less the largest.
  LogSoftmaxTerm(Val shifted, Val power) : shifted(shifted), power(power) {}

  Val tie() const { return select(equal(shifted, 0), power, 0); }
  Val rest() const { return select(equal(shifted, 0), 0, power); }

private:
  Val shifted, power;
};

/// The logarithm of the whole sum, from the sums of those two parts.
inline Val logOfSum(Val rests, Val ties) {
  return rests.code().make<mlir::math::Log1pOp>((rests + (ties - 1)).value());
}

/// What normalizes a row whose elements, once centered, have `meanSquare`.
inline Val normalizingScale(nn::NormalizeOp op, Val meanSquare) {
  Val variance = meanSquare + op.getEpsilon().convertToDouble();
  return 1 / variance.code().make<mlir::math::SqrtOp>(variance.value());
}

} // namespace onnxc::elemental

#endif // ONNXC_CODEGEN_ELEMENTAL_ROWFORMULAS_H
