//===- Attention.cpp - Attention and rotary embeddings --------------------===//

#include "lowering/onnx-to-nn/ops/neural/Attention.h"

#include "lowering/onnx-to-nn/core/Helpers.h"
#include "lowering/onnx-to-nn/core/Operators.h"
#include "lowering/onnx-to-nn/ops/shape/Indexing.h"

namespace onnxc::lowering {

Tensor splitHeads(Tensor x, const Extent &heads) {
  if (x.rank() != 3)
    fail(Problem::ShapeMismatch,
         "expected [batch, position, features], not " + pretty(x.shape()));
  Extent size = divideEvenly(x.builder(), x.dim(2), heads, "the features");
  return swapAxes(splitAxis(x, 2, {heads, size}), 1, 2);
}

Tensor mergeHeads(Tensor x) { return mergeAxes(swapAxes(x, 1, 2), 2, 3); }

Tensor afterPast(Tensor past, Tensor x) {
  return past ? concat({past, x}, 2) : x;
}

Tensor keyLead(Tensor query, Tensor key, const Operand &offset) {
  Tensor lead =
      alongAxis(key.builder().arange(key.dim(2)), 3, 4) - positions(query, 2);
  return offset.tensor ? lead - alongAxis(offset.tensor, 0, 4) : lead - offset;
}

Tensor keysBelow(Tensor key, Tensor lengths) {
  return key.builder().arange(key.dim(2)) < alongAxis(toI64(lengths), 0, 4);
}

void Attention::mask(Tensor allowed, double penalty) {
  Tensor zero = query.builder().scalar(0, query.elementType());
  bias = plus(where(allowed, zero, penalty), bias);
}

Tensor Attention::attend(const Node &node) {
  Builder &b = query.builder();
  auto shared = [&](Tensor x) {
    if (x.rank() != 4)
      fail(Problem::ShapeMismatch, "queries, keys and values differ in rank");
    return repeat(asFactor(x, node.half), 1,
                  divideEvenly(b, query.dim(1), x.dim(1), "the query heads"));
  };
  Tensor factor = scale ? b.scalar(*scale, b.getF64Type())
                        : 1 / sqrt(b.scalar(query.dim(3), b.getF64Type()));
  scores = matmul(asFactor(query, node.half), swapAxes(shared(key), 2, 3)) *
           cast(factor, query.elementType());
  capped = softcap > 0 ? tanh(scores / softcap) * softcap : scores;
  biased = bias ? capped + broadcastTo(bias, scores.shape()) : capped;
  if (sink) {
    Tensor peak = maximum(reduce(Fn::Max, biased, {3}), sink);
    Tensor powers = exp(biased - peak);
    weights = powers / (sum(powers, {3}) + exp(sink - peak));
  } else {
    weights = softmax(biased, 3);
  }
  return matmul(asFactor(weights, node.half), shared(value));
}

Tensor rotate(Tensor x, Tensor cosines, Tensor sines, bool interleaved) {
  Extent pairs = cosines.dim(-1);
  x.builder().requireLessEqual(2 * pairs, x.dim(3),
                               "the rotated features and the head size");
  // The two members of a pair lie along this axis.
  int64_t axis = interleaved ? 4 : 3;
  Tensor paired = splitAxis(sliceAxis(x, 3, 0, 2 * pairs), 3,
                            interleaved ? Shape{pairs, 2} : Shape{2, pairs});
  auto angles = [&](Tensor t) {
    t = broadcastTo(t, {x.dim(0), x.dim(2), pairs});
    return unsqueeze(unsqueeze(t, 1), axis);
  };
  Tensor signs =
      alongAxis(x.builder().floats({-1, 1}, {2}, x.elementType()), axis, 5);
  Tensor rotatedPairs =
      paired * angles(cosines) + flip(paired, axis) * (angles(sines) * signs);
  return concat({mergeAxes(rotatedPairs, 3, 4),
                 sliceAxis(x, 3, 2 * pairs, x.dim(3) - 2 * pairs)},
                3);
}

static void addMasks(Attention &attention, const Node &node) {
  Tensor query = attention.query, key = attention.key;
  Tensor past = node.optional(4), lengths = node.optional(6);
  if (Tensor mask = node.optional(3)) {
    bool isBool = mask.elementType().isInteger(1);
    if (mask.rank() > 0)
      mask = padAxis(mask, -1, 0, max(key.dim(2) - mask.dim(-1), 0),
                     isBool ? 0 : -kInfinity);
    if (isBool)
      attention.mask(mask, -kInfinity);
    else
      attention.bias = cast(mask, query.elementType());
  }
  if (lengths)
    attention.mask(keysBelow(key, lengths), -kInfinity);

  Operand offset = past      ? Operand(past.dim(2))
                   : lengths ? Operand(lengths - query.dim(2))
                             : 0;
  Tensor lead = keyLead(query, key, offset);
  int64_t left = node.getInt("left_window_size", -1);
  int64_t right = node.getInt("right_window_size", -1);
  if (left < -1 || right < -1)
    fail(Problem::BadAttribute, "a window size must be -1 or more");
  if (node.getFlag("is_causal"))
    right = 0;
  if (left >= 0)
    attention.mask(lead >= -left, -kInfinity);
  if (right >= 0)
    attention.mask(lead <= right, -kInfinity);
}

static Values lowerAttention(Node &node) {
  bool merged = node.input(0).rank() == 3;
  auto heads = [&](unsigned input, StringRef count) {
    return merged ? splitHeads(node.input(input), node.getInt(count))
                  : node.input(input, 4);
  };
  Attention attention{
      .query = heads(0, "q_num_heads"),
      .key = afterPast(node.optional(4), heads(1, "kv_num_heads")),
      .value = afterPast(node.optional(5), heads(2, "kv_num_heads")),
      .softcap = node.getFloat("softcap", 0)};
  if (node.has("scale"))
    attention.scale = node.getFloat("scale");
  addMasks(attention, node);
  Tensor y = attention.attend(node);

  // A query that may see no key gives zeros. Causality alone leaves it one.
  if (node.optional(3) || node.optional(6) ||
      node.getInt("left_window_size", -1) >= 0) {
    Tensor bias = attention.bias;
    Tensor blind =
        equal(bias.rank() ? reduce(Fn::Max, bias, {-1}) : bias, -kInfinity);
    y = where(blind, 0, y);
    attention.weights = where(blind, 0, attention.weights);
  }
  Tensors stages = {attention.scores, attention.capped, attention.biased,
                    attention.weights};
  int64_t stage = node.getInt("qk_matmul_output_mode", 0);
  if (stage < 0 || stage >= std::ssize(stages))
    fail(Problem::BadAttribute, "qk_matmul_output_mode must be from 0 to 3");
  return {merged ? mergeHeads(y) : y, attention.key, attention.value,
          stages[stage]};
}

/// The two operators of this name order their inputs differently.
static Tensor rotaryEmbedding(const Node &node, Tensor cosines, Tensor sines,
                              Tensor positionIds) {
  Tensor x = node.input(0);
  bool merged = x.rank() == 3;
  if (merged) {
    Extent heads = node.getInt("num_heads", 0);
    x = splitHeads(x, heads != 0 ? heads
                                 : floorDiv(x.dim(2), 2 * cosines.dim(-1)));
  }
  Extent rotated = node.getInt("rotary_embedding_dim", 0);
  Extent pairs = floorDiv(rotated == 0 ? x.dim(3) : rotated, 2);
  node.builder.requireLessEqual(
      pairs, min(cosines.dim(-1), sines.dim(-1)),
      "half the rotated features and the cached angles");
  auto angles = [&](Tensor cache) {
    cache = sliceAxis(cache, -1, 0, pairs);
    return positionIds ? lookUp(cache, positionIds, 0) : cache;
  };
  Tensor y =
      rotate(x, angles(cosines), angles(sines), node.getFlag("interleaved"));
  return merged ? mergeHeads(y) : y;
}

void addAttention(OperatorTable &table) {
  table.addWidened("Attention", lowerAttention);
  table.addWidened("RotaryEmbedding", [](Node &node) {
    return rotaryEmbedding(node, node.input(1), node.input(2),
                           node.optional(3));
  });
  table.addWidened("com.microsoft.RotaryEmbedding", [](Node &node) {
    Tensor positionIds = toI64(node.input(1));
    if (positionIds.rank() < 2) // The position of the first token.
      positionIds =
          toScalar(positionIds) + node.builder.arange(node.input(0).dim(-2));
    return rotaryEmbedding(node, node.input(2), node.input(3), positionIds);
  });
}

} // namespace onnxc::lowering
