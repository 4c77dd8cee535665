//===- Shapes.cpp - Operators that read or change only a shape ------------===//

#include "lowering/onnx-to-nn/Axes.h"
#include "lowering/onnx-to-nn/Helpers.h"
#include "lowering/onnx-to-nn/Operators.h"

namespace onnxc::lowering {

static Tensor lowerShape(Node &node) {
  Shape shape = node.input(0).shape();
  int64_t rank = std::ssize(shape);
  auto bound = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  int64_t start = bound(node.getInt("start", 0));
  int64_t end = std::max(start, bound(node.getInt("end", rank)));
  return node.builder.extents(ShapeRef(shape).slice(start, end - start));
}

/// Reshape's rules for 0 and -1, applied at run time.
static Tensor resolveShape(Tensor x, Tensor wanted, bool allowZero) {
  Builder &b = x.builder();
  if (!allowZero) {
    Shape copied = x.shape();
    copied.resize(wanted.count().value(), 0);
    wanted = where(equal(wanted, 0), b.extents(copied), wanted);
  }
  Tensor open = equal(wanted, -1);
  Tensor others = reduce(Fn::Mul, where(open, 1, wanted), {0});
  Tensor shape = where(open, x.count() / others, wanted);
  // In floats, a product that is too large cannot wrap around to the right one.
  b.require(equal(reduce(Fn::Mul, toF64(shape), {0}), x.count()),
            ONNXC_BAD_EXTENT, "the new shape has another number of elements");
  return shape;
}

/// An entry that is computed from extents is taken literally even when it turns
/// out as 0: the tensor is then empty, and the shape stays simple.
static Tensor lowerReshape(Node &node) {
  Tensor x = node.input(0), wanted = flatten(toI64(node.input(1)));
  bool allowZero = node.getFlag("allowzero");
  Shape shape(constantCount(wanted, "the shape"), 1);
  Extent *open = nullptr;
  Tensor resolved;
  for (auto [axis, extent] : llvm::enumerate(shape)) {
    auto at = static_cast<int64_t>(axis);
    std::optional<Shape> known = pick(wanted, 0, at).extents();
    if (!known) {
      resolved = resolved ? resolved : resolveShape(x, wanted, allowZero);
      extent = bindSizes(pick(resolved, 0, at), "the new extents").front();
    } else if (known->front() == -1 && !open) {
      open = &extent;
    } else if (known->front() == 0 && !allowZero) {
      extent = x.dim(at);
    } else if (provesLess(known->front(), 0)) {
      fail(Problem::BadValue,
           "the shape may have one -1, and no other negative entry");
    } else {
      extent = known->front();
      node.builder.requireLessEqual(0, extent, "0 and a new extent");
    }
  }
  if (open && product(shape) == 0)
    fail(Problem::BadValue, "a -1 beside an extent of 0 has no one meaning");
  if (open)
    *open = floorDiv(x.count(), product(shape));
  return reshape(x, shape);
}

static Tensor lowerFlatten(Node &node) {
  Tensor x = node.input(0);
  int64_t axis = node.getInt("axis");
  axis = axis == x.rank() ? axis : x.axis(axis);
  Shape shape = x.shape();
  return reshape(x, {product(ShapeRef(shape).take_front(axis)),
                     product(ShapeRef(shape).drop_front(axis))});
}

/// An extent that may be 1 would leave the rank open, unless the nodes that
/// follow cannot do without its axis, or it depends on values, which no flag
/// could settle: then a run in which it is 1 fails.
static Ints axesOfOne(Node &node, Tensor x) {
  Ints axes = llvm::filter_to_vector(
      axisRange(0, x.rank()), [&](int64_t axis) { return x.dim(axis) == 1; });
  Tensor kept = dropAxes(x, axes);
  bool isSettled = node.state.choices.contains(node.op);
  auto isComputed = [](const Atom &symbol) {
    return symbol.name.starts_with('$');
  };
  Shape shape = kept.shape();
  for (auto [axis, extent] : llvm::enumerate(shape)) {
    if (provesDifferent(extent, 1))
      continue;
    if (!isSettled && !extent.anySymbol(isComputed) &&
        (node.restLowersWith(pick(kept, int64_t(axis), 0)) ||
         !node.restLowersWith(kept)))
      fail(Problem::DynamicRank, "no axes are given, and the extent " +
                                     extent.pretty() + " may or may not be 1");
    node.builder.requireLessEqual(1, max(extent - 1, 1 - extent),
                                  "an extent that Squeeze keeps");
    node.state.choices[node.op] = 0;
  }
  return axes;
}

static Tensor lowerSqueeze(Node &node) {
  Tensor x = node.input(0), axes = node.optional(1);
  if (!axes)
    return dropAxes(x, axesOfOne(node, x));
  if (std::optional<Ints> known = axes.ints())
    return dropAxes(x, *known);
  return squeezeMasked(x, axisMask(axes, x.rank()),
                       constantCount(axes, "the axes"));
}

static Tensor lowerUnsqueeze(Node &node) {
  Tensor x = node.input(0), axes = node.input(1);
  int64_t rank = x.rank() + constantCount(axes, "the axes");
  std::optional<Ints> known = axes.ints();
  if (!known)
    return unsqueezeMasked(x, axisMask(axes, rank));
  Ints added = checkedAxes(*known, rank);
  llvm::sort(added);
  Shape shape = x.shape();
  for (int64_t axis : added)
    shape.insert(shape.begin() + axis, 1);
  return reshape(x, shape);
}

void addShapes(OperatorTable &table) {
  table.add("Identity", [](Node &node) { return node.value(0); });
  table.add("Shape", lowerShape);
  table.add("Size", [](Node &node) {
    return toScalar(node.builder.extents({node.input(0).count()}));
  });
  table.add("Reshape", lowerReshape);
  table.add("Flatten", lowerFlatten);
  table.add("Squeeze", lowerSqueeze);
  table.add("Unsqueeze", lowerUnsqueeze);
}

} // namespace onnxc::lowering
