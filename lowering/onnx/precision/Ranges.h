//===- Ranges.h - Which tensors a half can hold -----------------*- C++ -*-===//
//
// No data is at hand, so this is an estimate. An input or a layer's result is
// taken to be of the order of 1, and constants scale that:
//
//   scores = MatMul(q, k)     size 1       may be rounded
//   mask   = (1 - m) * -3e38  size 3e38    made from an input: keeps its digits
//   masked = scores + mask     size 3e38    so this Add stays in f32
//   shares = Softmax(masked)  size 1       may be rounded again
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_LOWERING_ONNX_PRECISION_RANGES_H
#define ONNXC_LOWERING_ONNX_PRECISION_RANGES_H

#include "lowering/onnx-to-nn/Trial.h"

namespace onnxc {

class Ranges {
public:
  Ranges(mlir::func::FuncOp main, const lowering::Trial &trial,
         mlir::Type half);

  /// Whether `op` can read and write halves.
  bool allows(mlir::Operation *op) const { return allowed.contains(op); }
  /// Whether constants take the value past the largest half, as a mask's do.
  bool overflows(mlir::Value value, mlir::Type half) const;

private:
  struct Estimate {
    /// Of the largest finite elements; infinite if nothing limits them.
    double size = 1;
    /// Whether a relative error of a half's last digit does no harm.
    bool mayRound = false;
  };

  void traceBack(mlir::Operation *op);
  void visit(mlir::Operation *op);
  Estimate estimate(mlir::Operation *op, llvm::ArrayRef<Estimate> operands);
  Estimate ofProduct(mlir::Operation *op, llvm::ArrayRef<Estimate> operands);
  Estimate ofQuotient(mlir::Operation *op, Estimate dividend, Estimate divisor);
  Estimate ofConstant(const nn::Array &elements) const;
  bool fits(double size) const;

  const lowering::Trial &trial;
  double smallest, largest;
  llvm::DenseMap<mlir::Value, Estimate> estimates;
  llvm::DenseSet<mlir::Operation *> allowed, afterProduct, beforeProduct,
      needDigits;
};

} // namespace onnxc

#endif // ONNXC_LOWERING_ONNX_PRECISION_RANGES_H
