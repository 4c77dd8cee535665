//===- Matching.h - For passes that replace patterns ------------*- C++ -*-===//

#ifndef ONNXC_LOWERING_ONNX_MATCHING_H
#define ONNXC_LOWERING_ONNX_MATCHING_H

#include "dialects/onnx/ONNX.h"

namespace onnxc {

/// The op that defines `value`, if it is a `name`.
inline mlir::Operation *producer(mlir::Value value, llvm::StringRef name) {
  mlir::Operation *op = value ? value.getDefiningOp() : nullptr;
  return onnxir::operatorName(op) == name ? op : nullptr;
}

/// Erases `op`, whose uses and tensor name go to `value`.
inline void replaceNode(mlir::Operation *op, mlir::Value value) {
  if (mlir::Attribute names = op->getAttr(onnxir::tensorNamesAttr))
    value.getDefiningOp()->setAttr(onnxir::tensorNamesAttr, names);
  op->replaceAllUsesWith(mlir::ValueRange(value));
  op->erase();
}

} // namespace onnxc

#endif // ONNXC_LOWERING_ONNX_MATCHING_H
