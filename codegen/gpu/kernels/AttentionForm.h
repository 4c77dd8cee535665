//===- AttentionForm.h - A graph's two kinds of attention -------*- C++ -*-===//
//
// A decoder's attention is one nn.attention. An encoder's is a chain of a
// matmul, a softmax and a matmul, with any elementwise work between them. One
// generator serves both, and this is all that it needs to know of either.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_CODEGEN_GPU_KERNELS_ATTENTIONFORM_H
#define ONNXC_CODEGEN_GPU_KERNELS_ATTENTIONFORM_H

#include "codegen/gpu/kernels/BlockLayout.h"

namespace onnxc::gpu {

/// Of one index into the batch. Queries and keys are numbered as the rows of
/// their matrices.
class AttentionForm {
public:
  static std::unique_ptr<AttentionForm>
  create(const KernelContext &context,
         llvm::ArrayRef<mlir::Operation *> anchors, ShapeRef batch);
  virtual ~AttentionForm() = default;

  virtual Matrix queries() const = 0;
  enum Operand : unsigned { Keys = 1, Values = 2 };
  /// Brings keys or values from `first` on to `tile`, with zeros in the place
  /// of those from `end` on. It belongs in a Pipeline.
  virtual void copy(Operand operand, const Extent &first, const Extent &end,
                    const SharedTile &tile) const = 0;
  /// The first key that `query` sees and the end of those, as indices; or
  /// nothing, if all queries see all keys.
  virtual Vals rangeOf(const Extent &query) const { return {}; }

  /// How many neighbouring keys the next two functions take at once: 1 or 2.
  virtual int64_t keysAtOnce() const { return 1; }
  /// The softmax's input, given the products of `query` and the keys.
  virtual Val scores(Val products, const Extent &query, const Extent &key,
                     const Lanes &lanes) const = 0;
  /// The weights of the values, given the softmax's result.
  virtual Val weights(Val probabilities, const Extent &query, const Extent &key,
                      const Lanes &lanes) const {
    return probabilities;
  }

  /// What turns a query's sums into its results: they are multiplied by
  /// `factor`, or else become zero.
  struct Scaling {
    Val factor, isZero;
  };
  /// `total` is the sum of exp(score - largest) over all of its keys.
  virtual Scaling scalingOf(const Extent &query, Val largest,
                            Val total) const = 0;
  virtual Shape resultIndex(const Extent &query,
                            const Extent &column) const = 0;
};

/// What is subtracted from scores before their exponential: the `largest`. But
/// while all keys are masked that is -inf, and subtracting it would give NaN.
inline Val shiftFor(Val largest) {
  return select(equal(largest, -HUGE_VAL), 0, largest);
}

/// This ignores NaN, which still reaches the total through its power.
inline Val largestOf(Val a, Val b) {
  return a.code().make<mlir::arith::MaxNumFOp>(a.value(), b.value());
}

} // namespace onnxc::gpu

#endif // ONNXC_CODEGEN_GPU_KERNELS_ATTENTIONFORM_H
