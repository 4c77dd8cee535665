//===- Rewriter.cpp - Rewrites onnx ops whose types are known -------------===//

#include "lowering/onnx/standardize/Rewriter.h"

#include "dialects/onnx/ElementTypes.h"
#include "dialects/onnx/Schemas.h"

using namespace mlir;

namespace onnxc::standardize {

Rewriter::Rewriter(func::FuncOp main, int opset)
    : Builder(main.getOperation()), trial(main), opset(opset) {}

Rewriter::~Rewriter() {
  for (Operation *op : graves)
    op->destroy();
}

void Rewriter::visit(Operation *op) {
  node = op;
  loc = op->getLoc();
  setInsertionPoint(op);
}

void Rewriter::remove(Operation *op) {
  for (SmallVector<Operation *> unused = {op}; !unused.empty();) {
    op = unused.pop_back_val();
    if (!op || isRemoved(op) || !op->use_empty())
      continue;
    for (Value operand : op->getOperands())
      unused.push_back(operand.getDefiningOp());
    op->walk([&](Operation *inner) { removed.insert(inner); });
    op->dropAllReferences();
    op->remove();
    graves.push_back(op);
  }
}

bool Rewriter::replace(Operation *op, ArrayRef<Value> values) {
  for (auto [index, result] : llvm::enumerate(op->getResults()))
    if (!result.use_empty() && (index >= values.size() || !values[index]))
      return false;
  auto names = op->getAttrOfType<ArrayAttr>(onnxir::tensorNamesAttr);
  for (auto [result, value] : llvm::zip(op->getResults(), values)) {
    if (!value)
      continue;
    Operation *source = value.getDefiningOp();
    if (names && source && value.use_empty() && source->getNumResults() == 1)
      source->setAttr(onnxir::tensorNamesAttr,
                      getArrayAttr(names[result.getResultNumber()]));
    if (!typeOf(value))
      inherited[value] = typeOf(result);
    result.replaceAllUsesWith(value);
  }
  remove(op);
  return changed = true;
}

Type Rewriter::typeOf(Value value) const {
  if (!value)
    return {};
  if (ElementsAttr constant = onnxir::constantValue(value))
    return constant.getType();
  Type known = trial.certainTypeOf(value);
  return known ? known : inherited.lookup(value);
}

Type Rewriter::elementOf(Value value) const {
  auto tensor = dyn_cast_if_present<TensorType>(typeOf(value));
  return tensor ? tensor.getElementType() : Type();
}

std::optional<nn::Shape> Rewriter::shapeOf(Value value) const {
  Type type = typeOf(value);
  if (!isa_and_present<RankedTensorType>(type))
    return std::nullopt;
  return nn::shapeOf(type);
}

std::optional<int64_t> Rewriter::rankOf(Value value) const {
  std::optional<nn::Shape> shape = shapeOf(value);
  return shape ? std::optional(std::ssize(*shape)) : std::nullopt;
}

std::optional<int64_t> Rewriter::extentOf(Value value, int64_t axis) const {
  std::optional<nn::Shape> shape = shapeOf(value);
  int64_t rank = shape ? std::ssize(*shape) : 0;
  if (axis < -rank || axis >= rank)
    return std::nullopt;
  return (*shape)[(axis + rank) % rank].constant();
}

StringRef Rewriter::getString(StringRef name) const {
  auto value = node->getAttrOfType<StringAttr>(name);
  return value ? value.strref() : "";
}

Ints Rewriter::getInts(StringRef name) const {
  auto values = node->getAttrOfType<DenseI64ArrayAttr>(name);
  return values ? Ints(values.asArrayRef()) : Ints();
}

onnxir::Node Rewriter::copyAs(StringRef name, ArrayRef<Value> inputs) const {
  return {name.str(), Values(inputs), node->getAttrs(), node->getNumResults()};
}

Value Rewriter::standard(StringRef name, ArrayRef<Value> inputs) {
  onnxir::Node result{name.str(), Values(inputs), {}};
  for (NamedAttribute attribute : node->getAttrs())
    if (onnxir::hasAttribute(name, attribute.getName()))
      result.attributes.push_back(attribute);
  return build(result).front();
}

Value Rewriter::number(double value, Value model) {
  auto type = RankedTensorType::get({}, getF64Type());
  return castLike(constant(DenseElementsAttr::get(type, value)), model);
}

Value Rewriter::cast(Value value, Type element) {
  return op("Cast", {value},
            {intAttr("to", onnxir::elementTypeNumber(element))});
}

Value Rewriter::times(Value a, double factor) {
  return factor == 1 ? a : op("Mul", {a, number(factor, a)});
}

Value Rewriter::dim(Value value, int64_t axis) {
  return op("Gather", {shape(value), integer(axis)});
}

static std::optional<nn::Array> smallConstant(Value value) {
  constexpr int64_t kMost = 1 << 16;
  ElementsAttr constant = onnxir::constantValue(value);
  return constant && constant.size() <= kMost ? nn::Array::of(constant)
                                              : std::nullopt;
}

std::optional<double> splatOf(Value value) {
  std::optional<nn::Array> array = smallConstant(value);
  SmallVector<double> all = array ? array->floats() : SmallVector<double>();
  if (all.empty() || !llvm::all_equal(all))
    return std::nullopt;
  return all.front();
}

} // namespace onnxc::standardize
