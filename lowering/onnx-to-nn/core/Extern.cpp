//===- Extern.cpp - Operators that the user supplies in C -----------------===//

#include "lowering/onnx-to-nn/core/Extern.h"

#include "dialects/nn/Array.h"
#include "dialects/nn/Interface.h"
#include "dialects/onnx/ElementTypes.h"
#include "dialects/onnx/ONNX.h"
#include "lowering/onnx-to-nn/core/Boxes.h"
#include "lowering/onnx-to-nn/core/Strings.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/JSON.h"

namespace onnxc::lowering {

using mlir::func::FuncOp;
namespace json = llvm::json;

/// A tensor becomes a flat list; JSON has no infinity or NaN, so they are null.
static json::Value toJSON(mlir::Attribute attr) {
  auto real = [](double value) {
    return std::isfinite(value) ? json::Value(value) : nullptr;
  };
  auto list = [](auto &&values, auto convert) {
    return json::Array(llvm::map_range(values, convert));
  };
  return llvm::TypeSwitch<mlir::Attribute, json::Value>(attr)
      .Case([](mlir::IntegerAttr value) {
        return value.getValue().getSExtValue();
      })
      .Case(
          [&](mlir::FloatAttr value) { return real(value.getValueAsDouble()); })
      .Case([](mlir::StringAttr value) {
        return json::isUTF8(value) ? value.str() : json::fixUTF8(value);
      })
      .Case([](mlir::DenseI64ArrayAttr values) {
        return json::Array(values.asArrayRef());
      })
      .Case([&](mlir::DenseF32ArrayAttr values) {
        return list(values.asArrayRef(), real);
      })
      .Case([&](mlir::ArrayAttr values) { return list(values, toJSON); })
      .Case([&](mlir::ElementsAttr values) -> json::Value {
        std::optional<Array> array = Array::of(values);
        if (!array)
          return nullptr;
        return llvm::isa<mlir::FloatType>(array->element)
                   ? list(array->floats(), real)
                   : json::Array(array->ints());
      })
      .Default([](mlir::Attribute) { return nullptr; });
}

/// The node's attributes as a C string.
static Tensor attributesOf(Node &node) {
  json::Object object;
  for (mlir::NamedAttribute attr : node.op->getAttrs())
    if (StringRef name = attr.getName();
        !name.starts_with("onnx.") && json::isUTF8(name))
      object[name] = toJSON(attr.getValue());
  std::string text;
  llvm::raw_string_ostream(text) << json::Value(std::move(object)) << '\0';
  return node.builder.ints(Ints(text.begin(), text.end()), std::ssize(text),
                           node.builder.getI8Type());
}

/// What the file declares, with any gaps filled from the first input.
static Type outputType(Node &node, unsigned output) {
  Type hint = node.declaredType(output);
  if (!hint)
    return typeOf(node.input(0));
  auto declared = llvm::dyn_cast<mlir::ShapedType>(hint);
  if (!declared)
    fail(Problem::UnsupportedType,
         "an external operator's outputs must be tensors");
  if (!declared.hasRank())
    return tensorType(node.input(0).shape(), declared.getElementType());
  if (declared.hasStaticShape() ||
      llvm::cast<mlir::RankedTensorType>(declared).getEncoding())
    return declared;
  if (declared.getRank() != node.input(0).rank())
    fail(Problem::NeedsConstant,
         "the file must declare the shape of output " + Twine(output) +
             " in numbers and the inputs' named extents");
  Shape shape = node.input(0).shape();
  for (auto [extent, given] : llvm::zip(shape, declared.getShape()))
    extent = given < 0 ? extent : given;
  return tensorType(shape, declared.getElementType());
}

static FuncOp declareFunction(Node &node, mlir::ModuleOp module) {
  StringRef name = onnxir::operatorName(node.op);
  std::string symbol = "onnxc_op_";
  for (char letter : name)
    symbol += llvm::isAlnum(letter) ? letter : '_';
  if (auto known = module.lookupSymbol<FuncOp>(symbol)) {
    if (known->getAttrOfType<mlir::StringAttr>(kExternAttr).getValue() != name)
      fail(Problem::BadOption,
           "two external operators would be named " + symbol);
    return known;
  }
  auto builder = mlir::OpBuilder::atBlockBegin(module.getBody());
  Type pointer = builder.getType<kernel::PointerType>(),
       size = builder.getIndexType();
  auto function = FuncOp::create(
      builder, node.op->getLoc(), symbol,
      builder.getFunctionType({pointer, size, pointer, size, pointer},
                              builder.getI32Type()));
  function.setPrivate();
  function->setAttr(kExternAttr, builder.getStringAttr(name));
  return function;
}

/// An array of onnxc_tensor on the stack. A null type is an absent input.
static Val boxAll(Code &code, ArrayRef<Type> types, ArrayRef<Buffer> buffers) {
  Buffer boxes =
      code.stack((std::ssize(types) + 1) * kBoxWords, code.getI64Type());
  code.loop(std::ssize(types) * kBoxWords,
            [&](const Extent &i) { boxes.store(i, 0); });
  for (auto [index, type] : llvm::enumerate(types)) {
    if (!type)
      continue;
    Shape shape = shapeOf(type);
    Buffer data = buffers.consume_front();
    int32_t number = onnxir::elementTypeNumber(declaredElement(data.element));
    if (onnxir::storageBits(number) < 8 || shape.size() > ONNXC_MAX_RANK)
      fail(Problem::UnsupportedType,
           "an external operator takes neither strings, nor types narrower "
           "than a byte, nor ranks above " +
               Twine(ONNXC_MAX_RANK));
    Box box(boxes, index);
    box.describe(number, shape.size(), data);
    for (auto [axis, extent] : llvm::enumerate(shape))
      box.shape().store(axis, extent);
  }
  return boxes.base;
}

Values lowerExtern(Node &node) {
  Builder &b = node.builder;
  if (node.op->getNumRegions())
    fail(Problem::UnsupportedFeature,
         "an external operator cannot have a subgraph");
  FuncOp function = declareFunction(node, node.state.module);
  Tensors inputs;
  SmallVector<Type> inputTypes, types;
  for (const Lowered &value : node.values) {
    inputTypes.push_back(value ? typeOf(value.tensor()) : Type());
    if (value)
      inputs.push_back(value.tensor());
  }
  inputs.push_back(attributesOf(node));
  for (unsigned output = 0; output < node.outputCount(); ++output)
    types.push_back(outputType(node, output));
  types.push_back(tensorType({}, b.getI32Type()));
  Tensors results = routine(b, inputs, types, 1, [&](RoutineScope &s) {
    kernel::Vals arguments = {
        boxAll(s.code, inputTypes, s.inputs),
        s.code.eval(std::ssize(inputTypes)),
        boxAll(s.code, ArrayRef(types).drop_back(), s.outputs),
        s.code.eval(node.outputCount()), s.inputs.back().base};
    auto call = mlir::func::CallOp::create(
        s.code, function,
        llvm::map_to_vector(arguments, [](Val x) { return x.value(); }));
    s.outputs.back().store(0, s.code.wrap(call.getResult(0)));
  });
  b.bind(results.pop_back_val(), 0, 0, ONNXC_EXTERN_FAILED);
  return results;
}

} // namespace onnxc::lowering
