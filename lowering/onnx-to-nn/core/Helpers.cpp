//===- Helpers.cpp - Small steps that many lowerings share ----------------===//

#include "lowering/onnx-to-nn/core/Helpers.h"

namespace onnxc::lowering {

Tensor widen(Tensor x) { return x && isHalf(x.elementType()) ? toF32(x) : x; }

Tensor floorMod(Tensor a, Tensor b) {
  std::optional<Shape> dividends = a.extents();
  std::optional<Ints> divisor = b.count() == 1 ? b.ints() : std::nullopt;
  if (dividends && !toConstants(*dividends) && divisor &&
      divisor->front() > 0) {
    for (Extent &value : *dividends)
      value = mod(value, divisor->front());
    return reshape(cast(a.builder().extents(*dividends), a.elementType()),
                   broadcastShapes(a.builder(), a.shape(), b.shape()));
  }
  Tensor rest = a % b;
  if (a.elementType().isUnsignedInteger())
    return rest;
  Tensor wrapped = where((rest < 0) ^ (b < 0), rest + b, rest);
  return where(equal(rest, 0), isFloat(a) ? clip(b, -1, 1) * 0.0 : rest,
               wrapped);
}

Tensor scaled(Tensor x, double factor) {
  if (factor == 1)
    return x;
  return isFloat(x) ? x * factor : cast(toF64(x) * factor, x.elementType());
}

Tensor alongAxis(Tensor vector, int64_t axis, int64_t rank) {
  Shape shape(rank, 1);
  shape[checkedAxis(axis, rank)] = vector.count();
  return reshape(vector, shape);
}

Tensor positions(Tensor x, int64_t axis) {
  return alongAxis(x.builder().arange(x.dim(axis)), axis, x.rank());
}

Tensor pick(Tensor x, int64_t axis, const Extent &at) {
  return squeeze(sliceAxis(x, axis, at, 1), axis);
}

Tensor flip(Tensor x, int64_t axis) {
  return sliceAxis(x, axis, x.dim(axis) - 1, x.dim(axis), -1);
}

Tensor swapAxes(Tensor x, int64_t a, int64_t b) {
  Ints order = axisRange(0, x.rank());
  std::swap(order[x.axis(a)], order[x.axis(b)]);
  return transpose(x, order);
}

Tensor repeat(Tensor x, int64_t axis, const Extent &times) {
  axis = x.axis(axis);
  if (times == 1)
    return x;
  Tensor spaced = unsqueeze(x, axis + 1);
  Shape shape = spaced.shape();
  shape[axis + 1] = times;
  return mergeAxes(broadcastTo(spaced, shape), axis, axis + 1);
}

Tensor dropAxes(Tensor x, IntsRef axes) {
  Ints dropped = checkedAxes(axes, x.rank());
  Shape shape;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    if (llvm::is_contained(dropped, axis))
      x.builder().requireEqual(x.dim(axis), 1, "a squeezed extent and 1");
    else
      shape.push_back(x.dim(axis));
  }
  return reshape(x, shape);
}

Ints axisRange(int64_t first, int64_t end) {
  return Ints(llvm::to_vector(llvm::seq(first, std::max(first, end))));
}

int64_t checkedAxis(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank)
    fail(Problem::BadAttribute,
         "axis " + Twine(axis) + " is out of range for rank " + Twine(rank));
  return axis < 0 ? axis + rank : axis;
}

Ints checkedAxes(IntsRef axes, int64_t rank) {
  Ints checked;
  for (int64_t axis : axes) {
    if (llvm::is_contained(checked, checkedAxis(axis, rank)))
      fail(Problem::BadAttribute, "axis " + Twine(axis) + " is given twice");
    checked.push_back(checkedAxis(axis, rank));
  }
  return checked;
}

bool dependsOnValues(const Extent &extent) {
  return extent.anySymbol(
      [](const Atom &symbol) { return symbol.name.starts_with('$'); });
}

/// The most that a short length can be, if a slice's clamping makes it vary.
static std::optional<int64_t> unclampedLength(const Extent &length) {
  auto isClamp = [](const Term &term) {
    Atom::Kind kind = term.factors.front()->kind;
    return kind == Atom::Min || kind == Atom::Max || kind == Atom::Broadcast;
  };
  if (llvm::any_of(length.terms(), isClamp))
    for (int64_t most = 1; most <= 2 * ONNXC_MAX_RANK; ++most)
      if (provesLessEqual(length, most))
        return most;
  return std::nullopt;
}

int64_t constantCount(Tensor x, const Twine &what) {
  Extent count = x.count();
  if (count.isConstant())
    return count.value();
  std::optional<int64_t> full = unclampedLength(count);
  if (!full)
    fail(Problem::DynamicRank, "the length of " + what + " is " +
                                   count.pretty() + ", not a constant");
  x.builder().requireLessEqual(*full, count, "the length of " + what);
  return *full;
}

Extent bindScalar(Tensor x, int64_t min, int64_t max) {
  return x.builder().bind(reshape(toI64(x), {1}), min, max).front();
}

Shape bindSizes(Tensor x, const Twine &what) {
  Shape sizes = x.builder().bind(reshape(toI64(x), {constantCount(x, what)}));
  for (const Extent &size : sizes) {
    if (provesLess(size, 0))
      fail(Problem::BadValue,
           what + " must not be negative, but are " + pretty(sizes));
    x.builder().requireLessEqual(0, size, "0 and each of " + what);
  }
  return sizes;
}

Shape bindOffsets(Tensor x, const Twine &what) {
  // Past any extent, yet far from overflowing in sums.
  constexpr int64_t far = int64_t(1) << 40;
  Tensor values = reshape(toI64(x), {constantCount(x, what)});
  std::optional<Shape> known = values.extents();
  if (!known)
    return x.builder().bind(clip(values, -far, far), -far, far);
  for (Extent &value : *known)
    if (value.isConstant())
      value = std::clamp(value.value(), -far, far);
  return *known;
}

Extent divideEvenly(Builder &builder, const Extent &total, const Extent &parts,
                    const Twine &what) {
  if (provesLessEqual(parts, 0))
    fail(Problem::BadAttribute,
         what + " cannot be divided into " + parts.pretty() + " parts");
  Extent part = floorDiv(total, parts);
  builder.requireEqual(total, part * parts,
                       what + " and a multiple of " + parts.pretty());
  return part;
}

void requireRankAtLeast(Tensor x, int64_t rank, const Twine &what) {
  if (x.rank() < rank)
    fail(Problem::ShapeMismatch, what + " must have at least " + Twine(rank) +
                                     " axes, but its shape is " +
                                     pretty(x.shape()));
}

void requireShape(Tensor x, ShapeRef shape, const Twine &what) {
  if (x.rank() != std::ssize(shape))
    fail(Problem::ShapeMismatch, what + " must have the shape " +
                                     pretty(shape) + ", not " +
                                     pretty(x.shape()));
  for (auto [axis, extent] : llvm::enumerate(shape))
    x.builder().requireEqual(x.shape()[axis], extent,
                             "axis " + Twine(axis) + " of " + what +
                                 " and its expected extent");
}

Tensor asFactor(Tensor x, Type half) {
  if (!half || !x.elementType().isF32())
    return x;
  mlir::Operation *source = x.value().getDefiningOp();
  while (source && isView(source))
    source = source->getOperand(0).getDefiningOp();
  auto widening = llvm::dyn_cast_if_present<MapOp>(source);
  bool isRounded = widening && widening.getFn() == Fn::Cast &&
                   elementTypeOf(widening->getOperand(0)) == half;
  return isRounded ? x : widen(cast(x, half));
}

} // namespace onnxc::lowering
