//===- FusionPolicy.h - What a back end lets fusion do ----------*- C++ -*-===//

#ifndef ONNXC_DIALECTS_NN_FUSIONPOLICY_H
#define ONNXC_DIALECTS_NN_FUSIONPOLICY_H

#include "dialects/nn/NN.h"

namespace onnxc::nn {

/// An anchor, and the elementwise ops and reshapes that follow it.
struct ChainStage {
  mlir::Operation *anchor;
  llvm::SmallVector<mlir::Operation *> epilogue;
};

/// Fusion knows no algorithm and no machine, so it asks this what is legal and
/// what pays. The base class gives answers that suit any back end.
class FusionPolicy {
public:
  virtual ~FusionPolicy() = default;

  /// Whether the user of `operand` steps through it with pointers, so that it
  /// must be a strided view of memory. Otherwise the user can compute each
  /// element as it reads it.
  virtual bool needsStrides(mlir::OpOperand &operand) const;

  /// Each of `stages` feeds the first operand of the next, and nothing else.
  /// Says how many of them, from the front, are to be one kernel.
  virtual size_t chainLength(llvm::ArrayRef<ChainStage> stages) const {
    return 1;
  }

  /// Whether a kernel may store values that it computes on the way to its
  /// result.
  virtual bool allowsSeveralResults() const { return false; }
};

/// Whether `stages` begin with softmax(q k) v, where k and v are not weights.
bool startsWithAttention(llvm::ArrayRef<ChainStage> stages);

} // namespace onnxc::nn

#endif // ONNXC_DIALECTS_NN_FUSIONPOLICY_H
