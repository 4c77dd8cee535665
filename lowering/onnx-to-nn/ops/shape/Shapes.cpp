//===- Shapes.cpp - Operators that read or change only a shape ------------===//

#include "lowering/onnx-to-nn/core/Forks.h"
#include "lowering/onnx-to-nn/core/Helpers.h"
#include "lowering/onnx-to-nn/core/Operators.h"
#include "lowering/onnx-to-nn/ops/shape/Axes.h"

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

/// Whether a computed entry of Reshape's shape may stand for a 0 or a -1, as
/// one does that a comparison picks. Any other is taken as a size, even if it
/// turns out as 0, which keeps shapes simple. So is `n - 1`, unless it
/// `isAlone` among constants.
static bool mayBeWildcard(const Extent &entry, const Extent &count,
                          bool isAlone) {
  if (entry.isConstant() || provesLess(0, entry) || exactDiv(count, entry))
    return false;
  auto isChoice = [](const Term &term) {
    return term.coefficient < 0 || llvm::any_of(
                                       term.factors,
                                       [](const Atom *factor) {
                                         return factor->kind == Atom::Mod ||
                                                factor->range.max <= 1;
                                       });
  };
  return llvm::any_of(entry.terms(), isChoice) ||
         (isAlone && entry.constantTerm() < 0);
}

/// Gives the rest of `count` elements to the one of `axes` that turns out as
/// -1, if any does.
static void resolveMinusOne(Builder &b, Shape &shape, IntsRef axes,
                            const Extent &count) {
  Shape others = shape;
  if (axes.size() == 1) {
    others[axes[0]] = 1;
    // Beside extents that are not 0, only one value can be right.
    if (provesLess(0, product(others))) {
      Extent rest = floorDiv(count, product(others));
      Extent given = std::exchange(shape[axes[0]], rest);
      b.requireEqual(given + indicator(given, -1) * (rest + 1), rest,
                     "a new extent and the elements that are left for it");
      return;
    }
  }
  for (int64_t axis : axes)
    others[axis] = max(shape[axis], -shape[axis]);
  for (int64_t axis : axes)
    shape[axis] = max(shape[axis], 0) +
                  indicator(shape[axis], -1) * floorDiv(count, product(others));
}

/// The entries of Reshape's shape as extents. Those that only the run can give
/// have had their 0 or -1 resolved.
static Shape entriesOf(Tensor x, Tensor wanted, bool allowZero) {
  int64_t rank = constantCount(wanted, "the shape");
  wanted = reshape(toI64(wanted), {rank});
  Shape entries;
  Tensor resolved;
  for (int64_t axis = 0; axis < rank; ++axis) {
    std::optional<Shape> known = pick(wanted, 0, axis).extents();
    if (!known && !resolved)
      resolved = resolveShape(x, wanted, allowZero);
    entries.append(
        known ? *known : bindSizes(pick(resolved, 0, axis), "the new extents"));
  }
  return entries;
}

static Tensor lowerReshape(Node &node) {
  Builder &b = node.builder;
  Tensor x = node.input(0);
  bool allowZero = node.getFlag("allowzero");
  Shape shape = entriesOf(x, node.input(1), allowZero);
  auto computed = llvm::count_if(shape, std::not_fn(&Extent::isConstant));
  Extent *open = llvm::find(shape, -1);
  bool hasOpen = open != shape.end();
  Ints wildcards;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    Extent &extent = shape[axis];
    if (&extent == open) {
      extent = 1;
    } else if (extent == 0 && !allowZero) {
      extent = x.dim(axis);
    } else if (extent.isConstant() && extent.value() < 0) {
      fail(Problem::BadValue,
           "the shape may have one -1, and no other negative entry");
    } else if (mayBeWildcard(extent, x.count(), computed == 1)) {
      if (!allowZero && axis < x.rank())
        extent += indicator(extent, 0) * indicator(0, extent) * x.dim(axis);
      b.requireLessEqual(hasOpen ? 0 : -1, extent, "a new extent");
      wildcards.push_back(axis);
    } else {
      b.requireLessEqual(0, extent, "0 and a new extent");
    }
  }
  if (!hasOpen)
    resolveMinusOne(b, shape, wildcards, x.count());
  else if (product(shape) == 0)
    fail(Problem::BadValue, "a -1 beside an extent of 0 has no one meaning");
  else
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

/// `x` without the axes that have this extent, which is 1.
static Tensor dropAxesOf(Tensor x, const Extent &extent) {
  return dropAxes(
      x, llvm::filter_to_vector(axisRange(0, x.rank()), [&](int64_t axis) {
        return x.dim(axis) == extent;
      }));
}

/// Drops every axis of extent 1. Each extent that may or may not be 1, and is
/// not among those to be `kept`, is a fork.
static Values squeezeAll(Node &node, Tensor x, Shape kept = {}) {
  Builder &b = node.builder;
  x = dropAxesOf(x, 1);
  Shape shape = x.shape();
  const Extent *open = llvm::find_if(shape, [&](const Extent &extent) {
    return !provesDifferent(extent, 1) && !llvm::is_contained(kept, extent);
  });
  if (open == shape.end())
    return x;
  kept.push_back(*open);
  auto lower = [&](Node &forked, unsigned side) {
    return squeezeAll(forked, side == 0 ? dropAxesOf(x, *open) : x, kept);
  };
  auto assume = [&](unsigned side) {
    if (side == 0)
      b.requireEqual(*open, 1, "an extent that Squeeze drops and 1");
    else
      b.requireLessEqual(1, max(*open - 1, 1 - *open),
                         "an extent that Squeeze keeps");
  };
  return lowerFork(node,
                   {.condition = equal(b.scalar(*open, b.getI64Type()), 1),
                    .lower = lower,
                    .assume = assume,
                    .likelier = !provesLessEqual(*open, 1),
                    .squeezed = *open});
}

/// As in ONNX Runtime, an empty list of axes is the same as none.
static Values lowerSqueeze(Node &node) {
  Tensor x = node.input(0), axes = node.optional(1);
  if (!axes || axes.count() == 0)
    return squeezeAll(node, x);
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
