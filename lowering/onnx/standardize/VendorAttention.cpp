//===- VendorAttention.cpp - ONNX Runtime's attention, spelled out --------===//
//
// Queries, keys and values are [batch, heads, position, size], and masks
// broadcast to [batch, heads, query, key].
//
//===----------------------------------------------------------------------===//

#include "lowering/onnx-to-nn/ops/vendor/Bodies.h"
#include "lowering/onnx/standardize/Rewriter.h"

#include <cmath>

using namespace mlir;

namespace onnxc::standardize {
namespace {

Value slice(Rewriter &r, Value x, int64_t axis, Value start, Value end) {
  return r.op("Slice", {x, r.unsqueeze(start, {0}), r.unsqueeze(end, {0}),
                        r.integers({axis})});
}

Value splitHeads(Rewriter &r, Value x, int64_t heads) {
  return r.transpose(r.op("Reshape", {x, r.integers({0, 0, heads, -1})}),
                     {0, 2, 1, 3});
}

/// Cuts the last axis into queries, keys and values of the widths given.
Values splitFeatures(Rewriter &r, Value x, ArrayRef<int64_t> widths) {
  onnxir::Node node{
      "Split", {x, r.integers(widths)}, ArrayRef(r.intAttr("axis", -1)), 3};
  return r.build(node);
}

Value afterPast(Rewriter &r, Value past, Value x) {
  return past ? r.op("Concat", {past, x}, {r.intAttr("axis", 2)}) : x;
}

struct Attention {
  /// Adds `penalty` to the bias wherever `allowed` is false.
  void mask(Value allowed, double penalty) {
    bias = r.plus(
        r.op("Where", {allowed, r.number(0, query), r.number(penalty, query)}),
        bias);
  }
  Value keyPositions() const { return r.range(r.dim(key, 2)); }
  /// Returns [batch, position, heads * size].
  Value attend() const;

  Rewriter &r;
  Value query, key, value, bias;
  /// The score of an extra key whose value is zero, or null.
  Value sink = {};
};

Value Attention::attend() const {
  Value scores = r.op("MatMul", {query, r.transpose(key, {0, 1, 3, 2})});
  if (double scale = r.getFloat("scale", 0))
    scores = r.times(scores, scale);
  else
    scores = r.op("Div",
                  {scores, r.op("Sqrt", {r.castLike(r.dim(query, 3), query)})});
  if (double cap = r.getFloat("softcap", 0); cap > 0)
    scores = r.times(r.op("Tanh", {r.times(scores, 1 / cap)}), cap);
  scores = r.plus(scores, bias);
  if (sink) {
    Value column = r.concat(
        {r.op("Shape", {scores}, {r.intAttr("end", 3)}), r.integers({1})});
    scores = r.op("Concat", {scores, r.op("Expand", {sink, column})},
                  {r.intAttr("axis", 3)});
  }
  Value weights = r.op("Softmax", {scores});
  if (sink)
    weights = slice(r, weights, 3, r.integer(0), r.integer(-1));
  Value y = r.op("MatMul", {weights, value});
  return r.op("Reshape",
              {r.transpose(y, {0, 2, 1, 3}), r.integers({0, 0, -1})});
}

/// A padding mask holds the end of each sequence, perhaps followed by the start
/// of each, or else flags as [batch, key] or [batch, query, key].
Value allowedKeys(Rewriter &r, const Attention &attention, Value mask,
                  int64_t rank) {
  mask = r.cast(mask, r.getI64Type());
  if (rank > 1)
    return r.unsqueeze(r.op("Greater", {mask, r.integer(0)}),
                       rank == 2 ? Ints{1, 2} : Ints{1});
  Value batch = r.dim(attention.key, 0), twice = r.plus(batch, batch);
  // Starts that are not given are 0.
  Value bounds = r.concat({mask, r.op("Sub", {mask, mask})});
  auto isBelow = [&](Value first, Value last) {
    return r.op("Less",
                {attention.keyPositions(),
                 r.unsqueeze(slice(r, bounds, 0, first, last), {1, 2, 3})});
  };
  return r.op("And", {isBelow(r.integer(0), batch),
                      r.op("Not", {isBelow(batch, twice)})});
}

/// What Attention and MultiHeadAttention share. Null if the mask's rank is
/// open.
Value attendMasked(Rewriter &r, Attention &attention, Value mask,
                   Value pastKey) {
  if (mask && !r.rankOf(mask))
    return {};
  if (mask)
    attention.mask(allowedKeys(r, attention, mask, *r.rankOf(mask)),
                   r.getFloat("mask_filter_value", -10000));
  if (r.getInt("unidirectional")) {
    // The last query sees every key, however many there are.
    Value count = r.dim(attention.query, 2), queries = r.range(count);
    Value isLast = r.op("Equal", {r.plus(queries, r.integer(1)), count});
    Value positions =
        r.op("Where", {isLast, r.dim(attention.key, 2),
                       r.plus(queries, pastKey ? r.dim(pastKey, 2) : Value())});
    attention.mask(r.op("LessOrEqual", {attention.keyPositions(),
                                        r.unsqueeze(positions, {1})}),
                   -INFINITY);
  }
  return attention.attend();
}

/// What Attention and QAttention share, from the projected input on.
Values attendPacked(Rewriter &r, Value packed, Value mask, Value both,
                    Value bias) {
  Ints widths = r.getInts("qkv_hidden_sizes");
  if (std::optional<int64_t> all = r.extentOf(r.input(1), 1);
      all && widths.empty())
    widths.assign(3, *all / 3);
  if (widths.empty())
    return {};
  Values qkv = splitFeatures(r, r.plus(packed, r.input(2)), widths);
  for (Value &part : qkv)
    part = splitHeads(r, part, r.getInt("num_heads"));
  auto past = [&](int64_t which) {
    return both ? r.op("Gather", {both, r.integer(which)}) : Value();
  };
  Attention attention{r, qkv[0], afterPast(r, past(0), qkv[1]),
                      afterPast(r, past(1), qkv[2]), bias};
  return {attendMasked(r, attention, mask, past(0)),
          r.concat({r.unsqueeze(attention.key, {0}),
                    r.unsqueeze(attention.value, {0})})};
}

Values packedAttention(Rewriter &r) {
  return attendPacked(r, r.op("MatMul", {r.x(), r.input(1)}), r.input(3),
                      r.input(4), r.input(5));
}

Values quantizedAttention(Rewriter &r) {
  Value sums =
      r.op("MatMulInteger", {r.x(), r.input(1), r.input(6), r.input(7)});
  return attendPacked(r, vendor::scaleSums(r, sums, r.input(3), r.input(4)),
                      r.input(5), r.input(8), {});
}

/// Inputs of rank 5 hold several of the three, and those of rank 4 are split
/// into heads already and take no bias.
Values multiHeadAttention(Rewriter &r) {
  Values qkv;
  Ints widths;
  SmallVector<bool> isSplit;
  for (unsigned input = 0; qkv.size() < 3; ++input) {
    Value x = r.input(input);
    int64_t rank = r.rankOf(x).value_or(0);
    std::optional<int64_t> size = r.extentOf(x, -1);
    if (!size)
      return {};
    for (int64_t i = 0, count = rank == 5 ? 3 - std::ssize(qkv) : 1; i < count;
         ++i) {
      qkv.push_back(rank != 5
                        ? x
                        : r.op("Reshape", {r.op("Gather", {x, r.integer(i)},
                                                {r.intAttr("axis", 3)}),
                                           r.integers({0, 0, -1})}));
      widths.push_back(*size * (rank == 3 ? 1 : r.getInt("num_heads")));
      isSplit.push_back(rank == 4);
    }
  }
  Values biases = r.input(3) ? splitFeatures(r, r.input(3), widths) : Values(3);
  for (auto [x, bias, isDone] : llvm::zip(qkv, biases, isSplit))
    if (!isDone)
      x = splitHeads(r, r.plus(x, bias), r.getInt("num_heads"));
  Attention attention{r, qkv[0], afterPast(r, r.input(6), qkv[1]),
                      afterPast(r, r.input(7), qkv[2]), r.input(5)};
  return {attendMasked(r, attention, r.input(4), r.input(6)), attention.key,
          attention.value};
}

/// `x` has four axes, and `positions` is [batch, position].
Value rotate(Rewriter &r, Value x, Value positions, unsigned firstCache,
             int64_t pairs, int64_t interleaved) {
  auto angles = [&](unsigned cache) {
    return slice(r, r.input(cache), 1, r.integer(0), r.integer(pairs));
  };
  return r.op("RotaryEmbedding",
              {x, angles(firstCache), angles(firstCache + 1),
               r.cast(positions, r.getI64Type())},
              {r.intAttr("interleaved", interleaved),
               r.intAttr("rotary_embedding_dim", 2 * pairs)});
}

Values rotaryEmbedding(Rewriter &r) {
  Value x = r.x(), positions = r.cast(r.input(1), r.getI64Type());
  std::optional<int64_t> width = r.extentOf(x, -1),
                         cached = r.extentOf(r.input(2), 1);
  if (!width || !cached || !r.rankOf(r.input(1)))
    return {};
  bool isMerged = r.rankOf(x) == 3;
  int64_t heads = !isMerged               ? 1
                  : r.getInt("num_heads") ? r.getInt("num_heads")
                                          : *width / (2 * *cached);
  int64_t rotated = r.getInt("rotary_embedding_dim");
  if (r.rankOf(r.input(1)) < 2) // The position of the first token.
    positions = r.plus(positions, r.range(r.dim(x, -2)));
  positions = r.op(
      "Expand",
      {positions, r.concat({r.unsqueeze(r.dim(x, 0), {0}), r.integers({1})})});
  Value y =
      rotate(r, isMerged ? splitHeads(r, x, heads) : x, positions, 2,
             (rotated ? rotated : *width / heads) / 2, r.getInt("interleaved"));
  return {isMerged ? r.op("Reshape", {r.transpose(y, {0, 2, 1, 3}),
                                      r.integers({0, 0, -1})})
                   : y};
}

/// `past`, grown to at least `total` positions, with `x` written at
/// `positions`.
Value updateCache(Rewriter &r, Value past, Value x, Value positions,
                  Value total) {
  if (!past)
    past = slice(r, x, 2, r.integer(0), r.integer(0));
  Value more =
      r.op("Max", {r.op("Sub", {total, r.dim(past, 2)}), r.integers({0})});
  Value grown = r.op("Pad", {past, r.concat({r.integers({0, 0, 0, 0, 0, 0}),
                                             more, r.integers({0})})});
  Value targets = r.op("Expand", {r.unsqueeze(positions, {1, 3}), r.shape(x)});
  return r.op("ScatterElements", {grown, targets, x}, {r.intAttr("axis", 2)});
}

/// On a first prompt, every row counts on from the first of `ids`.
Value statedPositions(Rewriter &r, Value ids, Value newTokens, Value total) {
  ids = r.cast(slice(r, ids, 1, r.integer(0), newTokens), r.getI64Type());
  Value first = r.op("Slice", {ids, r.integers({0, 0}), r.integers({1, 1})});
  return r.op("Where", {r.op("Equal", {newTokens, total}),
                        r.plus(first, r.range(newTokens)), ids});
}

/// `lastVisible` is, for each query, the position of the last key that it sees.
void maskGroupQuery(Rewriter &r, Attention &attention, Value lastVisible) {
  Value ahead =
      r.op("Sub", {attention.keyPositions(), r.unsqueeze(lastVisible, {1, 3})});
  attention.mask(r.op("LessOrEqual", {ahead, r.integer(0)}), -INFINITY);
  if (int64_t window = r.getInt("local_window_size", -1); window > 0)
    attention.mask(r.op("Greater", {ahead, r.integer(-window)}), -INFINITY);
  if (r.input(11))
    attention.sink = r.unsqueeze(r.input(11), {1, 2});
  else if (r.getInt("smooth_softmax") > 0)
    attention.sink = r.number(0, attention.key);
}

Values groupQueryAttention(Rewriter &r) {
  int64_t heads = r.getInt("num_heads"), shared = r.getInt("kv_num_heads");
  std::optional<int64_t> width = r.extentOf(r.x(), 2),
                         pairs = r.extentOf(r.input(7), 1);
  bool rotates = r.getInt("do_rotary");
  // Quantized caches, norms and padded chunks, which have inputs from 12 on.
  bool hasLaterInputs = llvm::any_of(
      llvm::seq(12U, 17U), [&](unsigned input) { return r.input(input); });
  if (!width || (rotates && !pairs) || hasLaterInputs ||
      r.getInt("sliding_window_cache"))
    return {};
  Values qkv = {r.x(), r.input(1), r.input(2)};
  if (int64_t size = *width / (heads + 2 * shared); !qkv[1] || !qkv[2])
    qkv = splitFeatures(r, r.x(), {heads * size, shared * size, shared * size});
  qkv = {splitHeads(r, qkv[0], heads), splitHeads(r, qkv[1], shared),
         splitHeads(r, qkv[2], shared)};

  // Each sequence has its own length. A first prompt is padded at its end.
  auto shaped = [&](unsigned input, ArrayRef<int64_t> shape) {
    return r.reshape(r.cast(r.input(input), r.getI64Type()), r.integers(shape));
  };
  Value newTokens = r.dim(r.x(), 1), total = shaped(6, {});
  Value last = shaped(5, {-1, 1});
  Value starts = r.op("Sub", {r.plus(last, r.integer(1)), newTokens});
  Value positions =
      r.plus(r.op("Max", {starts, r.integer(0)}), r.range(newTokens));
  Value rotaryPositions =
      r.input(9) ? statedPositions(r, r.input(9), newTokens, total) : positions;
  for (Value &x : llvm::drop_end(qkv, rotates ? 1 : 3))
    x = rotate(r, x, rotaryPositions, 7, *pairs,
               r.getInt("rotary_interleaved"));

  Value keys = updateCache(r, r.input(3), qkv[1], positions, total);
  Value values = updateCache(r, r.input(4), qkv[2], positions, total);
  Value sharedHeads =
      r.op("Div", {r.range(r.integer(heads)), r.integer(heads / shared)});
  auto forEachHead = [&](Value cache) {
    return r.op("Gather",
                {slice(r, cache, 2, r.integer(0), total), sharedHeads},
                {r.intAttr("axis", 1)});
  };
  Attention attention{r, qkv[0], forEachHead(keys), forEachHead(values),
                      r.input(10)};
  maskGroupQuery(r, attention, r.getInt("causal", 1) ? positions : last);
  return {attention.attend(), keys, values};
}

} // namespace

ArrayRef<Rule> vendorAttentionRules() {
  static constexpr Rule rules[] = {
      {"com.microsoft.Attention", packedAttention},
      {"com.microsoft.QAttention", quantizedAttention},
      {"com.microsoft.MultiHeadAttention", multiHeadAttention},
      {"com.microsoft.GroupQueryAttention", groupQueryAttention},
      {"com.microsoft.RotaryEmbedding", rotaryEmbedding},
  };
  return rules;
}

} // namespace onnxc::standardize
