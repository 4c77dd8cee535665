//===- AttentionPieces.h - Joins attention whose keys are split -*- C++ -*-===//
//
// A token has few queries and a long cache, so many blocks each take a piece of
// the keys. For each query a piece leaves its largest score, the total of
// exp(score - largest), and the sum of those powers times the values. The
// second launch scales each piece by exp(its largest - the largest of all), and
// adds them.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_CODEGEN_GPU_KERNELS_ATTENTIONPIECES_H
#define ONNXC_CODEGEN_GPU_KERNELS_ATTENTIONPIECES_H

#include "codegen/gpu/kernels/BlockLayout.h"

namespace onnxc::gpu {

/// The scratch memory between the two launches.
class AttentionPieces {
public:
  AttentionPieces(KernelContext &context, const AttentionShape &shape);

  /// The piece's largest score and its total, for the query at `row`, which
  /// indexes [batch..., queries].
  Buffer stateOf(const Extent &piece, ShapeRef row) const;

  /// Each is [batch..., queries, value width]. A piece whose total is 0 need
  /// not store them.
  PartialResults sums;

private:
  Buffer states;
  int64_t count;
};

void joinAttentionPieces(KernelContext &context,
                         llvm::ArrayRef<mlir::Operation *> anchors);

} // namespace onnxc::gpu

#endif // ONNXC_CODEGEN_GPU_KERNELS_ATTENTIONPIECES_H
