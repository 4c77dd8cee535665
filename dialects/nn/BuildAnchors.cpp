//===- BuildAnchors.cpp - Reductions, products and windows ----------------===//

#include "dialects/nn/BuilderSupport.h"

using namespace mlir;

namespace onnxc::nn {

/// `x` in a type that kernels compute with.
static Tensor numeric(Tensor x, bool mustBeFloat = false) {
  Type type = widened(x).elementType();
  bool isWhole = type.isInteger() && type.getIntOrFloatBitWidth() >= 8;
  if (!type.isF32() && !type.isF64() && (mustBeFloat || !isWhole))
    fail(Problem::UnsupportedType,
         "the operation is not defined for " + toString(type));
  return widened(x);
}

Tensor reduce(Fn combine, Tensor x, IntsRef axes) {
  Builder &builder = x.builder();
  Type type = x.elementType();
  Shape shape = x.shape();
  Ints reduced;
  for (int64_t axis : axes)
    if (std::exchange(shape[x.axis(axis)], 1) != 1)
      reduced.push_back(x.axis(axis));
  llvm::sort(reduced);
  if (reduced.empty())
    return x;
  if (type.isInteger(1)) {
    Fn logical = combine == Fn::Add || combine == Fn::Max ? Fn::Max : Fn::Min;
    return cast(
        reduce(logical, cast(x, builder.getIntegerType(8, false)), axes), type);
  }
  x = numeric(x);
  return cast(build<ReduceOp>(builder, shape, x.elementType(), combine,
                              x.value(), reduced),
              type);
}

Tensor mean(Tensor x, IntsRef axes) {
  Shape shape = x.shape();
  Extent count = 1;
  for (int64_t axis : axes)
    count *= std::exchange(shape[x.axis(axis)], 1);
  // The mean of nothing is 0, as in ONNX Runtime.
  return cast(sum(widened(x), axes) / max(count, 1), x.elementType());
}

Tensor softmax(Tensor x, int64_t axis, bool logarithm) {
  Type type = x.elementType();
  x = numeric(x, /*mustBeFloat=*/true);
  Shape shape = x.shape();
  if (product(ShapeRef(shape).drop_front(x.axis(axis) + 1)) != 1) {
    Tensor shifted = x - reduce(Fn::Max, x, axis), powers = exp(shifted);
    if (!logarithm)
      return cast(powers / sum(powers, axis), type);
    // The largest power is 1, beside which the digits of the rest would be
    // lost.
    Tensor isLargest = equal(shifted, 0);
    Tensor rest = sum(where(isLargest, 0, powers), axis) +
                  (sum(cast(isLargest, x.elementType()), axis) - 1);
    return cast(shifted - map(Fn::Log1p, {rest}), type);
  }
  Tensor rows = mergeAxes(x, axis, -1);
  rows = build<SoftmaxOp>(x.builder(), rows.shape(), x.elementType(),
                          rows.value(), logarithm);
  return cast(reshape(rows, shape), type);
}

Tensor normalize(Tensor x, int64_t firstAxis, double epsilon, bool center) {
  Tensor rows = mergeAxes(numeric(x, /*mustBeFloat=*/true), firstAxis, -1);
  rows = build<NormalizeOp>(x.builder(), rows.shape(), rows.elementType(),
                            rows.value(), APFloat(epsilon), center);
  return cast(reshape(rows, x.shape()), x.elementType());
}

Tensor matmul(Tensor a, Tensor b) {
  requireSameType({a, b});
  if (a.rank() == 0 || b.rank() == 0)
    fail(Problem::ShapeMismatch, "a matrix product takes no scalar");
  if (b.rank() == 1)
    return squeeze(matmul(a, unsqueeze(b, 1)), -1);
  if (a.rank() == 1)
    return squeeze(matmul(unsqueeze(a, 0), b), -2);

  Builder &builder = a.builder();
  Type type = a.elementType();
  Extent m = a.dim(-2), k = b.dim(-2), n = b.dim(-1);
  builder.requireEqual(a.dim(-1), k,
                       "the inner extents of " + pretty(a.shape()) + " and " +
                           pretty(b.shape()));
  k = a.dim(-1).isConstant() ? a.dim(-1) : k;
  Shape batch = broadcastShapes(builder, ShapeRef(a.shape()).drop_back(2),
                                ShapeRef(b.shape()).drop_back(2));
  auto shaped = [](ShapeRef front, const Extent &rows, const Extent &columns) {
    Shape shape(front);
    shape.append({rows, columns});
    return shape;
  };
  auto spread = [&](Tensor x, const Extent &rows, const Extent &columns) {
    x = reshape(numeric(x),
                shaped(ShapeRef(x.shape()).drop_back(2), rows, columns));
    return broadcastTo(x, shaped(batch, rows, columns));
  };
  a = spread(a, m, k);
  b = spread(b, k, n);

  // Batch axes over which the weights do not vary are only more rows.
  Shape outer = batch, stored = unbroadcast(b).shape();
  Extent rows = m;
  while (!outer.empty() && stored[outer.size() - 1] == 1)
    rows *= outer.pop_back_val();
  stored.erase(stored.begin() + outer.size(), stored.end() - 2);
  a = reshape(a, shaped(outer, rows, k));
  b = broadcastTo(reshape(unbroadcast(b), stored), shaped(outer, k, n));
  Tensor product =
      build<MatmulOp>(builder, shaped(outer, rows, n), a.elementType(),
                      a.value(), b.value(), nullptr);
  return cast(reshape(product, shaped(batch, m, n)), type);
}

/// Fills in the defaults of `window`, and returns the shape of the result.
static Shape slide(Tensor x, Window &window, const Extent &channels) {
  size_t rank = std::max<int64_t>(x.rank() - 2, 1);
  auto complete = [&](auto &list, int64_t value, StringRef what) {
    if (list.empty())
      list.assign(rank, value);
    if (list.size() != rank || x.rank() < 3)
      fail(Problem::ShapeMismatch,
           "the " + what + " cover " + Twine(list.size()) +
               " spatial axes, but the input has " + Twine(x.rank() - 2));
  };
  complete(window.size, 1, "window's extents");
  complete(window.strides, 1, "strides");
  complete(window.dilations, 1, "dilations");
  complete(window.low, 0, "pads");
  complete(window.high, 0, "pads");

  Shape shape = {x.dim(0)};
  for (size_t i = 0; i < rank; ++i) {
    for (int64_t value :
         {window.size[i], window.strides[i], window.dilations[i]})
      if (value < 1 || value > kUnbounded)
        fail(Problem::BadAttribute, "a window size, stride or dilation of " +
                                        Twine(value) + " is out of range");
    Extent span = (window.size[i] - 1) * window.dilations[i] + 1;
    Extent padded = x.dim(int64_t(i) + 1) + window.low[i] + window.high[i];
    x.builder().requireLessEqual(span, padded,
                                 "the window must fit the padded input");
    shape.push_back(floorDiv(padded - span, window.strides[i]) + 1);
  }
  shape.push_back(channels);
  return shape;
}

/// The windows of `size` over [N, space..., C], as [N, windows..., size..., C].
static Tensor unfold(Tensor x, ShapeRef size, const Window &window) {
  Builder &builder = x.builder();
  int64_t rank = std::ssize(size);
  for (int64_t i = rank; i-- > 0;) {
    auto setting = [&](const auto &list, int64_t fallback) {
      return list.empty() ? Extent(fallback) : Extent(list[i]);
    };
    Extent stride = setting(window.strides, 1),
           dilation = setting(window.dilations, 1),
           span = (size[i] - 1) * dilation + 1;
    x = padAxis(x, i + 1, setting(window.low, 0), setting(window.high, 0));
    builder.requireLessEqual(1, size[i], "1 and the window's extent");
    builder.requireLessEqual(span, x.dim(i + 1),
                             "the window must fit the padded input");
    Extent count = floorDiv(x.dim(i + 1) - span, stride) + 1;
    if (size[i] == 1)
      x = unsqueeze(sliceAxis(x, i + 1, 0, count, stride), i + 2);
    else
      x = take(x,
               unsqueeze(builder.arange(count), 1) * stride +
                   builder.arange(size[i]) * dilation,
               i + 1);
    x = moveAxis(x, i + 2, rank + 1);
  }
  return x;
}

/// A convolution as a matrix product over its unfolded input (im2col), which
/// takes weights of any dynamic shape.
static Tensor convAsProduct(Tensor x, Tensor weights, const Window &window,
                            int64_t groups) {
  int64_t rank = x.rank() - 2;
  Shape size(ShapeRef(weights.shape()).take_front(rank));
  Extent inputs = weights.dim(-2), outputs = floorDiv(weights.dim(-1), groups);
  Tensor patches = unfold(x, size, window);
  Shape shape(ShapeRef(patches.shape()).take_front(rank + 1));
  Extent pixels = product(shape), depth = product(size) * inputs;
  patches = moveAxis(splitAxis(patches, -1, {groups, inputs}), -2, 0);
  Tensor filters = moveAxis(splitAxis(weights, -1, {groups, outputs}), -2, 0);
  Tensor y = matmul(reshape(patches, {groups, pixels, depth}),
                    reshape(filters, {groups, depth, outputs}));
  shape.push_back(weights.dim(-1));
  return reshape(moveAxis(y, 0, 1), shape);
}

/// `weights`, with the constants that the window and the input give for their
/// dynamic extents.
static Tensor pinWeights(Tensor weights, IntsRef size, const Extent &channels) {
  Shape shape = weights.shape(), implied = toShape(size);
  for (auto [axis, extent] : llvm::enumerate(shape)) {
    Extent wanted = axis < implied.size()      ? implied[axis]
                    : axis == shape.size() - 2 ? channels
                                               : extent;
    if (!extent.isConstant() && wanted.isConstant()) {
      weights.builder().requireEqual(extent, wanted,
                                     "an extent of the weights");
      extent = wanted;
    }
  }
  return reshape(weights, shape);
}

Tensor conv(Tensor x, Tensor weights, Window window, int64_t groups) {
  requireSameType({x, weights});
  Builder &builder = x.builder();
  if (weights.rank() != x.rank() || x.rank() < 3)
    fail(Problem::ShapeMismatch,
         "the input has rank " + Twine(x.rank()) + " and the weights " +
             Twine(weights.rank()) + ", which must be the same and at least 3");
  weights = pinWeights(weights, window.size, floorDiv(x.dim(-1), groups));
  std::optional<Ints> filter = toConstants(weights.shape());
  if (!filter)
    return convAsProduct(x, weights, window, groups);
  int64_t outputs = filter->pop_back_val(), inputs = filter->pop_back_val();
  if (groups < 1 || outputs % groups)
    fail(Problem::BadAttribute, Twine(outputs) +
                                    " output channels do not divide into " +
                                    Twine(groups) + " groups");
  if (!window.size.empty() && window.size != *filter)
    fail(Problem::ShapeMismatch, "the window " + pretty(toShape(window.size)) +
                                     " differs from the weights' " +
                                     pretty(toShape(*filter)));
  window.size = *filter;
  Type type = x.elementType();
  Shape input = x.shape(), shape = slide(x, window, outputs);
  input.back() = Extent(inputs) * groups;
  builder.requireEqual(x.dim(-1), input.back(),
                       "the input's channels and those that the weights take");
  x = reshape(numeric(x), input);
  return cast(build<ConvOp>(builder, shape, x.elementType(), x.value(),
                            widened(weights).value(), window.size,
                            window.strides, window.dilations, window.low,
                            groups, nullptr, nullptr),
              type);
}

Tensor pool(Fn combine, Tensor x, Window window) {
  Shape shape = slide(x, window, x.dim(-1));
  Tensor input = numeric(x);
  return cast(build<PoolOp>(x.builder(), shape, input.elementType(), combine,
                            input.value(), window.size, window.strides,
                            window.dilations, window.low),
              x.elementType());
}

} // namespace onnxc::nn
