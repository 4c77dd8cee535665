//===- Builder.cpp - Tensors, constants, checks and folding ---------------===//

#include "dialects/nn/BuilderSupport.h"
#include "dialects/nn/Evaluate.h"
#include "dialects/nn/Indexing.h"
#include "dialects/nn/Rewriting.h"

using namespace mlir;

namespace onnxc::nn {

/// Larger results stay lazy expressions until the weights are packed.
constexpr int64_t kLargestEagerFold = 1024;
/// Far beyond any machine's memory, yet far from overflowing a byte count.
constexpr int64_t kMostElements = int64_t(1) << 48;

void fail(Problem problem, const Twine &message) {
  throw BuildError{problem, message.str()};
}

SmallVector<Value> valuesOf(TensorsRef tensors) {
  return llvm::map_to_vector(tensors, [](Tensor x) { return x.value(); });
}

std::string toString(Type type) {
  std::string text;
  llvm::raw_string_ostream(text) << type;
  return text;
}

void requireSameType(TensorsRef tensors) {
  for (Tensor tensor : tensors)
    if (tensor.elementType() != tensors.front().elementType())
      fail(Problem::TypeMismatch, "the operands have the types " +
                                      toString(tensors.front().elementType()) +
                                      " and " + toString(tensor.elementType()) +
                                      ", which must be the same");
}

RankedTensorType checkedType(Builder &builder, ShapeRef shape, Type element) {
  Extent known = 1;
  for (const Extent &extent : shape) {
    if (extent.range().max < 0)
      fail(Problem::ShapeMismatch,
           "the shape " + pretty(shape) + " has a negative extent");
    known *= std::max<int64_t>(extent.constant().value_or(1), 1);
  }
  if (known.value() > kMostElements)
    fail(Problem::TooLarge, "the shape " + pretty(shape) + " is too large");
  return tensorType(shape, element);
}

/// Whether a blob is among the few constants that `value` is computed from.
static bool comesFromBlob(Value value) {
  Operation *op = value.getDefiningOp();
  if (auto constant = dyn_cast<ConstantOp>(op))
    return isa<DenseResourceElementsAttr>(constant.getValue());
  return llvm::any_of(op->getOperands(), comesFromBlob);
}

/// What is computed from weights stays a blob, so that it is not merged with
/// what happens to equal it. Indices and conditions are no weights.
static ElementsAttr attrFor(Value value, const Array &elements) {
  bool isWeight = !elements.element.isInteger(64) &&
                  !elements.element.isInteger(1) && comesFromBlob(value);
  return isWeight ? elements.toBlob() : elements.toAttr();
}

Tensor folded(Builder &builder, Operation *op) {
  Value result = op->getResult(0);
  auto type = cast<ShapedType>(result.getType());
  auto replace = [&](Value known) {
    op->erase();
    return builder.wrap(known);
  };
  if (!type.hasStaticShape() || type.getNumElements() > kLargestEagerFold ||
      !type.getElementType().isIntOrFloat())
    return builder.wrap(result);
  if (type.getNumElements() == 0)
    return replace(
        builder.ints({}, type.getShape(), type.getElementType()).value());
  // Products look for the codes of their operands, however few those are.
  if (isa<BroadcastOp, IotaOp>(op) ||
      isMap(sourceOfViews(result), Fn::Dequantize))
    return builder.wrap(result);
  if (std::optional<Array> array = knownValue(result))
    return replace(builder.constant(attrFor(result, *array)).value());
  std::optional<Shape> extents = evaluateSymbolically(op);
  if (!extents || isa<ExtentsOp>(op))
    return builder.wrap(result);
  if (std::optional<Ints> values = toConstants(*extents))
    return replace(
        builder.ints(*values, type.getShape(), type.getElementType()).value());
  return replace(ExtentsOp::create(builder, type, *extents));
}

//===----------------------------------------------------------------------===//
// Tensor
//===----------------------------------------------------------------------===//

int64_t Tensor::rank() const {
  return llvm::cast<ShapedType>(ssa.getType()).getRank();
}

int64_t Tensor::axis(int64_t axis) const {
  if (axis < -rank() || axis >= rank())
    fail(Problem::BadAttribute, "there is no axis " + Twine(axis) +
                                    " in the shape " + pretty(shape()));
  return axis < 0 ? axis + rank() : axis;
}

Extent Tensor::dim(int64_t axis) const { return shape()[this->axis(axis)]; }

std::optional<Ints> Tensor::ints() const {
  std::optional<Array> array = knownValue(ssa);
  return array ? std::optional(array->ints()) : std::nullopt;
}

std::optional<SmallVector<double>> Tensor::floats() const {
  std::optional<Array> array = knownValue(ssa);
  return array ? std::optional(array->floats()) : std::nullopt;
}

std::optional<Shape> Tensor::extents() const { return knownExtents(ssa); }

std::optional<double> Tensor::splat() const {
  auto constant = unbroadcast(*this).value().getDefiningOp<ConstantOp>();
  if (!constant || constant.getValue().empty() ||
      !constant.getValue().isSplat())
    return std::nullopt;
  std::optional<Array> array = Array::of(constant.getValue());
  if (!array)
    return std::nullopt;
  return ElementCodec(elementType()).readFloat(array->data);
}

//===----------------------------------------------------------------------===//
// Sources
//===----------------------------------------------------------------------===//

Tensor Builder::constant(ElementsAttr value) {
  return wrap(ConstantOp::create(*this, value.getType(), value));
}

template <typename T, typename Write>
static ElementsAttr encode(ArrayRef<T> values, IntsRef shape, Type type,
                           Write write) {
  if (!type.isIntOrFloat())
    fail(Problem::TypeMismatch, "expected numbers, but got " + toString(type));
  if (product(toShape(shape)) != int64_t(values.size()))
    fail(Problem::ShapeMismatch, Twine(values.size()) +
                                     " values do not fill the shape " +
                                     pretty(toShape(shape)));
  Array array = Array::allocate(shape, type);
  ElementCodec codec(type);
  for (auto [i, value] : llvm::enumerate(values))
    (codec.*write)(array.data + i * byteWidth(type), value);
  return array.toAttr();
}

Tensor Builder::floats(ArrayRef<double> values, IntsRef shape, Type type) {
  return constant(encode(values, shape, type, &ElementCodec::writeFloat));
}

Tensor Builder::ints(IntsRef values, IntsRef shape, Type type) {
  return constant(encode(values, shape, type, &ElementCodec::writeInt));
}

Tensor Builder::extents(ShapeRef values) {
  return build<ExtentsOp>(*this, {int64_t(values.size())}, getI64Type(),
                          values);
}

Tensor Builder::scalar(const Operand &value, Type type) {
  if (value.tensor)
    return cast(reshape(value.tensor, {}), type);
  if (value.real)
    return floats(*value.real, {}, type);
  if (value.whole.isConstant())
    return ints(value.whole.value(), {}, type);
  return cast(reshape(extents(value.whole), {}), type);
}

Tensor Builder::full(ShapeRef shape, const Operand &value, Type type) {
  return broadcastTo(scalar(value, type), shape);
}

Tensor Builder::iota(ShapeRef shape, int64_t axis) {
  axis += axis < 0 ? int64_t(shape.size()) : 0;
  if (size_t(axis) >= shape.size())
    fail(Problem::BadAttribute, "no such axis in the shape " + pretty(shape));
  Shape line(shape.size(), 1);
  line[axis] = shape[axis];
  return broadcastTo(build<IotaOp>(*this, line, getI64Type(), axis), shape);
}

Tensor Builder::seed() {
  return wrap(SeedOp::create(*this, tensorType({}, getIntegerType(64, false))));
}

//===----------------------------------------------------------------------===//
// Checks and symbols
//===----------------------------------------------------------------------===//

void Builder::requireEqual(const Extent &a, const Extent &b,
                           const Twine &what) {
  if (a == b)
    return;
  if (provesDifferent(a, b))
    fail(Problem::ShapeMismatch,
         what + " must be equal, but are " + a.pretty() + " and " + b.pretty());
  requireLessEqual(a, b, what);
  requireLessEqual(b, a, what);
}

void Builder::requireLessEqual(const Extent &a, const Extent &b,
                               const Twine &what, onnxc_status status) {
  if (provesLessEqual(a, b))
    return;
  if (provesLess(b, a))
    fail(status == ONNXC_BAD_EXTENT ? Problem::ShapeMismatch
                                    : Problem::BadValue,
         what + ": " + a.pretty() + " must not exceed " + b.pretty());
  CheckOp::create(*this, b - a, status);
}

void Builder::require(Tensor condition, onnxc_status status,
                      const Twine &fault) {
  Tensor all = reduce(Fn::Min, reshape(condition, condition.count()), 0);
  std::optional<Shape> known = all.extents();
  if (known && known->front() == 0)
    fail(Problem::BadValue, fault);
  bind(all, 1, 1, status);
}

Shape Builder::bind(Tensor values, int64_t min, int64_t max,
                    onnxc_status status) {
  if (!isa<IntegerType>(values.elementType()))
    fail(Problem::TypeMismatch,
         "expected integers, but got " + toString(values.elementType()));
  if (std::optional<Shape> known = values.extents()) {
    // Constants are the caller's to judge: a Reshape's -1 is no extent.
    for (const Extent &value : *known)
      if (!value.isConstant())
        requireLessEqual(min, value, "an extent", status);
    return *known;
  }
  constexpr int64_t kMostSymbols = 1024;
  if (!values.count().isConstant() || values.count().value() > kMostSymbols)
    fail(Problem::DynamicRank, "a list of extents has the length " +
                                   values.count().pretty() +
                                   ", which must be small and fixed");
  Shape symbols;
  auto isStatic = [](Value part) {
    return product(shapeOf(part)).isConstant();
  };
  if (auto joined = values.value().getDefiningOp<ConcatOp>();
      joined && joined.getAxis() == 0 &&
      llvm::all_of(joined.getInputs(), isStatic)) {
    // Some of the parts may be known.
    for (Value part : joined.getInputs())
      symbols.append(bind(wrap(part), min, max, status));
    return symbols;
  }
  for (int64_t i = 0; i < values.count().value(); ++i)
    symbols.push_back(Extent::symbol(freshName(), min, max));
  BindOp::create(*this, cast(values, getI64Type()).value(), symbols, status);
  return min == max ? Shape(symbols.size(), min) : symbols;
}

std::string Builder::freshName() { return "$" + std::to_string(symbolCount++); }

} // namespace onnxc::nn
