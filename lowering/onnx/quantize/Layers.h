//===- Layers.h - The nodes that have weights to quantize -------*- C++ -*-===//

#ifndef ONNXC_LOWERING_ONNX_QUANTIZE_LAYERS_H
#define ONNXC_LOWERING_ONNX_QUANTIZE_LAYERS_H

#include "lowering/onnx-to-nn/Trial.h"
#include "lowering/onnx/quantize/Profile.h"

namespace onnxc {

/// A Conv, ConvTranspose, Gemm or MatMul whose weights are constant, or a
/// Gather of rows from a constant table.
struct Layer {
  enum Kind : uint8_t { Conv, ConvTranspose, Gemm, MatMul, Table };

  bool isDense() const { return kind == Gemm || kind == MatMul; }
  /// Whether calibration sees its input.
  bool isObservable() const {
    return kind != Table && llvm::isa<mlir::func::FuncOp>(op->getParentOp());
  }
  /// Whether the statistics have the channels that it sums over.
  bool isDescribedBy(const Statistics &input) const {
    return channelAxis == input.axis && channels > 0 &&
           channels == std::ssize(input.channels);
  }
  /// A table has none.
  mlir::OpOperand &input() const { return op->getOpOperand(0); }
  mlir::OpOperand &weights() const { return op->getOpOperand(kind != Table); }

  mlir::Operation *op;
  Kind kind;
  /// The weights' axes: that of the results or a table's rows, and the other.
  int64_t outputAxis, inputAxis;
  /// The axis of the input that is summed over, and its extent: 0 if unknown.
  int64_t channelAxis = 0, channels = 0;
  /// Its position among the model's layers.
  size_t number = 0;
};

/// In program order, those in subgraphs too.
llvm::SmallVector<Layer> findLayers(mlir::func::FuncOp main,
                                    const lowering::Trial &trial);

/// Whether one of `names` is that of the node, or of its operator.
bool isNamedBy(mlir::Operation *op, llvm::ArrayRef<std::string> names);

/// The name of a tensor in the ONNX file; empty if it has none. A Cast that
/// a pass added goes by its operand's.
llvm::StringRef tensorName(mlir::Value value);

} // namespace onnxc

#endif // ONNXC_LOWERING_ONNX_QUANTIZE_LAYERS_H
