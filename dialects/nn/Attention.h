//===- Attention.h - Attention, as one primitive or as several --*- C++ -*-===//
//
// Queries, keys and values are [batch, heads, position, size]. A query may see
// just a range of the keys. For three new tokens after two cached ones, under a
// causal mask with a window of three:
//
//     key        0 1 2 3 4     begin  end
//     query 0    x x x . .       0     3
//     query 1    . x x x .       1     4
//     query 2    . . x x x       2     5
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_DIALECTS_NN_ATTENTION_H
#define ONNXC_DIALECTS_NN_ATTENTION_H

#include "dialects/nn/Builder.h"

namespace onnxc::nn {

/// A bias of this or less hides its key: a kernel need not read that key, and a
/// NaN there need not show. Exporters write the least float, or -inf.
inline constexpr double kHidingBias = -1e30;

/// softmax(scale * query * key + bias) * value
struct Attention {
  static Attention of(Builder &builder, AttentionOp op);

  /// Narrows the keys that each query sees to those from `first` on, or to
  /// those before `limit`.
  void hideBefore(Tensor first) {
    begin = begin ? maximum(begin, first) : first;
  }
  void hideFrom(Tensor limit) { end = end ? minimum(end, limit) : limit; }
  /// [batch, heads, query, key]
  Shape scoresShape() const;
  /// `scores`, with -inf for the keys that are out of range.
  Tensor hide(Tensor scores) const;

  /// Whether this is a decoder's attention, which a kernel of its own serves
  /// best: its keys are cached, shared among heads or out of range in part.
  bool suitsPrimitive() const;
  /// As an nn.attention, which is partial if `pieces` are given.
  Tensor primitive(std::optional<Extent> pieces = {}) const;
  /// The result, given that of a partial nn.attention.
  Tensor join(Tensor pieces) const;

  struct Steps {
    Tensor scores, capped, biased, weights, result;
  };
  /// The definition, in other primitives. Unless `half` is null, the weights
  /// are rounded to it, for a GPU's tensor cores.
  Steps spellOut(mlir::Type half) const;

  /// Keys and values may have fewer heads than queries. Each then serves a
  /// group of neighbouring query heads.
  Tensor query, key, value;
  /// These may be null. The bias broadcasts to the scores, and the others to
  /// [batch, heads, query, 1]. `sink` is the score of an extra key whose value
  /// is zero.
  Tensor bias, begin, end, sink;
  /// By default one over the root of the head size.
  std::optional<double> scale;
  /// Unless 0, scores are squashed to within this before the bias is added.
  double softcap = 0;
  /// Whether a query whose weights would be NaN gives zeros instead.
  bool guarded = false;
};

} // namespace onnxc::nn

#endif // ONNXC_DIALECTS_NN_ATTENTION_H
