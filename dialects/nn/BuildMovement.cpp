//===- BuildMovement.cpp - Primitives that only move data -----------------===//

#include "dialects/nn/BuilderSupport.h"
#include "dialects/nn/CodeTable.h"
#include "support/symbolic/Cases.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace onnxc::nn {

/// Whether `a` is 1 whenever `b` is.
static bool isOneWhenever(const Extent &a, const Extent &b) {
  const Atom *atom = b.asAtom();
  if (!atom)
    return false;
  if (atom->kind == Atom::Broadcast)
    return atom->lhs == a || atom->rhs == a || isOneWhenever(a, atom->lhs) ||
           isOneWhenever(a, atom->rhs);
  return atom->kind == Atom::Min && atom->lhs == a && provesLess(1, atom->rhs);
}

Shape broadcastShapes(Builder &builder, ShapeRef a, ShapeRef b) {
  Shape shape(a.size() < b.size() ? b : a);
  for (auto [x, y, both] :
       llvm::zip(llvm::reverse(a), llvm::reverse(b), llvm::reverse(shape))) {
    if (x != y && provesDifferent(x, 1) && provesDifferent(y, 1) &&
        provesDifferent(x, y))
      fail(Problem::ShapeMismatch, "the shapes " + pretty(a) + " and " +
                                       pretty(b) + " do not broadcast");
    if (isOneWhenever(y, x) && x.asAtom()->kind == Atom::Broadcast)
      both = x;
    else if (isOneWhenever(x, y))
      both = y.asAtom()->kind == Atom::Broadcast ? y : x;
    else if (isOneWhenever(y, x) || (x != 1 && y != 1 && y.isConstant()) ||
             (provesDifferent(y, 1) && !provesDifferent(x, 1)))
      both = y;
    else
      both = simplifyByCases(broadcastExtent(x, y));
  }
  return shape;
}

Tensor broadcastTo(Tensor x, ShapeRef shape) {
  Builder &builder = x.builder();
  Shape from = x.shape();
  if (ShapeRef(from) == shape)
    return x;
  auto mismatch = [&] {
    fail(Problem::ShapeMismatch, "the shape " + pretty(x.shape()) +
                                     " does not broadcast to " + pretty(shape));
  };
  if (from.size() > shape.size())
    mismatch();
  from.insert(from.begin(), shape.size() - from.size(), 1);
  for (auto [extent, target] : llvm::zip(from, shape)) {
    if (extent == target || extent == 1)
      continue;
    const Atom *atom = extent.asAtom();
    bool isCapped =
        atom && atom->kind == Atom::Min && isOneWhenever(target, extent);
    if (provesDifferent(extent, 1) || isCapped || target == 1) {
      if (provesDifferent(extent, target))
        mismatch();
      builder.requireEqual(extent, target, "broadcast extents");
      extent = target;
    } else {
      Extent differs = min(max(extent - target, target - extent),
                           max(extent - 1, 1 - extent));
      builder.requireLessEqual(simplifyByCases(differs), 0,
                               "broadcast extents");
    }
  }
  Tensor source = reshape(x, from);
  if (ShapeRef(from) == shape)
    return source;
  return build<BroadcastOp>(builder, shape, x.elementType(),
                            unbroadcast(source).value());
}

/// A reshape that only adds or drops unit axes passes under a broadcast.
static std::optional<Shape> reshapeUnderBroadcast(Tensor x, ShapeRef shape) {
  Shape inner = unbroadcast(x).shape(), outer = x.shape(), result;
  if (product(inner) == 1)
    return Shape(shape.size(), 1);
  size_t axis = 0;
  for (const Extent &extent : shape) {
    while (extent != 1 && axis < outer.size() && outer[axis] == 1)
      ++axis;
    if (extent != 1 && (axis == outer.size() || outer[axis] != extent))
      return std::nullopt;
    result.push_back(extent == 1 ? 1 : inner[axis++]);
  }
  // An empty tensor may have lost longer axes too.
  if (product(result) != product(inner))
    return std::nullopt;
  return result;
}

Tensor reshape(Tensor x, ShapeRef shape) {
  Builder &builder = x.builder();
  if (ShapeRef(x.shape()) == shape)
    return x;
  checkedType(builder, shape, x.elementType());
  Extent count = product(shape);
  if (x.count() != count)
    builder.requireEqual(x.count(), count,
                         "the element counts of " + pretty(x.shape()) +
                             " and " + pretty(shape));
  else if (x.value().getDefiningOp<BroadcastOp>())
    if (std::optional<Shape> inner = reshapeUnderBroadcast(x, shape))
      return broadcastTo(reshape(unbroadcast(x), *inner), shape);
  if (auto earlier = x.value().getDefiningOp<ReshapeOp>())
    x = builder.wrap(earlier.getInput());
  if (ShapeRef(x.shape()) == shape)
    return x;
  return build<ReshapeOp>(builder, shape, x.elementType(), x.value());
}

Tensor unsqueeze(Tensor x, int64_t axis) {
  if (axis < -x.rank() - 1 || axis > x.rank())
    fail(Problem::BadAttribute, "cannot insert axis " + Twine(axis) +
                                    " into the shape " + pretty(x.shape()));
  Shape shape = x.shape();
  shape.insert(shape.begin() + (axis < 0 ? axis + x.rank() + 1 : axis), 1);
  return reshape(x, shape);
}

Tensor squeeze(Tensor x, int64_t axis) { return splitAxis(x, axis, {}); }

Tensor mergeAxes(Tensor x, int64_t first, int64_t last) {
  Shape old = x.shape(), shape(ShapeRef(old).take_front(x.axis(first)));
  ShapeRef rest = ShapeRef(old).drop_front(shape.size());
  size_t merged = std::max<int64_t>(x.axis(last) - x.axis(first) + 1, 0);
  shape.push_back(product(rest.take_front(merged)));
  llvm::append_range(shape, rest.drop_front(merged));
  return reshape(x, shape);
}

Tensor splitAxis(Tensor x, int64_t axis, ShapeRef parts) {
  x.builder().requireEqual(x.dim(axis), product(parts),
                           "the extent of axis " + Twine(axis) +
                               " and the product of " + pretty(parts));
  Shape shape = x.shape();
  shape.insert(shape.erase(shape.begin() + x.axis(axis)), parts.begin(),
               parts.end());
  return reshape(x, shape);
}

Tensor transpose(Tensor x, IntsRef axes) {
  Ints order = llvm::map_to_vector(axes, [&](int64_t a) { return x.axis(a); });
  if (int64_t(order.size()) != x.rank() || !isPermutationVector(order))
    fail(Problem::BadAttribute, pretty(toShape(axes)) +
                                    " is no permutation of the axes of " +
                                    pretty(x.shape()));
  Builder &builder = x.builder();
  if (auto earlier = x.value().getDefiningOp<TransposeOp>())
    return transpose(builder.wrap(earlier.getInput()),
                     applyPermutation(earlier.getOrder(), order));
  Shape from = x.shape();
  SmallVector<Extent> shape = applyPermutation(ShapeRef(from), order);
  if (x.value().getDefiningOp<BroadcastOp>())
    return broadcastTo(transpose(unbroadcast(x), order), shape);
  auto isLong = [&](int64_t axis) { return from[axis] != 1; };
  if (llvm::is_sorted(llvm::filter_to_vector(order, isLong)))
    return reshape(x, shape);
  return build<TransposeOp>(builder, shape, x.elementType(), x.value(), order);
}

Tensor moveAxis(Tensor x, int64_t from, int64_t to) {
  Ints order = llvm::to_vector(llvm::seq(x.rank()));
  order.erase(order.begin() + x.axis(from));
  order.insert(order.begin() + x.axis(to), x.axis(from));
  return transpose(x, order);
}

static void requirePerAxis(Tensor x, std::initializer_list<ShapeRef> lists) {
  for (ShapeRef list : lists)
    if (int64_t(list.size()) != x.rank())
      fail(Problem::ShapeMismatch, pretty(list) +
                                       " lacks one value for each axis of " +
                                       pretty(x.shape()));
}

/// A slice that lies within one part of a concatenation reads that part, which
/// may be known where the whole is not. Null for any other slice.
static Tensor sliceOfPart(Tensor x, ShapeRef starts, ShapeRef sizes,
                          ShapeRef steps) {
  auto joined = x.value().getDefiningOp<ConcatOp>();
  if (!joined || steps[joined.getAxis()] != 1)
    return {};
  size_t axis = joined.getAxis();
  Shape within(starts);
  for (Value part : joined.getInputs()) {
    Extent length = shapeOf(part)[axis];
    if (provesLessEqual(0, within[axis]) &&
        provesLessEqual(within[axis] + sizes[axis], length))
      return slice(x.builder().wrap(part), within, sizes, steps);
    within[axis] -= length;
  }
  return {};
}

Tensor slice(Tensor x, ShapeRef starts, ShapeRef sizes, ShapeRef steps) {
  requirePerAxis(x, {starts, sizes, steps});
  Shape shape = x.shape(), strides(steps);
  bool whole = ShapeRef(shape) == sizes;
  for (auto [start, size, step] : llvm::zip(starts, sizes, strides)) {
    if (size == 1)
      step = 1;
    whole &= start == 0 && step == 1;
  }
  if (whole)
    return x;
  if (unbroadcast(x).count() == 1)
    return broadcastTo(unbroadcast(x), sizes);
  if (Tensor part = sliceOfPart(x, starts, sizes, strides))
    return part;
  return build<SliceOp>(x.builder(), sizes, x.elementType(), x.value(), starts,
                        strides);
}

/// `value` at `axis` of `x`, and `elsewhere` on its other axes.
static Shape atAxis(Tensor x, int64_t axis, const Extent &value,
                    const Extent &elsewhere) {
  Shape list(x.rank(), elsewhere);
  list[x.axis(axis)] = value;
  return list;
}

Tensor sliceAxis(Tensor x, int64_t axis, const Extent &start,
                 const Extent &size, const Extent &step) {
  Shape sizes = x.shape();
  sizes[x.axis(axis)] = size;
  return slice(x, atAxis(x, axis, start, 0), sizes, atAxis(x, axis, step, 1));
}

Tensor pad(Tensor x, ShapeRef low, ShapeRef high, const Operand &fill) {
  requirePerAxis(x, {low, high});
  Builder &builder = x.builder();
  Shape shape = x.shape(), starts;
  bool onlyCrops = true;
  for (auto [extent, before, after] : llvm::zip(shape, low, high)) {
    if (!provesLessEqual(0, before + after))
      builder.requireLessEqual(-before - after, extent, "the amount to crop");
    extent += before + after;
    starts.push_back(-before);
    onlyCrops &= provesLessEqual(before, 0) && provesLessEqual(after, 0);
  }
  if (onlyCrops)
    return slice(x, starts, shape, Shape(x.rank(), 1));
  if (x.count() == 0)
    return builder.full(shape, fill, x.elementType());
  return build<PadOp>(builder, shape, x.elementType(), x.value(),
                      builder.scalar(fill, x.elementType()).value(), low);
}

Tensor padAxis(Tensor x, int64_t axis, const Extent &low, const Extent &high,
               const Operand &fill) {
  return pad(x, atAxis(x, axis, low, 0), atAxis(x, axis, high, 0), fill);
}

Tensor concat(TensorsRef parts, int64_t axis) {
  if (parts.empty())
    fail(Problem::BadOperands, "there is nothing to concatenate");
  requireSameType(parts);
  Tensor first = parts.front();
  Builder &builder = first.builder();
  axis = first.axis(axis);
  Shape shape = first.shape();
  for (Tensor part : parts) {
    requirePerAxis(first, {part.shape()});
    for (auto [i, extent] : llvm::enumerate(part.shape()))
      if (int64_t(i) != axis) {
        builder.requireEqual(shape[i], extent,
                             "the parts' extents on axis " + Twine(i));
        shape[i] = extent.isConstant() ? extent : shape[i];
      }
  }
  Tensors kept;
  Extent total = 0;
  for (Tensor part : parts) {
    total += shape[axis] = part.dim(axis);
    if (shape[axis] != 0)
      kept.push_back(reshape(part, shape));
  }
  shape[axis] = total;
  if (kept.size() <= 1)
    return reshape(kept.empty() ? first : kept.front(), shape);
  return build<ConcatOp>(builder, shape, first.elementType(), valuesOf(kept),
                         axis);
}

Tensor checkedIndices(Tensor indices, const Extent &extent) {
  Builder &builder = indices.builder();
  if (!isa<IntegerType>(indices.elementType()))
    fail(Problem::TypeMismatch, "the indices must be integers");
  indices = cast(indices, builder.getI64Type());
  if (asNibbles(indices) && provesLessEqual(16, extent))
    return indices;
  builder.require((indices >= -extent) & (indices < extent), ONNXC_BAD_INDEX,
                  "an index is out of range for the extent " + extent.pretty());
  return where(indices < 0, indices + extent, indices);
}

static SmallVector<Value> spreadIndices(Tensor x, TensorsRef indices,
                                        IntsRef axes, ShapeRef domain) {
  requirePerAxis(x, {toShape(axes)});
  for (auto [axis, extent] : llvm::zip(axes, x.shape()))
    if (axis >= 0)
      x.builder().requireLessEqual(domain[axis], extent,
                                   "the indices' extent and the data's");
  return llvm::map_to_vector(indices, [&](Tensor index) {
    return broadcastTo(cast(index, x.builder().getI64Type()), domain).value();
  });
}

Tensor gather(Tensor x, TensorsRef indices, IntsRef axes, ShapeRef shape) {
  SmallVector<Value> spread = spreadIndices(x, indices, axes, shape);
  // No index is in range of an empty axis, however it was clipped.
  for (auto [axis, extent] : llvm::zip(axes, x.shape()))
    if (axis < 0)
      x.builder().requireLessEqual(min(product(shape), 1), extent,
                                   "an index into an empty axis",
                                   ONNXC_BAD_INDEX);
  return build<GatherOp>(x.builder(), shape, x.elementType(), x.value(), spread,
                         axes);
}

Tensor take(Tensor x, Tensor indices, int64_t axis) {
  axis = x.axis(axis);
  Shape shape = x.shape(), picked = indices.shape();
  shape.insert(shape.erase(shape.begin() + axis), picked.begin(), picked.end());
  if (indices.count() == 1)
    if (std::optional<Shape> position = indices.extents();
        position && !provesLess(position->front(), 0) &&
        !provesLessEqual(x.dim(axis), position->front()))
      return reshape(sliceAxis(x, axis, position->front(), 1), shape);
  Ints axes;
  for (int64_t i = 0; i < x.rank(); ++i)
    axes.push_back(i < axis ? i : i == axis ? -1 : i + indices.rank() - 1);
  picked.append(x.rank() - axis - 1, 1);
  return gather(x, reshape(indices, picked), axes, shape);
}

Tensor scatter(Tensor x, Tensor updates, TensorsRef indices, IntsRef axes,
               std::optional<Fn> combine) {
  requireSameType({x, updates});
  Builder &builder = x.builder();
  Type type = x.elementType();
  if (combine && type.isInteger(1))
    combine = combine == Fn::Add || combine == Fn::Max ? Fn::Or : Fn::And;
  if (combine) {
    x = widened(x);
    updates = widened(updates);
    map(*combine, {builder.scalar(1, x.elementType()), 1}); // Checks the type.
  }
  FnAttr attr = combine ? FnAttr::get(builder.getContext(), *combine) : nullptr;
  return cast(build<ScatterOp>(builder, x.shape(), x.elementType(), x.value(),
                               updates.value(),
                               spreadIndices(x, indices, axes, updates.shape()),
                               axes, attr),
              type);
}

} // namespace onnxc::nn
