//===- Roles.h - What operators do to the size of numbers -------*- C++ -*-===//

#ifndef ONNXC_LOWERING_ONNX_PRECISION_ROLES_H
#define ONNXC_LOWERING_ONNX_PRECISION_ROLES_H

#include "mlir/IR/Operation.h"

namespace onnxc {

enum class Role : uint8_t {
  // These may work on halves.
  Product, ///< What the narrow type is for.
  Move,    ///< Only copies or chooses elements.
  Follow,  ///< Its result is about as large as its largest operand.
  Clip,
  Multiply,
  Divide,
  Bound, ///< Its result is of the order of 1, whatever goes in.
  // These stay in f32.
  Sum,
  Explode, ///< A modest operand may overflow an f16.
  Shrink,  ///< Undoes that.
  Other
};

Role roleOf(mlir::Operation *op);

/// Whether the operand has the type of the op's data, and so narrows with it.
bool isData(mlir::OpOperand &operand);
bool isData(mlir::OpResult result);
/// Whether the operand is a mask that must have the data's type.
bool isMask(mlir::OpOperand &operand);
/// Whether the operand is a position, a count or an angle: something of which
/// the absolute error matters, not the relative one.
bool needsAllDigits(mlir::OpOperand &operand);

} // namespace onnxc

#endif // ONNXC_LOWERING_ONNX_PRECISION_ROLES_H
