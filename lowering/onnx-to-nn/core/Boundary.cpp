//===- Boundary.cpp - The model's arguments and results -------------------===//

#include "lowering/onnx-to-nn/core/Boundary.h"

#include "dialects/nn/Interface.h"
#include "lowering/onnx-to-nn/core/Boxes.h"
#include "lowering/onnx-to-nn/core/Maps.h"
#include "lowering/onnx-to-nn/core/Strings.h"

#include <numeric>

namespace onnxc::lowering {

/// The width of an element that callers pack several to a byte; otherwise 0.
static int64_t packedBits(Type element) {
  int64_t bits = element.isIntOrFloat() ? element.getIntOrFloatBitWidth() : 0;
  return bits > 1 && bits < 8 ? bits : 0;
}

/// Reads fields of `from` bits, a byte each, as a little-endian stream of bits,
/// and returns its first `count` fields of `to` bits.
static Tensor regroupBits(Tensor fields, int64_t from, int64_t to,
                          const Extent &count) {
  Builder &b = fields.builder();
  int64_t wordBits = std::lcm(from, to);
  auto shifts = [&](int64_t bits) {
    return toI32(b.arange(wordBits / bits) * bits);
  };
  Extent words = ceilDiv(fields.count(), wordBits / from);
  Tensor whole =
      padAxis(fields, 0, 0, words * (wordBits / from) - fields.count());
  Tensor word = reshape(toI32(whole), {words, wordBits / from});
  if (from != wordBits)
    word = sum(word << shifts(from), {1});
  Tensor parts = (word >> shifts(to)) & ((1 << to) - 1);
  return sliceAxis(flatten(cast(parts, fields.elementType())), 0, 0, count);
}

mlir::DictionaryAttr Boundary::describe(mlir::StringAttr name,
                                        Type declared) const {
  mlir::NamedAttrList attrs;
  if (name)
    attrs.append(kNameAttr, name);
  if (declared)
    attrs.append(kDeclaredAttr, mlir::TypeAttr::get(declared));
  return attrs.getDictionary(builder.getContext());
}

Tensor Boundary::addArgument(Type type, mlir::StringAttr name, Type declared) {
  argumentAttrs.push_back(describe(name, declared));
  return builder.wrap(entry.addArgument(type, builder.getLoc()));
}

void Boundary::addResult(Tensor value, mlir::StringAttr name, Type declared) {
  resultAttrs.push_back(describe(name, declared));
  results.push_back(value.value());
}

Lowered Boundary::addInput(Type type, mlir::StringAttr name) {
  auto tensor = llvm::dyn_cast<mlir::RankedTensorType>(type);
  if (!tensor) {
    Tensor box =
        addArgument(tensorType({kBoxWords}, builder.getI64Type()), name, type);
    auto map = llvm::dyn_cast<onnxir::MapType>(type);
    return map ? readMap(strings, box, map)
               : readBox(strings, box, Form::of(type));
  }
  if (llvm::isa<StringType>(tensor.getElementType())) {
    Shape words = shapeOf(type);
    words.push_back(kStringWords);
    return readStringRecords(
        strings,
        addArgument(tensorType(words, builder.getI64Type()), name, type),
        shapeOf(type));
  }
  int64_t bits = packedBits(tensor.getElementType());
  if (!bits)
    return addArgument(type, name);
  Shape shape = shapeOf(type);
  Type bytes = tensorType({ceilDiv(product(shape) * bits, 8)},
                          builder.getIntegerType(8, false));
  Tensor fields =
      regroupBits(addArgument(bytes, name, type), 8, bits, product(shape));
  return bitcast(reshape(fields, shape), tensor.getElementType());
}

void Boundary::addOutput(const Lowered &value, mlir::StringAttr name,
                         mlir::Attribute labels) {
  if (!value)
    fail(Problem::UndefinedValue, "it has no value");
  if (llvm::isa<onnxir::MapType>(value.type()))
    fail(Problem::UnsupportedType, "a map can only be an input");
  if (!value.isTensor() || isString(value.tensor()))
    return addResult(writeBox(builder, strings, value, std::ssize(results)),
                     name, value.type());
  Tensor tensor = value.tensor();
  if (labels) {
    results.push_back(tensor.value());
    mlir::NamedAttrList attrs(describe(name, {}));
    attrs.append(kLabelsAttr, labels);
    return resultAttrs.push_back(attrs.getDictionary(builder.getContext()));
  }
  int64_t bits = packedBits(tensor.elementType());
  if (!bits)
    return addResult(tensor, name);
  Tensor fields = flatten(bitcast(tensor, builder.getIntegerType(8, false)));
  addResult(regroupBits(fields, bits, 8, ceilDiv(tensor.count() * bits, 8)),
            name, value.type());
}

} // namespace onnxc::lowering
