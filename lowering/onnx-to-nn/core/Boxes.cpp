//===- Boxes.cpp - Values that cross the C interface by pointer -----------===//

#include "lowering/onnx-to-nn/core/Boxes.h"

#include "dialects/nn/Interface.h"
#include "dialects/onnx/ElementTypes.h"
#include "lowering/onnx-to-nn/core/Strings.h"

namespace onnxc::lowering {

static_assert(sizeof(onnxc_tensor) == kBoxWords * sizeof(int64_t));

static Buffer viewAs(Buffer memory, Type element) {
  return {memory.base, element};
}
static Buffer asPointers(Buffer memory) {
  return viewAs(memory, memory.base.type());
}
static Buffer asSizes(Buffer memory) {
  return viewAs(memory, memory.base.code().getIndexType());
}

Box::Box(Buffer memory, const Arg &index) {
  Code &code = memory.base.code();
  words = viewAs(memory, code.getI64Type())
              .advance(code.get(index, code.getIndexType()) * kBoxWords);
}

Buffer Box::halves() const {
  return viewAs(words.advance(ONNXC_MAX_RANK), words.base.code().getI32Type());
}

Buffer Box::pointer() const {
  return asPointers(words.advance(ONNXC_MAX_RANK + 1));
}

void Box::describe(const Arg &type, const Arg &rank, Buffer data) const {
  halves().store(0, type);
  halves().store(1, rank);
  pointer().store(0, data.base);
}

static int32_t typeNumber(Type element) {
  if (element.isIntOrFloat() && element.getIntOrFloatBitWidth() % 8 &&
      !element.isInteger(1))
    fail(Problem::UnsupportedType,
         "a sequence or optional of a type narrower than a byte "
         "cannot be an input or output");
  return onnxir::elementTypeNumber(declaredElement(element));
}

static void copyElements(Buffer from, Buffer to, const Arg &count) {
  from.base.code().loopFrom(
      0, count, INT64_MAX, [&](const Extent &i) { to.store(i, from.load(i)); });
}

//===----------------------------------------------------------------------===//
// Inputs
//===----------------------------------------------------------------------===//

Text textOfRecord(Buffer records, const Extent &index) {
  Code &code = records.base.code();
  Val length = asSizes(records).load(2 * index + 1).to(code.getI64Type(), true);
  // A length that no pool can hold must fail the run, not wrap around.
  length = select(length < 0, kUnbounded + 1, minimum(length, kUnbounded + 1));
  return {{asPointers(records).load(2 * index), code.getI8Type()}, length};
}

Tensor readStringRecords(StringPool &pool, Tensor records, ShapeRef shape) {
  return makeStrings(pool, shape, records,
                     [](RoutineScope &s, const Writer &writer) {
                       writer.put(textOfRecord(s.inputs[0], s.item));
                     });
}

/// Fills a row of a sequence's table, with the tensor's count for its offset.
/// Returns whether the tensor fits `form`.
static Val readShape(Code &code, const Box &box, const Form &form, Buffer row) {
  Val rank = box.rank().to(code.getI64Type());
  Val fits = equal(box.type(), typeNumber(form.element)) & (rank >= 0) &
             (rank <= ONNXC_MAX_RANK);
  if (form.pattern.kind == Pattern::Ranked)
    fits = fits & equal(rank, form.pattern.extents.size());
  Val count = code.get(1, rank.type());
  for (int64_t axis = 0; axis < ONNXC_MAX_RANK; ++axis) {
    Val extent = select(axis < rank, box.shape().load(axis), 1);
    fits = fits & (extent >= 0) & (extent <= kUnbounded);
    if (axis < std::ssize(form.pattern.extents))
      if (const std::optional<Extent> &known = form.pattern.extents[axis])
        fits = fits & equal(extent, *known);
    count = minimum(count * extent, kUnbounded + 1);
    row.store(Sequence::Extents + axis, extent);
  }
  row.store(int64_t(Sequence::Offset), count);
  row.store(int64_t(Sequence::Rank), rank);
  return fits;
}

/// Copies `length` tensors: those of the sequence in `box`, or `box` itself.
static Sequence readTensors(StringPool &pool, Tensor box, const Extent &length,
                            const Form &form) {
  Builder &b = box.builder();
  Type i64 = b.getI64Type();
  auto itemOf = [&](RoutineScope &s) {
    return form.isSequence ? Box(Box(s.inputs[0]).data(i64), s.item)
                           : Box(s.inputs[0]);
  };
  Tensors shapes = routine(
      b, {box},
      {tensorType({length, int64_t(Sequence::Columns)}, i64),
       tensorType({length}, b.getI1Type())},
      length, [&](RoutineScope &s) {
        Buffer row = s.outputs[0].advance(s.item * Sequence::Columns);
        s.outputs[1].store(s.item, readShape(s.code, itemOf(s), form, row));
      });
  b.require(shapes[1], ONNXC_BAD_ARGUMENT,
            "a tensor has another type or shape");
  Tensor counts = pick(shapes[0], 1, Sequence::Offset),
         offsets = cumulativeSum(counts, 0) - counts;
  Extent total = bindScalar(sum(counts, {0}));

  bool holdsStrings = form.element.isSignedInteger();
  Type stored = holdsStrings ? tensorType({total, kStringWords}, i64)
                             : tensorType({total}, form.element);
  Tensor data = routine(
      b, {box, counts, offsets}, {stored}, length, [&](RoutineScope &s) {
        Buffer target = holdsStrings ? asSizes(s.outputs[0]) : s.outputs[0];
        int64_t width = holdsStrings ? 2 : 1;
        copyElements(itemOf(s).data(target.element),
                     target.advance(s.inputs[2].load(s.item) * width),
                     s.inputs[1].load(s.item) * width);
      })[0];
  return {{holdsStrings ? readStringRecords(pool, data, total) : data,
           concat({unsqueeze(offsets, 1),
                   sliceAxis(shapes[0], 1, 1, Sequence::Columns - 1)},
                  1)},
          form.pattern};
}

Lowered readBox(StringPool &pool, Tensor box, const Form &form) {
  Builder &b = box.builder();
  Tensors head = routine(
      b, {box}, {tensorType({}, b.getI1Type()), tensorType({}, b.getI64Type())},
      1, [&](RoutineScope &s) {
        Box top(s.inputs[0]);
        Val present = ~equal(top.type(), int64_t(ONNXC_TYPE_NONE));
        Val length = s.code.get(1, b.getI64Type());
        if (form.isSequence)
          length = select(equal(top.type(), int64_t(ONNXC_TYPE_SEQUENCE)),
                          top.shape().load(0), -1);
        s.outputs[0].store(0, present);
        s.outputs[1].store(0,
                           select(present, length, form.isOptional ? 0 : -1));
      });
  Extent length = b.bind(head[1], 0, kUnbounded, ONNXC_BAD_ARGUMENT).front();
  Sequence tensors = readTensors(pool, box, length, form);
  if (!form.isOptional)
    return tensors;
  if (form.isSequence)
    return Optional(head[0], tensors);
  Tensors value = b.ifElse(
      head[0], [&] { return Tensors{tensors.at(0)}; },
      [&] { return Tensors{form.standIn(b).tensor()}; });
  return Optional(head[0], value[0]);
}

//===----------------------------------------------------------------------===//
// Outputs
//===----------------------------------------------------------------------===//

/// Writes an onnxc_string for each handle, and the bytes behind them all.
static void writeStringRecords(Buffer handles, const Extent &count,
                               Buffer memory, Tensor pool, Buffer records) {
  Code &code = records.base.code();
  Buffer bytes =
      viewAs(viewAs(records, code.getI64Type()).advance(count * kStringWords),
             memory.element);
  Writer writer(code, bytes);
  code.loop(count, [&](const Extent &i) {
    Text text = textOf(memory, pool, handles.load(i));
    asPointers(records).store(2 * i, bytes.advance(writer.length.get()).base);
    asSizes(records).store(2 * i + 1, text.length);
    writer.put(text);
  });
}

Tensor writeBox(Builder &b, const StringPool &pool, const Lowered &value,
                int64_t result) {
  const Optional *optional = asOptional(value);
  const Lowered &inner = optional ? optional->value : value;
  const Sequence *sequence = asSequence(inner);
  Sequence::Packed packed =
      sequence ? sequence->packed()
               : Sequence(b, inner.tensor().elementType(), {inner.tensor()})
                     .packed();
  Tensor data = packed.data, bytes = pool.bytes(b);
  Tensors inputs = {data, packed.table,
                    optional ? optional->present : b.scalar(1, b.getI1Type())};
  Extent length = packed.table.dim(0), count = data.dim(0);
  Extent headWords = sequence ? length * kBoxWords : 0,
         payload = byteSize(typeOf(data));
  if (isString(data)) {
    payload = count * kStringWords * 8 + bindScalar(sum(lengthsOf(data), {0}));
    inputs.push_back(bytes);
  }
  Type box = tensorType({kBoxWords}, b.getI64Type());
  Type block = tensorType({headWords + ceilDiv(payload, 8)}, b.getI64Type());
  Tensors outputs = routine(b, inputs, {box, block}, 1, [&](RoutineScope &s) {
    Buffer elements =
        viewAs(s.outputs[1].advance(headWords), data.elementType());
    if (isString(data))
      writeStringRecords(s.inputs[0], count, s.inputs[3], bytes, elements);
    else
      copyElements(s.inputs[0], elements, count);
    s.code.loop(length, [&](const Extent &i) {
      Box item(s.outputs[sequence ? 1 : 0], i);
      Buffer row = s.inputs[1].advance(i * Sequence::Columns);
      Val offset = row.load(int64_t(Sequence::Offset));
      copyElements(row.advance(int64_t(Sequence::Extents)), item.shape(),
                   ONNXC_MAX_RANK);
      item.describe(typeNumber(data.elementType()),
                    row.load(int64_t(Sequence::Rank)),
                    isString(data) ? asPointers(elements).advance(offset * 2)
                                   : elements.advance(offset));
    });
    Box top(s.outputs[0]);
    if (sequence) {
      top.shape().store(0, length);
      top.describe(int64_t(ONNXC_TYPE_SEQUENCE), 1, s.outputs[1]);
    }
    s.code.when(~s.inputs[2].load(0), [&] {
      top.describe(int64_t(ONNXC_TYPE_NONE), 0, s.outputs[1]);
    });
  });
  outputs[0].value().getDefiningOp()->setAttr(kBoxesAttr,
                                              b.getI64IntegerAttr(result));
  return outputs[0];
}

} // namespace onnxc::lowering
