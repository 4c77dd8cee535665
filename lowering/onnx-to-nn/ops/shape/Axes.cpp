//===- Axes.cpp - Lists of axes that are known only at run time -----------===//

#include "lowering/onnx-to-nn/ops/shape/Axes.h"

#include "lowering/onnx-to-nn/core/Helpers.h"

namespace onnxc::lowering {

static Tensor checkedAxisList(Tensor axes, int64_t rank) {
  return checkedIndices(flatten(toI64(axes)), rank);
}

Tensor axisMask(Tensor axes, int64_t rank) {
  Builder &b = axes.builder();
  Tensor hits =
      equal(unsqueeze(b.arange(rank), 1), checkedAxisList(axes, rank));
  return flatten(sum(toI64(hits), {1})) > 0;
}

/// [axis, n]: whether the axis is the n-th of those that `mask` does not mark.
static Tensor unmarkedOrder(Tensor mask, int64_t unmarked) {
  Builder &b = mask.builder();
  Tensor axis = b.arange(mask.count());
  Tensor before = sum(toI64(~mask & (axis < unsqueeze(axis, 1))), {1});
  return unsqueeze(~mask, 1) & equal(before, b.arange(unmarked));
}

Tensor squeezeMasked(Tensor x, Tensor mask, int64_t count) {
  Builder &b = x.builder();
  if (count > x.rank())
    fail(Problem::BadValue, "there are more axes than the input has");
  Tensor extents = b.extents(x.shape());
  b.require(~mask | equal(extents, 1), ONNXC_BAD_EXTENT,
            "a squeezed axis has an extent other than 1");
  Tensor order = unmarkedOrder(mask, x.rank() - count);
  Tensor kept = sum(where(order, unsqueeze(extents, 1), 0), {0});
  return reshape(x, b.bind(flatten(kept)));
}

Tensor unsqueezeMasked(Tensor x, Tensor mask) {
  Builder &b = x.builder();
  Tensor order = unmarkedOrder(mask, x.rank());
  Tensor extents = reduce(Fn::Mul, where(order, b.extents(x.shape()), 1), {1});
  return reshape(x, b.bind(flatten(extents)));
}

Shape perAxis(ShapeRef values, Tensor axes, int64_t rank,
              const Extent &others) {
  int64_t count = std::ssize(values);
  if (axes && constantCount(axes, "the axes") != count)
    fail(Problem::ShapeMismatch, "there are " + axes.count().pretty() +
                                     " axes for " + Twine(count) + " values");
  if (std::optional<Ints> known = axes ? axes.ints() : axisRange(0, count)) {
    Shape entries(rank, others);
    for (auto [axis, value] : llvm::zip(checkedAxes(*known, rank), values))
      entries[axis] = value;
    return entries;
  }
  Builder &b = axes.builder();
  return bindOffsets(scatter(b.full({rank}, others, b.getI64Type()),
                             b.extents(values), {checkedAxisList(axes, rank)},
                             {-1}),
                     "the axes");
}

} // namespace onnxc::lowering
