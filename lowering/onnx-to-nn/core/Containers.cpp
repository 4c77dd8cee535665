//===- Containers.cpp - Sequences and optionals as plain tensors ----------===//

#include "lowering/onnx-to-nn/core/Containers.h"

#include "dialects/onnx/ONNX.h"
#include "lowering/onnx-to-nn/core/Helpers.h"
#include "lowering/onnx-to-nn/core/Strings.h"

namespace onnxc::lowering {

//===----------------------------------------------------------------------===//
// Pattern
//===----------------------------------------------------------------------===//

Pattern Pattern::of(ShapeRef shape) {
  Pattern pattern{Ranked, {}};
  // A symbol that the model binds may not outlive its branch or trip.
  for (const Extent &extent : shape)
    pattern.extents.push_back(dependsOnValues(extent) ? std::nullopt
                                                      : std::optional(extent));
  return pattern;
}

Pattern Pattern::of(mlir::ShapedType type) {
  if (!type.hasRank())
    return {Unranked, {}};
  Pattern pattern{Ranked, {}};
  for (int64_t extent : type.getShape())
    pattern.extents.push_back(extent < 0 ? std::nullopt
                                         : std::optional<Extent>(extent));
  return pattern;
}

Pattern Pattern::joined(const Pattern &other) const {
  if (kind == NoTensors || other.kind == NoTensors)
    return kind == NoTensors ? other : *this;
  if (kind != other.kind || extents.size() != other.extents.size())
    return {Unranked, {}};
  Pattern both = *this;
  for (auto [mine, theirs] : llvm::zip(both.extents, other.extents))
    if (mine != theirs)
      mine.reset();
  return both;
}

Shape Pattern::smallest() const {
  if (kind != Ranked)
    return {0};
  return llvm::map_to_vector<4>(
      extents, [](const auto &extent) { return extent.value_or(0); });
}

//===----------------------------------------------------------------------===//
// Sequence
//===----------------------------------------------------------------------===//

Sequence::Sequence(Builder &builder, Type element, Tensors items)
    : builder(builder), element(element), items(items) {
  for (Tensor item : items) {
    if (item.elementType() != element)
      fail(Problem::TypeMismatch, "a sequence's tensors must have one type");
    pattern = pattern.joined(Pattern::of(item.shape()));
  }
}

Sequence::Sequence(Packed packed, Pattern pattern)
    : builder(packed.data.builder()), element(packed.data.elementType()),
      pattern(std::move(pattern)), storage(packed) {}

Type Sequence::type() const {
  Type declared = declaredElement(element);
  if (pattern.kind != Pattern::Ranked)
    return onnxir::SequenceType::get(mlir::UnrankedTensorType::get(declared));
  Ints shape;
  for (const std::optional<Extent> &extent : pattern.extents)
    shape.push_back(extent && extent->isConstant()
                        ? extent->value()
                        : mlir::ShapedType::kDynamic);
  return onnxir::SequenceType::get(
      mlir::RankedTensorType::get(shape, declared));
}

Extent Sequence::length() const {
  return items ? Extent(std::ssize(*items)) : storage.table.dim(0);
}

Tensor sequenceTable(Tensor offsets, Tensor extents) {
  Extent rank = extents.dim(1);
  if (rank.value() > ONNXC_MAX_RANK)
    fail(Problem::TooLarge, "a sequence's tensors may have at most " +
                                Twine(ONNXC_MAX_RANK) + " axes");
  return concat({padAxis(unsqueeze(offsets, 1), 1, 0, 1, rank),
                 padAxis(extents, 1, 0, ONNXC_MAX_RANK - rank, 1)},
                1);
}

Sequence::Packed Sequence::packed() const {
  if (!items)
    return storage;
  Tensors data = {builder.ints({}, {0}, element)};
  Tensors rows = {builder.ints({}, {0, Columns}, builder.getI64Type())};
  Extent offset = 0;
  for (Tensor item : *items) {
    data.push_back(flatten(item));
    rows.push_back(sequenceTable(builder.extents(offset),
                                 unsqueeze(builder.extents(item.shape()), 0)));
    offset += item.count();
  }
  return {concat(data, 0), concat(rows, 0)};
}

Tensor Sequence::at(const Extent &position) const {
  if (items && position.isConstant())
    return (*items)[position.value()];
  if (pattern.kind == Pattern::NoTensors)
    fail(Problem::BadValue, "the sequence is empty");
  if (pattern.kind == Pattern::Unranked)
    fail(Problem::DynamicRank, "the sequence's tensors may differ in rank");
  auto [data, table] = packed();
  Tensor row = pick(table, 0, position);
  Shape shape;
  for (auto [axis, extent] : llvm::enumerate(pattern.extents))
    shape.push_back(extent ? *extent
                           : bindScalar(pick(row, 0, Extents + int64_t(axis))));
  return reshape(
      sliceAxis(data, 0, bindScalar(pick(row, 0, Offset)), product(shape)),
      shape);
}

/// `table` with `removed` rows at `position` replaced by `added`.
static Tensor spliceRows(Tensor table, const Extent &position, int64_t removed,
                         Tensor added) {
  Extent rest = position + removed;
  return concat({sliceAxis(table, 0, 0, position), added,
                 sliceAxis(table, 0, rest, table.dim(0) - rest)},
                0);
}

Sequence Sequence::inserted(const Extent &position, Tensor item) const {
  if (items && position.isConstant()) {
    Tensors longer = *items;
    longer.insert(longer.begin() + position.value(), item);
    return {builder, item.elementType(), longer};
  }
  if (pattern.kind == Pattern::NoTensors)
    return {builder, item.elementType(), {item}};
  auto [data, table] = packed();
  Tensor row = sequenceTable(builder.extents(data.dim(0)),
                             unsqueeze(builder.extents(item.shape()), 0));
  return {
      {concat({data, flatten(item)}, 0), spliceRows(table, position, 0, row)},
      pattern.joined(Pattern::of(item.shape()))};
}

Sequence Sequence::erased(const Extent &position) const {
  if (items && position.isConstant()) {
    Tensors shorter = *items;
    shorter.erase(shorter.begin() + position.value());
    return {builder, element, shorter};
  }
  auto [data, table] = packed();
  return {{data, spliceRows(table, position, 1, sliceAxis(table, 0, 0, 0))},
          pattern};
}

//===----------------------------------------------------------------------===//
// Optional
//===----------------------------------------------------------------------===//

Type Optional::type() const { return onnxir::OptionalType::get(value.type()); }

const Sequence *asSequence(const Lowered &value) {
  const Composite *composite = value.asComposite();
  return composite && llvm::isa<onnxir::SequenceType>(composite->type())
             ? static_cast<const Sequence *>(composite)
             : nullptr;
}

const Optional *asOptional(const Lowered &value) {
  const Composite *composite = value.asComposite();
  return composite && llvm::isa<onnxir::OptionalType>(composite->type())
             ? static_cast<const Optional *>(composite)
             : nullptr;
}

Lowered unwrap(const Lowered &value) {
  const Optional *optional = asOptional(value);
  if (!optional)
    return value;
  optional->present.builder().require(optional->present, ONNXC_BAD_ARGUMENT,
                                      "the optional is empty");
  return optional->value;
}

//===----------------------------------------------------------------------===//
// Form
//===----------------------------------------------------------------------===//

Form Form::of(const Lowered &value) {
  if (!value)
    fail(Problem::UndefinedValue, "a subgraph's input or output has no value");
  if (const Optional *optional = asOptional(value)) {
    Form form = of(optional->value);
    form.isOptional = true;
    if (optional->present.splat() == 0)
      form.pattern = {};
    return form;
  }
  if (const Sequence *sequence = asSequence(value))
    return {false, true, sequence->element, sequence->pattern};
  return {false, false, value.tensor().elementType(),
          Pattern::of(value.tensor().shape())};
}

Form Form::of(Type declared) {
  Form form;
  if (auto optional = llvm::dyn_cast<onnxir::OptionalType>(declared)) {
    form.isOptional = true;
    declared = optional.getElementType();
  }
  if (auto sequence = llvm::dyn_cast<onnxir::SequenceType>(declared)) {
    form.isSequence = true;
    declared = sequence.getElementType();
  }
  auto tensor = llvm::dyn_cast<mlir::ShapedType>(declared);
  if (!tensor)
    fail(Problem::UnsupportedType, "only tensors, sequences of tensors and "
                                   "optionals of either are supported");
  form.element = storedElement(tensor.getElementType());
  form.pattern = Pattern::of(tensor);
  return form;
}

Form Form::joined(const Form &other) const {
  // Exporters often leave an empty sequence at its default type.
  const Form &typed = pattern.kind == Pattern::NoTensors ? other : *this;
  if (isSequence != other.isSequence ||
      (typed.element != other.element &&
       other.pattern.kind != Pattern::NoTensors))
    fail(Problem::TypeMismatch,
         "a value's type depends on which branch or trip gives it");
  return {isOptional || other.isOptional, isSequence, typed.element,
          pattern.joined(other.pattern)};
}

Lowered Form::standIn(Builder &builder) const {
  if (isSequence)
    return Sequence(builder, element, {});
  return builder.full(pattern.smallest(), 0, element);
}

void Form::flatten(const Lowered &value, Builder &builder,
                   Tensors &parts) const {
  const Optional *optional = asOptional(value);
  if (isOptional)
    parts.push_back(optional ? optional->present
                             : builder.scalar(1, builder.getI1Type()));
  Lowered inner = of(value).pattern.kind == Pattern::NoTensors
                      ? standIn(builder)
                  : optional ? optional->value
                             : value;
  if (!isSequence)
    return parts.push_back(inner.tensor());
  auto [data, table] = asSequence(inner)->packed();
  parts.append({data, table});
}

Lowered Form::rebuild(TensorsRef &parts) const {
  Tensor present = isOptional ? parts.consume_front() : Tensor();
  Lowered value = parts.consume_front();
  if (isSequence)
    value = Sequence({value.tensor(), parts.consume_front()}, pattern);
  if (!isOptional)
    return value;
  if (!isSequence && pattern.kind == Pattern::NoTensors)
    present = present.builder().scalar(0, present.elementType());
  return Optional(present, value);
}

} // namespace onnxc::lowering
