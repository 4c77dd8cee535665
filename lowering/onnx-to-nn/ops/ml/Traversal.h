//===- Traversal.h - Ways to find the leaves that samples reach -*- C++ -*-===//
//
// None of them has a branch that depends on a single test, which a CPU would
// often mispredict. All report the same leaves in the same order of trees, so a
// sample's scores have the same bits in a batch of any size.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_LOWERING_ONNX_TO_NN_OPS_ML_TRAVERSAL_H
#define ONNXC_LOWERING_ONNX_TO_NN_OPS_ML_TRAVERSAL_H

#include "lowering/onnx-to-nn/core/Routines.h"
#include "lowering/onnx-to-nn/ops/ml/Steps.h"

namespace onnxc::lowering {

/// The most samples in a block.
inline constexpr int64_t kBlockSamples = 128;

/// The samples that one item of the routine takes through all trees.
struct SampleBlock {
  /// Sample `i`'s keys start at `i * stride`.
  Buffer keys;
  Extent stride, size;
  /// The traversal's `tables` and `scratchBytes`.
  ArrayRef<Buffer> tables;
  Buffer scratch;
};

class Traversal {
public:
  /// Takes the numbers of the leaves that a sample reaches in a group of trees.
  using Visit = function_ref<void(const Extent &sample, kernel::ValsRef)>;

  virtual ~Traversal() = default;
  /// Writes code that visits each sample of `block` for each group of trees.
  virtual void emit(const SampleBlock &block, Visit visit) const = 0;

  Tensors tables;
  int64_t scratchBytes = 0;
  /// It takes no smaller blocks: `walkEachSample` is faster for them.
  int64_t fewestSamples = 0;
};

/// Walks one sample down a group of trees at once. It needs the least memory.
std::unique_ptr<Traversal> walkEachSample(const Steps &steps, Tensor keys);
/// Walks all samples down one tree at once, with the tables of `eachSample`.
/// Null where the trees are too small for that to pay.
std::unique_ptr<Traversal> walkEachTree(const Steps &steps,
                                        const Traversal &eachSample);
/// Applies every step of a tree to vectors of samples. Null where the trees are
/// too large for that, or walking them is faster.
std::unique_ptr<Traversal> sweepEachTree(const Steps &steps, Tensor keys,
                                         int64_t vectorBytes);

/// An element of a table of offsets or counts.
inline Val loadIndex(Buffer table, const Arg &at) {
  return table.load(at).to(table.base.code().getIndexType(),
                           /*isUnsigned=*/true);
}

} // namespace onnxc::lowering

#endif // ONNXC_LOWERING_ONNX_TO_NN_OPS_ML_TRAVERSAL_H
