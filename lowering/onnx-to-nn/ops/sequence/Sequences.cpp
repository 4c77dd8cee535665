//===- Sequences.cpp - Operators on sequences and optionals ---------------===//

#include "lowering/onnx-to-nn/core/Containers.h"
#include "lowering/onnx-to-nn/core/Operators.h"
#include "lowering/onnx-to-nn/core/Routines.h"
#include "lowering/onnx-to-nn/core/Strings.h"

namespace onnxc::lowering {

/// A longer sequence is packed even though its length is known.
constexpr int64_t kLongestList = 1024;

static Sequence sequenceInput(Node &node) {
  Lowered value = unwrap(node.value(0));
  if (!asSequence(value))
    fail(Problem::TypeMismatch, "input 0 must be a sequence");
  return *asSequence(value);
}

/// A position of at most `last`. Negative ones count back from `length`.
static Extent checkedPosition(Tensor given, const Extent &length,
                              const Extent &last) {
  given = toScalar(toI64(given));
  Tensor position = where(given < 0, given + length, given);
  given.builder().require((position >= 0) & (position <= last), ONNXC_BAD_INDEX,
                          "the position is out of range for the length " +
                              length.pretty());
  return bindScalar(position);
}

static Lowered lowerInsert(Node &node) {
  Sequence sequence = sequenceInput(node);
  Extent length = sequence.length();
  Extent position = node.optional(2)
                        ? checkedPosition(node.input(2), length, length)
                        : length;
  return sequence.inserted(position, node.input(1));
}

static Lowered lowerErase(Node &node) {
  Sequence sequence = sequenceInput(node);
  Extent length = sequence.length();
  Tensor given = node.optional(1) ? node.input(1) : intList(node.builder, -1);
  return sequence.erased(checkedPosition(given, length, length - 1));
}

/// Copies between [outer, total, inner] and the pieces that it is cut into
/// along the middle axis, each of which is dense and starts at its `offset`.
static Tensor movePieces(Tensor source, Tensor sizes, Tensor offsets,
                         ShapeRef whole, int64_t axis, bool joining) {
  Extent outer = product(whole.take_front(axis)),
         inner = product(whole.drop_front(axis + 1));
  Type result = tensorType(joining ? Shape(whole) : Shape{product(whole)},
                           source.elementType());
  Tensor starts = cumulativeSum(sizes, 0) - sizes;
  auto body = [&](RoutineScope &s) {
    Extent run = s.code.name(s.inputs[1].load(s.item)) * inner;
    Extent start = s.code.name(s.inputs[2].load(s.item)) * inner;
    Extent offset = s.code.name(s.inputs[3].load(s.item));
    s.code.loop(outer, [&](const Extent &row) {
      s.code.loop(run, [&](const Extent &i) {
        Extent joined = row * whole[axis] * inner + start + i,
               apart = offset + row * run + i;
        s.outputs[0].store(joining ? joined : apart,
                           s.inputs[0].load(joining ? apart : joined));
      });
    });
  };
  return routine(source.builder(), {source, sizes, starts, offsets}, {result},
                 sizes.dim(0), body)[0];
}

/// The extent of each piece that SplitToSequence cuts from `total`.
static Tensor pieceSizes(Builder &b, Tensor split, const Extent &total) {
  if (split.rank() == 0) {
    Extent size = bindScalar(split, 1);
    b.requireLessEqual(1, size, "1 and split");
    if (std::optional<Extent> count = exactDiv(total, size))
      return b.full({*count}, size, b.getI64Type());
    return minimum(total - b.arange(ceilDiv(total, size)) * size, size);
  }
  Tensor sizes = flatten(toI64(split));
  b.require((sizes >= 0) & (sizes <= total), ONNXC_BAD_EXTENT,
            "split is out of range");
  b.require(equal(sum(sizes, {0}), total), ONNXC_BAD_EXTENT,
            "split must add up to " + total.pretty());
  return sizes;
}

/// The extent that all of `sizes` are known to have.
static std::optional<Extent> commonSize(Tensor sizes) {
  if (auto spread = sizes.value().getDefiningOp<BroadcastOp>())
    sizes = sizes.builder().wrap(spread.getInput());
  std::optional<Shape> known = sizes.extents();
  if (!known || known->empty() || !llvm::all_equal(*known))
    return std::nullopt;
  return known->front();
}

/// The packed sequence of the slices along the first axis of `x`.
static Sequence unstack(Tensor x) {
  Builder &b = x.builder();
  Shape shape = x.shape();
  Extent count = shape.front();
  shape.erase(shape.begin());
  Tensor extents = broadcastTo(b.extents(shape), {count, std::ssize(shape)});
  return {
      {flatten(x), sequenceTable(b.arange(count) * product(shape), extents)},
      Pattern::of(shape)};
}

/// The packed sequence of the pieces of `x` that have these `sizes`.
static Sequence splitUnevenly(Tensor x, int64_t axis, Tensor sizes) {
  Builder &b = x.builder();
  Shape shape = x.shape();
  shape[axis] = 1;
  Tensor offsets = (cumulativeSum(sizes, 0) - sizes) * product(shape);
  Tensor extents = where(equal(b.arange(x.rank()), axis), unsqueeze(sizes, 1),
                         b.extents(shape));
  Pattern pattern = Pattern::of(shape);
  pattern.extents[axis].reset();
  return {{movePieces(x, sizes, offsets, x.shape(), axis, false),
           sequenceTable(offsets, extents)},
          pattern};
}

static Lowered lowerSplit(Node &node) {
  Builder &b = node.builder;
  Tensor x = node.input(0), split = node.optional(1);
  int64_t axis = x.axis(node.getInt("axis"));
  // The standard ignores keepdims beside a split. But ONNX Runtime heeds it for
  // a scalar 1, which is how PyTorch writes unbind.
  bool dropsAxis =
      !node.getFlag("keepdims") &&
      (!split || (split.rank() == 0 && split.splat().value_or(1) == 1));
  if (split && dropsAxis)
    b.require(equal(split, 1), ONNXC_BAD_EXTENT, "split must be 1");
  Tensor sizes =
      pieceSizes(b, split && !dropsAxis ? split : b.scalar(1, b.getI64Type()),
                 x.dim(axis));
  Extent count = sizes.dim(0);
  if (count.isConstant() && count.value() <= kLongestList) {
    Tensors pieces;
    Extent start = 0;
    for (const Extent &size : b.bind(sizes)) {
      Tensor piece = sliceAxis(x, axis, start, size);
      pieces.push_back(dropsAxis ? squeeze(piece, axis) : piece);
      start += size;
    }
    return Sequence(b, x.elementType(), pieces);
  }
  if (dropsAxis)
    return unstack(moveAxis(x, axis, 0));
  if (std::optional<Extent> size = commonSize(sizes))
    return unstack(moveAxis(splitAxis(x, axis, {count, *size}), axis, 0));
  return splitUnevenly(x, axis, sizes);
}

static Tensor concatPacked(const Sequence &sequence, int64_t axis,
                           bool stacks) {
  Builder &b = sequence.builder;
  b.requireLessEqual(1, sequence.length(), "1 and the sequence's length");
  auto [data, table] = sequence.packed();
  Shape shape = sequence.at(0).shape();
  int64_t rank = std::ssize(shape);
  axis = checkedAxis(axis, rank + stacks);
  Tensor agrees =
      equal(sliceAxis(table, 1, Sequence::Extents, rank), b.extents(shape));
  b.require(stacks ? agrees : agrees | equal(b.arange(rank), axis),
            ONNXC_BAD_EXTENT, "the sequence's tensors differ in shape");
  Tensor sizes = stacks ? b.full({sequence.length()}, 1, b.getI64Type())
                        : pick(table, 1, Sequence::Extents + axis);
  if (stacks)
    shape.insert(shape.begin() + axis, sequence.length());
  else if (const std::optional<Extent> &each = sequence.pattern.extents[axis])
    shape[axis] = *each * sequence.length();
  else
    shape[axis] = bindScalar(sum(sizes, {0}));
  return movePieces(data, sizes, pick(table, 1, Sequence::Offset), shape, axis,
                    true);
}

static Tensor lowerConcat(Node &node) {
  Sequence sequence = sequenceInput(node);
  int64_t axis = node.getInt("axis");
  bool stacks = node.getFlag("new_axis");
  if (!sequence.items)
    return concatPacked(sequence, axis, stacks);
  if (stacks)
    for (Tensor &item : *sequence.items)
      item = unsqueeze(item, axis);
  return concat(*sequence.items, axis);
}

static Lowered lowerOptional(Node &node) {
  Builder &b = node.builder;
  if (Lowered value = node.value(0))
    return asOptional(value) ? value
                             : Optional(b.scalar(1, b.getI1Type()), value);
  auto type = node.op->getAttrOfType<mlir::TypeAttr>("type");
  if (!type)
    fail(Problem::BadAttribute, "an input or the attribute 'type' is needed");
  return Optional(b.scalar(0, b.getI1Type()),
                  Form::of(type.getValue()).standIn(b));
}

void addSequences(OperatorTable &table) {
  table.add("SequenceEmpty", [](Node &node) -> Lowered {
    Type element = node.getElementType("dtype", node.builder.getF32Type());
    return Sequence(node.builder, storedElement(element), {});
  });
  table.add("SequenceConstruct", [](Node &node) -> Lowered {
    return Sequence(node.builder, node.input(0).elementType(), node.inputs());
  });
  table.add("SequenceLength", [](Node &node) {
    return node.builder.scalar(sequenceInput(node).length(),
                               node.builder.getI64Type());
  });
  table.add("SequenceAt", [](Node &node) {
    Sequence sequence = sequenceInput(node);
    Extent length = sequence.length();
    return sequence.at(checkedPosition(node.input(1), length, length - 1));
  });
  table.add("SequenceInsert", lowerInsert);
  table.add("SequenceErase", lowerErase);
  table.add("SplitToSequence", lowerSplit);
  table.add("ConcatFromSequence", lowerConcat);

  table.add("Optional", lowerOptional);
  table.add("OptionalGetElement",
            [](Node &node) { return unwrap(node.value(0)); });
  table.add("OptionalHasElement", [](Node &node) {
    Lowered value = node.value(0);
    const Optional *optional = asOptional(value);
    return optional ? optional->present
                    : node.builder.scalar(int(bool(value)),
                                          node.builder.getI1Type());
  });
}

} // namespace onnxc::lowering
