//===- Routines.cpp - Steps that irregular operators share ----------------===//

#include "lowering/onnx-to-nn/core/Routines.h"

#include "dialects/nn/Interface.h"
#include "lowering/onnx-to-nn/core/HashTable.h"
#include "lowering/onnx-to-nn/core/LongRows.h"

#include <map>

namespace onnxc::lowering {

Tensor requireFloats(Tensor x, const Twine &what) {
  if (!isFloat(x))
    fail(Problem::TypeMismatch, what + " must hold floats");
  return x;
}

Tensor orderKeys(Tensor x) {
  Builder &b = x.builder();
  x = widen(x);
  Type element = x.elementType();
  if (element.isUnsignedInteger(64))
    return bitcast(x, b.getI64Type()) ^ INT64_MIN;
  if (!isFloat(x))
    return byteWidth(element) == 8 || element.isUnsignedInteger(32) ? toI64(x)
                                                                    : toI32(x);
  int64_t width = byteWidth(element) * 8, largest = llvm::maxIntN(width);
  Tensor bits = bitcast(x, b.getIntegerType(width));
  return where(equal(x, x), where(bits < 0, -(bits & largest), bits), largest);
}

int64_t orderKey(double value, Type type) {
  if (std::isnan(value))
    return llvm::maxIntN(byteWidth(type) * 8);
  int64_t size = type.isF64() ? std::bit_cast<int64_t>(std::abs(value))
                              : std::bit_cast<int32_t>(std::abs(float(value)));
  return value < 0 ? -size : size;
}

RowThreads rowThreadsFor(const Node &node) {
  return node.state.module->hasAttr(kGpuAttr) ? RowThreads::Many
                                              : RowThreads::One;
}

/// A list that begins with the true positions, and how many those are.
static Tensors compactInOrder(Tensor mask) {
  Builder &b = mask.builder();
  Extent count = mask.count();
  Type i64 = b.getI64Type();
  return routine(b, {mask}, {tensorType({count}, i64), tensorType({}, i64)}, 1,
                 [&](RoutineScope &s) {
                   Variable total(s.code.get(0, i64));
                   s.code.loop(count, [&](const Extent &i) {
                     s.outputs[0].store(total.get(), i);
                     increment(total, s.inputs[0].load(i));
                   });
                   s.outputs[1].store(0, total.get());
                 });
}

Tensor truePositions(Tensor mask, RowThreads threads) {
  Builder &b = mask.builder();
  Extent count = mask.count();
  if (std::optional<double> all = mask.splat(); all || count == 0)
    return b.arange(all.value_or(0) != 0 ? count : 0);
  if (std::optional<Ints> known = mask.ints()) {
    Ints found;
    for (auto [position, flag] : llvm::enumerate(*known))
      if (flag)
        found.push_back(int64_t(position));
    return intList(b, found);
  }
  Tensors found = threads == RowThreads::Many ? compactInParallel(mask)
                                              : compactInOrder(mask);
  int64_t most = std::min(count.range().max, kUnbounded);
  return sliceAxis(found[0], 0, 0, bindScalar(found[1], 0, most));
}

Tensor accumulate(Tensor x, int64_t axis, function_ref<Val(Val, Val)> combine,
                  RowThreads threads) {
  axis = x.axis(axis);
  if (threads == RowThreads::Many)
    return scanInParallel(x, axis, combine);
  Shape shape = x.shape();
  Extent length = shape[axis],
         inner = product(ShapeRef(shape).drop_front(axis + 1));
  Extent outer = product(ShapeRef(shape).take_front(axis)) * min(length, 1);
  return routine(x.builder(), {x}, {typeOf(x)}, outer, [&](RoutineScope &s) {
    Buffer input = s.inputs[0].advance(s.item * length * inner);
    Buffer output = s.outputs[0].advance(s.item * length * inner);
    s.code.loop(inner,
                [&](const Extent &j) { output.store(j, input.load(j)); });
    s.code.loop(max(length - 1, 0), [&](const Extent &i) {
      s.code.loop(inner, [&](const Extent &j) {
        Extent at = (i + 1) * inner + j;
        Val before = output.load(at - inner);
        output.store(at, combine(before, input.load(at)));
      });
    });
  })[0];
}

Tensor cumulativeSum(Tensor x, int64_t axis, RowThreads threads) {
  // Sums of extents are often extents again.
  if (std::optional<Shape> known = x.rank() == 1 ? x.extents() : std::nullopt) {
    for (size_t i = 1; i < known->size(); ++i)
      (*known)[i] += (*known)[i - 1];
    return cast(x.builder().extents(*known), x.elementType());
  }
  return accumulate(x, axis, [](Val a, Val b) { return a + b; }, threads);
}

Tensor findIntegers(Tensor x, IntsRef keys) {
  Builder &b = x.builder();
  std::map<int64_t, int64_t> last;
  for (auto [position, key] : llvm::enumerate(keys))
    last[key] = int64_t(position);
  SmallVector<HashTable::Entry> entries;
  for (auto [key, position] : last)
    entries.push_back({key, position});
  HashTable table(b, entries);
  x = toI64(x);
  return routine(b, {table.starts, table.entries, x}, {typeOf(x)}, x.count(),
                 [&](RoutineScope &s) {
                   Val key = s.inputs[2].load(s.item);
                   s.outputs[0].store(
                       s.item, table.find(s.inputs[0], s.inputs[1], key));
                 })[0];
}

/// Whether `build` succeeds. Nothing that it builds stays.
static bool canBuild(Builder &builder, function_ref<void()> build) {
  mlir::Block trial;
  mlir::OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToEnd(&trial);
  try {
    build();
    return true;
  } catch (const BuildError &) {
    return false;
  }
}

Tensor withAxis(Tensor axis, int64_t count, int64_t rank,
                function_ref<Tensor(int64_t)> build) {
  Builder &b = axis.builder();
  axis = toScalar(toI64(axis));
  axis = where(axis < 0, axis + rank, axis);
  if (count < 1)
    fail(Problem::ShapeMismatch, "the input has too few axes");
  b.require((axis >= 0) & (axis < count), ONNXC_BAD_ARGUMENT,
            "the axis is out of range for rank " + Twine(rank));
  if (std::optional<Ints> known = axis.ints())
    return build(known->front());

  Ints possible = llvm::filter_to_vector(axisRange(0, count), [&](int64_t at) {
    return canBuild(b, [&] { build(at); });
  });
  if (possible.empty())
    return build(0);
  std::function<Tensor(IntsRef)> choose = [&](IntsRef axes) {
    Tensor isFirst = equal(axis, axes.front());
    if (axes.size() > 1)
      return b.ifElse(
          isFirst, [&] { return Tensors{build(axes.front())}; },
          [&] { return Tensors{choose(axes.drop_front())}; })[0];
    b.require(isFirst, ONNXC_BAD_ARGUMENT, "the axis does not fit the input");
    return build(axes.front());
  };
  return choose(possible);
}

Val andThen(Val first, function_ref<Val()> second) {
  return first.code().choose(
      first, [&] { return kernel::Vals{second()}; },
      [&] { return kernel::Vals{first}; })[0];
}

Val applyFn(Fn fn, kernel::ValsRef operands) {
  Type type = operands.front().type();
  return kernel::apply(fn, operands, type, type);
}

Val lowerBound(Val count, function_ref<Val(Val)> before) {
  Code &code = count.code();
  Variable low(code.get(0, count.type())), high(count);
  code.loopWhile([&] { return low.get() < high.get(); },
                 [&] {
                   Val middle = (low.get() + high.get()) >> 1;
                   Val goesUp = before(middle);
                   low.set(select(goesUp, middle + 1, low.get()));
                   high.set(select(goesUp, high.get(), middle));
                 });
  return low.get();
}

Heap::Heap(Buffer slots, Val size, Order before)
    : slots(slots), size(size.to(slots.element)), before(std::move(before)) {
  Val parents = this->size.get() >> 1;
  size.code().loopFrom(0, parents, kUnbounded, [&](const Extent &i) {
    Val slot = parents - 1 - i;
    sink(slot, slots.load(slot));
  });
}

void Heap::sink(Val slot, Val item) const {
  Code &code = slot.code();
  Val count = size.get();
  Variable hole(slot), child(slot * 2 + 1);
  auto childComesLater = [&] {
    Val left = child.get(), right = minimum(left + 1, count - 1);
    child.set(select(before(slots.load(left), slots.load(right)), right, left));
    return before(item, slots.load(child.get()));
  };
  code.loopWhile([&] { return andThen(child.get() < count, childComesLater); },
                 [&] {
                   slots.store(hole.get(), slots.load(child.get()));
                   hole.set(child.get());
                   child.set(child.get() * 2 + 1);
                 });
  slots.store(hole.get(), item);
}

void Heap::replaceTop(Val item) const {
  sink(item.code().get(0, slots.element), item);
}

void Heap::pop() const {
  increment(size, -1);
  Val last = slots.load(size.get());
  slots.store(size.get(), top());
  replaceTop(last);
}

void Heap::sort() const {
  slots.base.code().loopWhile([&] { return size.get() > 1; }, [&] { pop(); });
}

} // namespace onnxc::lowering
