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
  if (!past)
    return x;
  return concat(
      {past, isHalf(past.elementType()) ? cast(x, past.elementType()) : x}, 2);
}

Tensor perSequence(Tensor numbers) { return alongAxis(toI64(numbers), 0, 4); }

void addMask(Attention &attention, Tensor allowed, double penalty) {
  Tensor zero = allowed.builder().scalar(0, attention.query.elementType());
  attention.bias = plus(where(allowed, zero, penalty), attention.bias);
}

Attention::Steps attend(const Node &node, Attention attention,
                        bool needsSteps) {
  for (Tensor *x : {&attention.query, &attention.key, &attention.value}) {
    if (x->rank() != 4)
      fail(Problem::ShapeMismatch, "queries, keys and values differ in rank");
    divideEvenly(node.builder, attention.query.dim(1), x->dim(1),
                 "the query heads");
    *x = asFactor(widen(*x), node.half);
  }
  if (!needsSteps && attention.suitsPrimitive())
    return {.result = attention.primitive()};
  return attention.spellOut(node.half);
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
  if (Tensor mask = node.optional(3)) {
    bool isBool = mask.elementType().isInteger(1);
    if (mask.rank() > 0)
      mask = padAxis(mask, -1, 0, max(key.dim(2) - mask.dim(-1), 0),
                     isBool ? 0 : -kInfinity);
    if (isBool)
      addMask(attention, mask, -kInfinity);
    else
      attention.bias = cast(mask, query.elementType());
  }
  Tensor past = node.optional(4), lengths = node.optional(6);
  if (lengths)
    attention.hideFrom(perSequence(lengths));

  // Where each query stands among the keys.
  Tensor places = positions(query, 2);
  if (past)
    places = places + past.dim(2);
  else if (lengths)
    places = places + (perSequence(lengths) - query.dim(2));
  int64_t left = node.getInt("left_window_size", -1);
  int64_t right = node.getInt("right_window_size", -1);
  if (left < -1 || right < -1)
    fail(Problem::BadAttribute, "a window size must be -1 or more");
  if (node.getFlag("is_causal"))
    right = 0;
  if (left >= 0)
    attention.hideBefore(places - std::min(left, kUnbounded));
  if (right >= 0)
    attention.hideFrom(places + (std::min(right, kUnbounded) + 1));
}

/// Which queries may see no key at all.
static Tensor blindQueries(const Attention &attention) {
  Builder &b = attention.query.builder();
  if (!attention.bias) {
    Attention clipped = attention;
    clipped.hideBefore(b.scalar(0, b.getI64Type()));
    clipped.hideFrom(b.scalar(attention.key.dim(2), b.getI64Type()));
    return clipped.end <= clipped.begin;
  }
  Tensor bias = attention.hide(attention.bias);
  return equal(bias.rank() ? reduce(Fn::Max, bias, {-1}) : bias, -kInfinity);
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
  Attention::Steps steps = attend(node, attention, node.uses(3));
  Tensor y = steps.result;

  // A query that may see no key gives zeros. Causality alone leaves it one.
  if (node.optional(3) || node.optional(6) ||
      node.getInt("left_window_size", -1) >= 0) {
    Tensor blind = blindQueries(attention);
    y = where(blind, 0, y);
    if (steps.weights)
      steps.weights = where(blind, 0, steps.weights);
  }
  Tensors stages = {steps.scores, steps.capped, steps.biased, steps.weights};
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
  table.addWidened("Attention", lowerAttention, ~0U, /*caches=*/{4, 5});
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
