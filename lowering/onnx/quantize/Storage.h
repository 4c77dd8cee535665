//===- Storage.h - Which tensors are kept in 8 bits -------------*- C++ -*-===//
//
// A layer's input is. So is whatever else would be written to memory between
// two convolutions: what goes into a pool, a Concat or a view, and the waiting
// side of a residual Add. All readers of such a tensor share its 8 bits.
//
// Any other tensor is rounded for the layers alone. A transformer's residual
// stream, whose outliers 8 bits cannot hold, thus stays in float.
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

  llvm::SetVector<mlir::Value> tensors;
  /// What convolutions compute, and all that follows from that alone.
  llvm::DenseSet<mlir::Value> featureMaps;
  llvm::DenseMap<mlir::Value, mlir::Value> sameRange;
};

} // namespace onnxc

#endif // ONNXC_LOWERING_ONNX_QUANTIZE_STORAGE_H
