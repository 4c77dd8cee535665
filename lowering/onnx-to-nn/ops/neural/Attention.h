//===- Attention.h - Steps that all attention operators share ---*- C++ -*-===//

#ifndef ONNXC_LOWERING_ONNX_TO_NN_OPS_NEURAL_ATTENTION_H
#define ONNXC_LOWERING_ONNX_TO_NN_OPS_NEURAL_ATTENTION_H

//
// Queries, keys and values are [batch, heads, position, size], and masks
// broadcast to [batch, heads, query, key].
//
//===----------------------------------------------------------------------===//

#include "lowering/onnx-to-nn/core/Node.h"

namespace onnxc::lowering {

/// [batch, position, heads * size] to [batch, heads, position, size], and back.
Tensor splitHeads(Tensor x, const Extent &heads);
Tensor mergeHeads(Tensor x);

/// `x` after the positions of `past`, which may be null.
Tensor afterPast(Tensor past, Tensor x);

/// How far each key lies ahead of each query, where the first query is at
/// `offset`: a number, or a tensor with one for each batch entry.
Tensor keyLead(Tensor query, Tensor key, const Operand &offset);

/// Which keys are among the first lengths[batch].
Tensor keysBelow(Tensor key, Tensor lengths);

/// softmax(scale * query * key + bias) * value. Keys and values may have fewer
/// heads than queries, each of which then serves a group.
struct Attention {
  /// Adds `penalty` to the bias wherever `allowed` is false.
  void mask(Tensor allowed, double penalty);
  /// Sets the members below, and returns the result.
  Tensor attend(const Node &node);

  Tensor query, key, value, bias;
  /// By default one over the root of the head size.
  std::optional<double> scale;
  /// Unless 0, scores are squashed to within this before the bias is added.
  double softcap = 0;
  /// The score of an extra key whose value is zero, or null.
  Tensor sink;

  Tensor scores, capped, biased, weights;
};

/// Turns pairs of the leading features of each head by the angles whose cosines
/// and sines are given, as [batch, position, pairs].
Tensor rotate(Tensor x, Tensor cosines, Tensor sines, bool interleaved);

} // namespace onnxc::lowering

#endif // ONNXC_LOWERING_ONNX_TO_NN_OPS_NEURAL_ATTENTION_H
