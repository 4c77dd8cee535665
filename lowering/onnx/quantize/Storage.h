//===- Storage.h - Which tensors are kept in 8 bits -------------*- C++ -*-===//
//
// Every layer reads 8-bit inputs. Between convolutions, the tensors that would
// be written to memory are also stored in 8 bits: what goes into a pool, a
// Concat or a view, and the shortcut of a residual Add. All readers of such a
// tensor share its rounding.
//
// Any other tensor is rounded only for the layers that read it. A transformer's
// residual stream, whose outliers 8 bits cannot hold, thus stays in float.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_LOWERING_ONNX_QUANTIZE_STORAGE_H
#define ONNXC_LOWERING_ONNX_QUANTIZE_STORAGE_H

#include "lowering/onnx/quantize/Layers.h"

#include "llvm/ADT/SetVector.h"

namespace onnxc {

struct Storage {
  Storage(mlir::func::FuncOp main, llvm::ArrayRef<Layer> layers,
          const lowering::Trial &trial, llvm::ArrayRef<std::string> keepFloat);

  /// The tensor whose range `value` takes, so that moving it rounds nothing.
  mlir::Value rangeSource(mlir::Value value) const;

  /// Those that need a range from calibration.
  llvm::SetVector<mlir::Value> tensors;
  /// What convolutions compute, and all that follows from that alone.
  llvm::DenseSet<mlir::Value> featureMaps;
  llvm::DenseMap<mlir::Value, mlir::Value> sameRange;

private:
  void storeOperands(mlir::Operation *op, llvm::ArrayRef<mlir::Value> operands);
};

} // namespace onnxc

#endif // ONNXC_LOWERING_ONNX_QUANTIZE_STORAGE_H
