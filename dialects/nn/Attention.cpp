//===- Attention.cpp - Attention, as one primitive or as several ----------===//

#include "dialects/nn/Attention.h"

#include "dialects/nn/BuilderSupport.h"
#include "dialects/nn/Indexing.h"
#include "dialects/nn/Narrowing.h"

#include <cmath>

using namespace mlir;

namespace onnxc::nn {

Attention Attention::of(Builder &builder, AttentionOp op) {
  auto unless = [&](Value operand, double neutral) {
    Tensor x = unbroadcast(builder.wrap(operand));
    return x.splat() == neutral ? Tensor() : x;
  };
  Tensor key = builder.wrap(op.getKey()),
         end = unbroadcast(builder.wrap(op.getEnd()));
  return {.query = builder.wrap(op.getQuery()),
          .key = key,
          .value = builder.wrap(op.getValue()),
          .bias = unless(op.getBias(), 0),
          .begin = unless(op.getBegin(), 0),
          .end = end.extents() == Shape{key.dim(2)} ? Tensor() : end,
          .sink = unless(op.getSink(), -HUGE_VAL),
          .scale = op.getScale().convertToDouble(),
          .softcap = op.getSoftcap().convertToDouble(),
          .guarded = op.getGuarded()};
}

Shape Attention::scoresShape() const {
  return {query.dim(0), query.dim(1), query.dim(2), key.dim(2)};
}

Tensor Attention::hide(Tensor scores) const {
  Tensor keys = key.builder().arange(key.dim(2));
  if (begin)
    scores = where(keys >= begin, scores, -HUGE_VAL);
  return end ? where(keys < end, scores, -HUGE_VAL) : scores;
}

//===----------------------------------------------------------------------===//
// As one primitive
//===----------------------------------------------------------------------===//

/// Whether `keys` are an input of the model, or one that has been added to.
static bool isCache(Value keys) {
  Operation *op = keys.getDefiningOp();
  if (isView(op) || isWidening(op))
    return isCache(op->getOperand(0));
  return !op || isa<ConcatOp, InsertOp, ScatterOp>(op);
}

bool Attention::suitsPrimitive() const {
  std::optional<Ints> sizes =
      toConstants({query.dim(1), key.dim(1), query.dim(3), value.dim(3)});
  constexpr int64_t kWidestHead = 1024;
  bool fits = sizes && !llvm::is_contained(*sizes, 0) &&
              *llvm::max_element(*sizes) <= kWidestHead &&
              query.dim(1).value() % key.dim(1).value() == 0 &&
              value.dim(1) == key.dim(1) &&
              llvm::all_of(Tensors{query, key, value}, [&](Tensor x) {
                return x.elementType().isF32() &&
                       (x.dim(0) != 1 || query.dim(0) == 1) &&
                       (query.dim(0) != 1 || x.dim(0) == 1);
              });
  return fits &&
         (begin || end || key.dim(1) != query.dim(1) || isCache(key.value()));
}

Tensor Attention::primitive(std::optional<Extent> pieces) const {
  Builder &builder = query.builder();
  Type f32 = query.elementType(), i64 = builder.getI64Type();
  // Extents that have to be equal may still go by different names.
  auto fitted = [&](Tensor x, const Extent &size) {
    Shape shape = {query.dim(0), key.dim(1), key.dim(2), size};
    for (auto [extent, wanted] : llvm::zip(x.shape(), shape))
      builder.requireEqual(extent, wanted,
                           "the extents of queries, keys and values");
    return slice(x, Shape(4, 0), shape, Shape(4, 1)).value();
  };
  auto spread = [&](Tensor x, const Operand &neutral, Type type,
                    const Extent &width) {
    Shape shape = scoresShape();
    shape.back() = width;
    return broadcastTo(x ? x : builder.scalar(neutral, type), shape).value();
  };
  SmallVector<Value> operands = {query.value(),
                                 fitted(key, query.dim(3)),
                                 fitted(value, value.dim(3)),
                                 spread(begin, 0, i64, 1),
                                 spread(end, key.dim(2), i64, 1),
                                 spread(bias, -0.0, f32, key.dim(2)),
                                 spread(sink, -HUGE_VAL, f32, 1)};
  Shape shape = query.shape();
  shape.back() = value.dim(3) + (pieces ? 2 : 0);
  if (pieces)
    shape.insert(shape.begin(), *pieces);
  double factor = scale.value_or(1 / std::sqrt(double(query.dim(3).value())));
  return build<AttentionOp>(builder, shape, f32, operands[0], operands[1],
                            operands[2], operands[3], operands[4], operands[5],
                            operands[6], APFloat(factor), APFloat(softcap),
                            guarded, pieces.has_value());
}

Tensor Attention::join(Tensor pieces) const {
  Extent size = value.dim(3);
  Tensor sums = sliceAxis(pieces, -1, 0, size),
         peaks = sliceAxis(pieces, -1, size, 1),
         totals = sliceAxis(pieces, -1, size + 1, 1);
  Tensor peak = reduce(Fn::Max, peaks, 0);
  if (sink)
    peak = maximum(peak, sink);
  Tensor shares = exp(peaks - peak), total = sum(totals * shares, 0);
  if (sink)
    total = total + exp(sink - peak);
  Tensor y = sum(sums * shares, 0) / total;
  if (key.dim(2).range().min == 0) // The sum over no keys is 0.
    y = where(y.builder().scalar(key.dim(2), y.builder().getI64Type()) > 0, y,
              0);
  return squeeze(guarded ? where(total > 0, y, 0) : y, 0);
}

//===----------------------------------------------------------------------===//
// As several
//===----------------------------------------------------------------------===//

/// The query heads that share a head of `shared` are rows of one product.
static Tensor groupedProduct(Tensor x, Tensor shared) {
  if (x.dim(1) == shared.dim(1))
    return matmul(x, shared);
  Extent group = floorDiv(x.dim(1), max(shared.dim(1), 1));
  Tensor rows = mergeAxes(splitAxis(x, 1, {shared.dim(1), group}), 2, 3);
  Tensor y = matmul(rows, shared);
  return reshape(y, {y.dim(0), x.dim(1), x.dim(2), y.dim(3)});
}

static Tensor softmaxWithSink(Tensor scores, Tensor sink) {
  Tensor peak = maximum(reduce(Fn::Max, scores, 3), sink);
  Tensor powers = exp(scores - peak);
  return powers / (sum(powers, 3) + exp(sink - peak));
}

Attention::Steps Attention::spellOut(Type half) const {
  Builder &builder = query.builder();
  Type f64 = builder.getF64Type();
  Tensor factor = scale ? builder.scalar(*scale, f64)
                        : 1 / sqrt(builder.scalar(query.dim(3), f64));
  Tensor scores = groupedProduct(query, moveAxis(key, 2, 3)) *
                  cast(factor, query.elementType());
  Tensor capped = softcap > 0 ? tanh(scores / softcap) * softcap : scores;
  Tensor biased =
      hide(bias ? capped + broadcastTo(bias, scores.shape()) : capped);
  Tensor weights = sink ? softmaxWithSink(biased, sink) : softmax(biased, 3);
  if (guarded)
    weights = where(equal(weights, weights), weights, 0);
  Tensor rounded = half ? widened(cast(weights, half)) : weights;
  return {scores, capped, biased, weights, groupedProduct(rounded, value)};
}

} // namespace onnxc::nn
