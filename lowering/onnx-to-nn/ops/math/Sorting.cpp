//===- Sorting.cpp - Operators that order or pick out elements ------------===//

#include "lowering/onnx-to-nn/core/LongRows.h"
#include "lowering/onnx-to-nn/core/Operators.h"
#include "lowering/onnx-to-nn/core/Strings.h"

namespace onnxc::lowering {

Tensor leastPositions(Tensor keys, const Extent &count, RowThreads threads) {
  Builder &b = keys.builder();
  Shape shape = keys.shape();
  Extent length = shape.pop_back_val(), rows = product(shape);
  shape.push_back(count);
  auto precedes = [&](RoutineScope &s, const Extent &number, Val i, Val j) {
    Buffer row = s.inputs[0].advance(number * length);
    Val first = row.load(i), second = row.load(j);
    return (first < second) | (equal(first, second) & (i < j));
  };
  if (threads == RowThreads::Many && !provesLessEqual(kRowsToFillGpu, rows))
    return reshape(sortInParallel(keys, rows, length, count, precedes), shape);

  auto body = [&](RoutineScope &s) {
    Buffer row = s.inputs[0].advance(s.item * length);
    Buffer best = s.outputs[0].advance(s.item * count);
    s.code.loop(count, [&](const Extent &i) { best.store(i, i); });
    Heap heap(best, s.code.eval(count),
              [&](Val i, Val j) { return precedes(s, s.item, i, j); });
    s.code.loopFrom(count, length, length, [&](const Extent &i) {
      s.code.when(row.load(i) < row.load(heap.top()),
                  [&] { heap.replaceTop(s.code.get(i, b.getI64Type())); });
    });
    heap.sort();
  };
  return routine(b, {keys}, {tensorType(shape, b.getI64Type())},
                 rows * min(count, 1), body)[0];
}

static Values lowerTopK(Node &node) {
  Tensor x = node.input(0);
  int64_t axis = x.axis(node.getInt("axis"));
  Extent count = bindScalar(node.input(1));
  node.builder.requireLessEqual(0, count, "K");
  node.builder.requireLessEqual(count, x.dim(axis), "K");
  Tensor keys = orderKeys(moveAxis(x, axis, -1));
  keys = node.getFlag("largest") ? ~keys : keys;
  Tensor indices =
      moveAxis(leastPositions(keys, count, rowThreadsFor(node)), -1, axis);
  Ints axes = axisRange(0, x.rank());
  axes[axis] = -1;
  return {gather(x, indices, axes, indices.shape()), indices};
}

/// Negative, zero or positive, as one item comes before, with or after another.
using Comparison = function_ref<Val(RoutineScope &, Val, Val)>;

static Val precedesStably(RoutineScope &s, Comparison compare, Val i, Val j) {
  Val sign = compare(s, i, j);
  return (sign < 0) | (equal(sign, 0) & (i < j));
}

/// The positions of `count` items in order, and for each item the position of
/// the first that equals it.
static Tensors groupEqual(TensorsRef inputs, const Extent &count,
                          Comparison compare) {
  Builder &b = inputs.front().builder();
  Type list = tensorType({count}, b.getI64Type());
  return routine(b, inputs, {list, list}, 1, [&](RoutineScope &s) {
    Buffer order = s.outputs[0], leaders = s.outputs[1];
    s.code.loop(count, [&](const Extent &i) { order.store(i, i); });
    Heap(order, s.code.eval(count), [&](Val i, Val j) {
      return precedesStably(s, compare, i, j);
    }).sort();
    Variable leader(s.code.get(-1, b.getI64Type()));
    s.code.loop(count, [&](const Extent &i) {
      Val item = order.load(i);
      Val repeats = andThen(leader.get() >= 0, [&] {
        return equal(compare(s, leader.get(), item), 0);
      });
      leader.set(select(repeats, leader.get(), item));
      leaders.store(item, leader.get());
    });
  });
}

/// The same with a thread for each item, which searches for its first equal.
static Tensors groupEqualInParallel(TensorsRef inputs, const Extent &count,
                                    Comparison compare) {
  auto precedes = [&](RoutineScope &s, const Extent &, Val i, Val j) {
    return precedesStably(s, compare, i, j);
  };
  Tensor order = flatten(sortInParallel(inputs, 1, count, count, precedes));
  auto findLeader = [&](RoutineScope &s) {
    Buffer sorted = s.inputs.back();
    Val item = s.code.get(s.item, sorted.element);
    Val first = lowerBound(s.code.eval(count), [&](Val i) {
      return compare(s, sorted.load(i), item) < 0;
    });
    s.outputs[0].store(s.item, sorted.load(first));
  };
  Tensors all(inputs);
  all.push_back(order);
  return {order,
          routine(order.builder(), all, {typeOf(order)}, count, findLeader)[0]};
}

/// `groupEqual` for the slices along the first axis.
static Tensors groupRows(Node &node, Tensor x) {
  Extent width = product(ShapeRef(x.shape()).drop_front());
  Tensor bytes =
      isString(x) ? node.state.strings.bytes(node.builder) : Tensor();
  auto compareElements = [&](RoutineScope &s, Val i, Val j) {
    Val a = s.inputs[0].load(i), b = s.inputs[0].load(j);
    if (!bytes)
      return (a > b).to(s.code.getI32Type()) - (a < b);
    return compare(textOf(s.inputs[1], bytes, a),
                   textOf(s.inputs[1], bytes, b));
  };
  auto group = rowThreadsFor(node) == RowThreads::Many ? groupEqualInParallel
                                                       : groupEqual;
  return group(bytes ? Tensors{x, bytes} : Tensors{orderKeys(x)}, x.dim(0),
               [&](RoutineScope &s, Val i, Val j) {
                 if (width == 1)
                   return compareElements(s, i, j);
                 Variable sign(s.code.get(0, s.code.getI32Type())),
                     at(s.code.eval(0));
                 s.code.loopWhile(
                     [&] { return equal(sign.get(), 0) & (at.get() < width); },
                     [&] {
                       sign.set(compareElements(s, i * width + at.get(),
                                                j * width + at.get()));
                       increment(at);
                     });
                 return sign.get();
               });
}

static Values lowerUnique(Node &node) {
  Builder &b = node.builder;
  Tensor x = node.has("axis") ? node.input(0) : flatten(node.input(0));
  int64_t axis = x.axis(node.getInt("axis", 0));
  Extent count = x.dim(axis);
  Tensors groups = groupRows(node, moveAxis(x, axis, 0));
  Tensor order = groups[0], leaders = groups[1];
  Tensor leads = equal(leaders, b.arange(count));
  RowThreads threads = rowThreadsFor(node);
  Tensor firsts =
      node.getFlag("sorted")
          ? take(order, truePositions(take(leads, order, 0), threads), 0)
          : truePositions(leads, threads);
  auto filled = [&](const Extent &length, int value) {
    return b.full({length}, value, b.getI64Type());
  };
  Extent distinct = firsts.dim(0);
  Tensor numbers = scatter(filled(count, 0), b.arange(distinct), firsts, {-1});
  Tensor inverse = take(numbers, leaders, 0);
  return {
      take(x, firsts, axis), firsts, inverse,
      scatter(filled(distinct, 0), filled(count, 1), inverse, {-1}, Fn::Add)};
}

static Tensor lowerNonZero(Node &node) {
  Tensor x = node.input(0);
  if (isString(x))
    x = lengthsOf(x);
  Tensor rest =
      truePositions(cast(x, node.builder.getI1Type()), rowThreadsFor(node));
  Tensors rows(x.rank());
  if (rows.empty())
    return node.builder.full({0, rest.dim(0)}, 0, rest.elementType());
  for (int64_t axis = x.rank() - 1; axis > 0; --axis) {
    rows[axis] = unsqueeze(rest % x.dim(axis), 0);
    rest = rest / x.dim(axis);
  }
  rows[0] = unsqueeze(rest, 0);
  return concat(rows, 0);
}

static Tensor lowerCompress(Node &node) {
  Tensor x = node.has("axis") ? node.input(0) : flatten(node.input(0));
  int64_t axis = x.axis(node.getInt("axis", 0));
  Tensor condition = cast(node.input(1, 1), node.builder.getI1Type());
  Extent length = min(condition.dim(0), x.dim(axis));
  condition = sliceAxis(condition, 0, 0, length);
  return take(x, truePositions(condition, rowThreadsFor(node)), axis);
}

void addSorting(OperatorTable &table) {
  table.add("TopK", lowerTopK);
  table.add("Unique", lowerUnique);
  table.add("NonZero", lowerNonZero);
  table.add("Compress", lowerCompress);
}

} // namespace onnxc::lowering
