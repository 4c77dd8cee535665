//===- ElementTypes.cpp - ONNX's element types in MLIR --------------------===//

#include "dialects/onnx/ElementTypes.h"

#include "dialects/nn/NN.h"
#include "mlir/IR/BuiltinTypes.h"

using namespace mlir;

namespace onnxc::onnxir {
namespace {

template <typename T>
Type plain(MLIRContext *context) {
  return T::get(context);
}
template <unsigned Bits>
Type signless(MLIRContext *context) {
  return IntegerType::get(context, Bits);
}
template <unsigned Bits>
Type natural(MLIRContext *context) {
  return IntegerType::get(context, Bits, IntegerType::Unsigned);
}
Type none(MLIRContext *) { return {}; }

struct Element {
  StringLiteral name;
  unsigned bits;
  Type (*get)(MLIRContext *);
};

/// Indexed by number.
constexpr Element elements[] = {
    {"", 0, none},
    {"float", 32, plain<Float32Type>},
    {"uint8", 8, natural<8>},
    {"int8", 8, signless<8>},
    {"uint16", 16, natural<16>},
    {"int16", 16, signless<16>},
    {"int32", 32, signless<32>},
    {"int64", 64, signless<64>},
    {"string", 0, plain<nn::StringType>},
    {"bool", 8, signless<1>},
    {"float16", 16, plain<Float16Type>},
    {"double", 64, plain<Float64Type>},
    {"uint32", 32, natural<32>},
    {"uint64", 64, natural<64>},
    {"complex64", 64, none},
    {"complex128", 128, none},
    {"bfloat16", 16, plain<BFloat16Type>},
    {"float8e4m3fn", 8, plain<Float8E4M3FNType>},
    {"float8e4m3fnuz", 8, plain<Float8E4M3FNUZType>},
    {"float8e5m2", 8, plain<Float8E5M2Type>},
    {"float8e5m2fnuz", 8, plain<Float8E5M2FNUZType>},
    {"uint4", 4, natural<4>},
    {"int4", 4, signless<4>},
    {"float4e2m1", 4, plain<Float4E2M1FNType>},
    {"float8e8m0", 8, plain<Float8E8M0FNUType>},
    {"uint2", 2, natural<2>},
    {"int2", 2, signless<2>},
    {"float6e2m3", 6, plain<Float6E2M3FNType>},
    {"float6e3m2", 6, plain<Float6E3M2FNType>},
};

const Element &lookup(int64_t number) {
  return elements[number > 0 && number < std::ssize(elements) ? number : 0];
}

} // namespace

Type elementType(MLIRContext *context, int64_t number) {
  return lookup(number).get(context);
}

int32_t elementTypeNumber(Type type) {
  for (auto [number, element] : llvm::enumerate(elements))
    if (element.get(type.getContext()) == type)
      return static_cast<int32_t>(number);
  return 0;
}

StringRef elementTypeName(int64_t number) { return lookup(number).name; }

unsigned storageBits(int64_t number) { return lookup(number).bits; }

} // namespace onnxc::onnxir
