//===- ONNX.cpp - The dialect that mirrors an ONNX file -------------------===//

#include "dialects/onnx/ONNX.h"

#include "mlir/IR/DialectImplementation.h"

using namespace mlir;

namespace onnxc::onnxir {

struct ContainerStorage : TypeStorage {
  /// The types of a map's keys, which is otherwise null, and of the elements.
  using KeyTy = std::pair<Type, Type>;
  explicit ContainerStorage(KeyTy types)
      : key(types.first), element(types.second) {}
  bool operator==(KeyTy other) const { return KeyTy(key, element) == other; }
  static ContainerStorage *construct(TypeStorageAllocator &allocator,
                                     KeyTy types) {
    return new (allocator.allocate<ContainerStorage>()) ContainerStorage(types);
  }
  Type key, element;
};

SequenceType SequenceType::get(Type element) {
  return Base::get(element.getContext(), Type(), element);
}
Type SequenceType::getElementType() const { return getImpl()->element; }

OptionalType OptionalType::get(Type element) {
  return Base::get(element.getContext(), Type(), element);
}
Type OptionalType::getElementType() const { return getImpl()->element; }

MapType MapType::get(Type key, Type value) {
  return Base::get(key.getContext(), key, value);
}
Type MapType::getKeyType() const { return getImpl()->key; }
Type MapType::getValueType() const { return getImpl()->element; }

ONNXDialect::ONNXDialect(MLIRContext *context)
    : Dialect(getDialectNamespace(), context, TypeID::get<ONNXDialect>()) {
  addTypes<ValueType, SequenceType, OptionalType, MapType>();
  allowUnknownOperations();
  context->getOrLoadDialect("nn");
}

Type ONNXDialect::parseType(DialectAsmParser &parser) const {
  if (succeeded(parser.parseOptionalKeyword("value")))
    return ValueType::get(getContext());
  if (succeeded(parser.parseOptionalKeyword("map"))) {
    Type key, value;
    if (parser.parseLess() || parser.parseType(key) || parser.parseComma() ||
        parser.parseType(value) || parser.parseGreater())
      return {};
    return MapType::get(key, value);
  }
  bool isSequence = succeeded(parser.parseOptionalKeyword("sequence"));
  Type element;
  if ((!isSequence && parser.parseKeyword("optional")) || parser.parseLess() ||
      parser.parseType(element) || parser.parseGreater())
    return {};
  return isSequence ? Type(SequenceType::get(element))
                    : OptionalType::get(element);
}

void ONNXDialect::printType(Type type, DialectAsmPrinter &printer) const {
  if (auto sequence = dyn_cast<SequenceType>(type))
    printer << "sequence<" << sequence.getElementType() << ">";
  else if (auto optional = dyn_cast<OptionalType>(type))
    printer << "optional<" << optional.getElementType() << ">";
  else if (auto map = dyn_cast<MapType>(type))
    printer << "map<" << map.getKeyType() << ", " << map.getValueType() << ">";
  else
    printer << "value";
}

StringRef operatorName(Operation *op) {
  StringRef name = op ? op->getName().getStringRef() : "";
  return name.consume_front("onnx.") ? name : "";
}

bool isAbsent(Value value) {
  return !value || operatorName(value.getDefiningOp()) == "None";
}

Value optionalOperand(Operation *op, unsigned index) {
  if (index >= op->getNumOperands() || isAbsent(op->getOperand(index)))
    return {};
  return op->getOperand(index);
}

ElementsAttr constantValue(Value value) {
  if (!value || operatorName(value.getDefiningOp()) != "Constant")
    return {};
  return value.getDefiningOp()->getAttrOfType<ElementsAttr>("value");
}

} // namespace onnxc::onnxir
