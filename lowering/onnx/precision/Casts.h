//===- Casts.h - Keeps a graph valid while its types change -----*- C++ -*-===//

#ifndef ONNXC_LOWERING_ONNX_PRECISION_CASTS_H
#define ONNXC_LOWERING_ONNX_PRECISION_CASTS_H

#include "dialects/onnx/Builder.h"
#include "lowering/onnx-to-nn/Trial.h"

namespace onnxc {

inline bool isHalf(mlir::Type type) {
  return type && (type.isF16() || type.isBF16());
}

mlir::Value castTo(onnxir::Builder &b, mlir::Value value, mlir::Type element);

/// Inserts the Casts for a pass that changes float types. The pass visits the
/// ops in order. For each, it calls `read` with the type in which an operand is
/// wanted, and then `setType` with the type that this gives a result.
class Casts {
public:
  explicit Casts(const lowering::Trial &trial) : trial(trial) {}

  /// The element type that a value has by now.
  mlir::Type typeOf(mlir::Value value) const;
  /// Also changes what a Cast converts to.
  void setType(mlir::Value value, mlir::Type element);
  /// Whether `value` is stored as `element`, or was widened from that.
  bool isStoredAs(mlir::Value value, mlir::Type element) const;

  /// Each value is converted at most once for each type, where it is defined.
  void read(mlir::OpOperand &operand, mlir::Type element);
  /// Lets `op` compute what it did, in its original types.
  void leave(mlir::Operation *op);

  /// Bypasses the Casts that have nothing left to do.
  void finish(mlir::func::FuncOp main);

private:
  mlir::Value widenedFrom(mlir::Value value) const;

  const lowering::Trial &trial;
  llvm::DenseMap<mlir::Value, mlir::Type> changed;
  llvm::DenseMap<std::pair<mlir::Value, mlir::Type>, mlir::Value> versions;
};

} // namespace onnxc

#endif // ONNXC_LOWERING_ONNX_PRECISION_CASTS_H
