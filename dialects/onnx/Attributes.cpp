//===- Attributes.cpp - Attributes and types, from and to protobuf --------===//

#include "dialects/onnx/Attributes.h"

#include "dialects/onnx/ElementTypes.h"
#include "dialects/onnx/ONNX.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using Proto = onnx::AttributeProto;

namespace onnxc::onnxir {

AttributeKind kindOf(const Proto &attribute) {
  if (attribute.type() != Proto::UNDEFINED)
    return attribute.type();
  const std::pair<bool, AttributeKind> fields[] = {
      {attribute.has_f(), Proto::FLOAT},
      {attribute.has_i(), Proto::INT},
      {attribute.has_s(), Proto::STRING},
      {attribute.has_t(), Proto::TENSOR},
      {attribute.has_g(), Proto::GRAPH},
      {attribute.floats_size() > 0, Proto::FLOATS},
      {attribute.strings_size() > 0, Proto::STRINGS}};
  for (auto [isSet, kind] : fields)
    if (isSet)
      return kind;
  return Proto::INTS;
}

AttributeKind kindOf(Attribute attribute) {
  return TypeSwitch<Attribute, AttributeKind>(attribute)
      .Case([](FloatAttr) { return Proto::FLOAT; })
      .Case([](IntegerAttr) { return Proto::INT; })
      .Case([](StringAttr) { return Proto::STRING; })
      .Case([](DenseF32ArrayAttr) { return Proto::FLOATS; })
      .Case([](DenseI64ArrayAttr) { return Proto::INTS; })
      .Case([](ArrayAttr) { return Proto::STRINGS; })
      .Case([](ElementsAttr) { return Proto::TENSOR; })
      .Case([](TypeAttr) { return Proto::TYPE_PROTO; })
      .Default(Proto::UNDEFINED);
}

std::string kindName(AttributeKind kind) {
  return StringRef(Proto::AttributeType_Name(kind)).lower();
}

Attribute readPlainAttribute(const Proto &attribute, MLIRContext *context) {
  mlir::Builder b(context);
  switch (kindOf(attribute)) {
  case Proto::FLOAT:
    return b.getF32FloatAttr(attribute.f());
  case Proto::INT:
    return b.getI64IntegerAttr(attribute.i());
  case Proto::STRING:
    return b.getStringAttr(attribute.s());
  case Proto::FLOATS:
    return b.getDenseF32ArrayAttr(llvm::to_vector(attribute.floats()));
  case Proto::INTS:
    return b.getDenseI64ArrayAttr(llvm::to_vector(attribute.ints()));
  case Proto::STRINGS:
    return b.getStrArrayAttr(
        llvm::to_vector_of<StringRef>(attribute.strings()));
  case Proto::TYPE_PROTO:
    if (Type type = readType(attribute.tp(), context))
      return TypeAttr::get(type);
    return {};
  default:
    return {};
  }
}

void writePlainAttribute(Attribute value, Proto &attribute) {
  attribute.set_type(kindOf(value));
  TypeSwitch<Attribute>(value)
      .Case([&](FloatAttr real) {
        attribute.set_f(static_cast<float>(real.getValueAsDouble()));
      })
      .Case([&](IntegerAttr integer) { attribute.set_i(integer.getInt()); })
      .Case([&](StringAttr text) { attribute.set_s(text.str()); })
      .Case([&](DenseF32ArrayAttr reals) {
        for (float real : reals.asArrayRef())
          attribute.add_floats(real);
      })
      .Case([&](DenseI64ArrayAttr integers) {
        for (int64_t integer : integers.asArrayRef())
          attribute.add_ints(integer);
      })
      .Case([&](ArrayAttr texts) {
        for (StringRef text : texts.getAsValueRange<StringAttr>())
          attribute.add_strings(text.str());
      });
}

Attribute coerce(Attribute value, AttributeKind kind) {
  mlir::Builder b(value.getContext());
  if (auto integer = dyn_cast<IntegerAttr>(value);
      integer && kind == Proto::FLOAT)
    return b.getF32FloatAttr(static_cast<float>(integer.getInt()));
  auto integers = dyn_cast<DenseI64ArrayAttr>(value);
  if (integers && kind == Proto::FLOATS)
    return b.getDenseF32ArrayAttr(
        llvm::to_vector_of<float>(integers.asArrayRef()));
  if (integers && integers.empty() && kind == Proto::STRINGS)
    return b.getArrayAttr({});
  return {};
}

static Type readTensorType(const onnx::TypeProto::Tensor &tensor,
                           MLIRContext *context) {
  Type element = elementType(context, tensor.elem_type());
  if (!element)
    return {};
  if (!tensor.has_shape())
    return UnrankedTensorType::get(element);
  SmallVector<int64_t> shape;
  for (const auto &dim : tensor.shape().dim())
    shape.push_back(dim.has_dim_value() && dim.dim_value() >= 0
                        ? dim.dim_value()
                        : ShapedType::kDynamic);
  return RankedTensorType::get(shape, element);
}

/// The maps that ONNX's operators take. Their values are single elements,
/// whatever shape the file gives them: skl2onnx writes [1].
static Type readMapType(const onnx::TypeProto::Map &map, MLIRContext *context) {
  using Types = onnx::TensorProto;
  int32_t key = map.key_type(),
          value = map.value_type().tensor_type().elem_type();
  if (!llvm::is_contained({Types::INT64, Types::STRING}, key) ||
      !llvm::is_contained(
          {Types::INT64, Types::STRING, Types::FLOAT, Types::DOUBLE}, value))
    return {};
  return MapType::get(elementType(context, key), elementType(context, value));
}

Type readType(const onnx::TypeProto &type, MLIRContext *context) {
  auto readElement = [&](const onnx::TypeProto &element) {
    return element.has_map_type() ? Type() : readType(element, context);
  };
  if (type.has_tensor_type())
    return readTensorType(type.tensor_type(), context);
  if (type.has_map_type())
    return readMapType(type.map_type(), context);
  if (type.has_sequence_type())
    if (Type element = readElement(type.sequence_type().elem_type()))
      return SequenceType::get(element);
  if (type.has_optional_type())
    if (Type element = readElement(type.optional_type().elem_type()))
      return OptionalType::get(element);
  return {};
}

onnx::TypeProto writeType(Type type) {
  onnx::TypeProto proto;
  if (auto sequence = dyn_cast_if_present<SequenceType>(type)) {
    *proto.mutable_sequence_type()->mutable_elem_type() =
        writeType(sequence.getElementType());
  } else if (auto optional = dyn_cast_if_present<OptionalType>(type)) {
    *proto.mutable_optional_type()->mutable_elem_type() =
        writeType(optional.getElementType());
  } else if (auto map = dyn_cast_if_present<MapType>(type)) {
    proto.mutable_map_type()->set_key_type(elementTypeNumber(map.getKeyType()));
    *proto.mutable_map_type()->mutable_value_type() =
        writeType(RankedTensorType::get({}, map.getValueType()));
  } else if (auto tensor = dyn_cast_if_present<TensorType>(type)) {
    proto.mutable_tensor_type()->set_elem_type(
        elementTypeNumber(tensor.getElementType()));
    if (!tensor.hasRank())
      return proto;
    auto *shape = proto.mutable_tensor_type()->mutable_shape();
    for (int64_t extent : tensor.getShape())
      if (auto *dim = shape->add_dim(); ShapedType::isStatic(extent))
        dim->set_dim_value(extent);
  }
  return proto;
}

} // namespace onnxc::onnxir
