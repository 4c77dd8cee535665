//===- Attention.h - Steps that all attention operators share ---*- C++ -*-===//

#ifndef ONNXC_LOWERING_ONNX_TO_NN_OPS_NEURAL_ATTENTION_H
#define ONNXC_LOWERING_ONNX_TO_NN_OPS_NEURAL_ATTENTION_H

//
// Queries, keys and values are [batch, heads, position, size], and masks
// broadcast to [batch, heads, query, key].
//
//===----------------------------------------------------------------------===//

#include "dialects/nn/Attention.h"
#include "lowering/onnx-to-nn/core/Node.h"

namespace onnxc::lowering {

/// [batch, position, heads * size] to [batch, heads, position, size], and back.
Tensor splitHeads(Tensor x, const Extent &heads);
Tensor mergeHeads(Tensor x);

/// `x` after the positions of `past`, which may be null, and in its type.
Tensor afterPast(Tensor past, Tensor x);

/// Numbers with one for each batch entry, ready to broadcast to the scores.
Tensor perSequence(Tensor numbers);

/// Adds `penalty` to the bias wherever `allowed` is false.
void addMask(Attention &attention, Tensor allowed, double penalty);

/// Computes `attention`, whose keys and values may still be halves. Only the
/// result is set, unless the node `needsSteps`.
Attention::Steps attend(const Node &node, Attention attention,
                        bool needsSteps = false);

/// Turns pairs of the leading features of each head by the angles whose cosines
/// and sines are given, as [batch, position, pairs].
Tensor rotate(Tensor x, Tensor cosines, Tensor sines, bool interleaved);

} // namespace onnxc::lowering

#endif // ONNXC_LOWERING_ONNX_TO_NN_OPS_NEURAL_ATTENTION_H
