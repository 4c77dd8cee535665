//===- Cast.cpp - Conversions between all numeric types -------------------===//

#include "lowering/onnx-to-nn/ops/math/Cast.h"

#include "lowering/onnx-to-nn/Passes.h"
#include "lowering/onnx-to-nn/core/Helpers.h"
#include "lowering/onnx-to-nn/core/Operators.h"
#include "lowering/onnx-to-nn/core/Strings.h"
#include "lowering/onnx-to-nn/ops/math/FloatExtents.h"

namespace onnxc::lowering {

using llvm::APFloat;

static bool isMinifloat(Type type) {
  return llvm::isa<mlir::FloatType>(type) && type.getIntOrFloatBitWidth() <= 8;
}

static bool isSubByteInteger(Type type) {
  return type.isInteger() && !type.isInteger(1) &&
         type.getIntOrFloatBitWidth() < 8;
}

static const llvm::fltSemantics &semanticsOf(Type type) {
  return llvm::cast<mlir::FloatType>(type).getFloatSemantics();
}

static Type byteType(Tensor x) { return x.builder().getIntegerType(8, false); }

/// Looks each element up among the values of its type.
static Tensor decodeMinifloat(Tensor x) {
  Builder &b = x.builder();
  unsigned bits = x.elementType().getIntOrFloatBitWidth();
  SmallVector<double> values;
  for (unsigned code = 0; code < 1U << bits; ++code) {
    APFloat value(semanticsOf(x.elementType()), llvm::APInt(bits, code));
    bool inexact = false;
    value.convert(APFloat::IEEEdouble(), APFloat::rmTowardZero, &inexact);
    values.push_back(value.convertToDouble());
  }
  Tensor codes = toI64(bitcast(x, byteType(x))) & (values.size() - 1);
  return take(b.floats(values, {std::ssize(values)}, b.getF32Type()), codes, 0);
}

Tensor decode(Tensor x) {
  Type type = x.elementType();
  if (isMinifloat(type))
    return decodeMinifloat(x);
  if (!isSubByteInteger(type))
    return widen(x);
  if (type.isUnsignedInteger())
    return bitcast(x, byteType(x));
  int64_t spare = 8 - type.getIntOrFloatBitWidth();
  return (bitcast(x, x.builder().getI8Type()) << spare) >> spare;
}

// The fields of an f64, which holds every input exactly enough to round once.
static constexpr int64_t kFractionBits = 52, kExponentBias = 1023;

static Tensor bitsOf(Tensor f64) {
  return bitcast(f64, f64.builder().getI64Type());
}

static int64_t codeOf(const APFloat &value) {
  return static_cast<int64_t>(value.bitcastToAPInt().getZExtValue());
}

/// The code of the nearest value, ties to even, as if the exponent had no upper
/// limit. Codes count up through the subnormals and then binade by binade.
static Tensor magnitudeCode(Tensor magnitude,
                            const llvm::fltSemantics &format) {
  int64_t fraction = APFloat::semanticsPrecision(format) - 1;
  int64_t lowest = APFloat::semanticsMinExponent(format);
  Tensor exponent =
      maximum((bitsOf(magnitude) >> kFractionBits) - kExponentBias, lowest);
  Tensor stepsPerUnit =
      bitcast((kExponentBias + fraction - exponent) << kFractionBits,
              magnitude.elementType());
  return ((exponent - lowest) << fraction) +
         toI64(round(magnitude * stepsPerUnit));
}

static Tensor encodeMinifloat(Tensor x, Type type, bool saturate) {
  const llvm::fltSemantics &format = semanticsOf(type);
  int64_t sign = int64_t(1) << (type.getIntOrFloatBitWidth() - 1);
  int64_t largest = codeOf(APFloat::getLargest(format));
  bool hasNaN = APFloat::semanticsHasNaN(format);
  int64_t nan = hasNaN ? codeOf(APFloat::getQNaN(format)) : 0;
  int64_t overflow = nan;
  if (saturate || !hasNaN)
    overflow = largest;
  else if (APFloat::semanticsHasInf(format))
    overflow = codeOf(APFloat::getInf(format));

  Tensor code = magnitudeCode(minimum(abs(x), 0x1p32), format);
  code = where(isNaN(x), nan, where(code > largest, overflow, code));
  Tensor negative = bitsOf(x) < 0;
  if (nan == sign) // Such a format has no negative zero.
    negative = negative & (code > 0);
  return where(negative, code | sign, code);
}

/// float8e8m0 is an exponent alone.
static Tensor encodePowerOfTwo(Tensor x, Rounding rounding) {
  constexpr int64_t bias = 127, nan = 255;
  int64_t unit = int64_t(1) << kFractionBits;
  int64_t carry = rounding.mode == "up"        ? unit - 1
                  : rounding.mode == "nearest" ? unit / 2
                                               : 0;
  Tensor code =
      ((bitsOf(abs(x)) + carry) >> kFractionBits) - (kExponentBias - bias);
  Tensor clipped = clip(code, 0, nan - 1);
  Tensor valid = rounding.saturate ? ~isNaN(x) : equal(code, clipped);
  return where(valid, clipped, nan);
}

static std::pair<double, double> rangeOf(Type integer) {
  double count = std::exp2(integer.getIntOrFloatBitWidth());
  double low = integer.isUnsignedInteger() ? 0 : -count / 2;
  return {low, low + count - 1};
}

/// Integers wrap. The standard leaves floats out of range undefined: they give
/// 0, as in its reference implementation.
static Tensor encodeSubByteInteger(Tensor x, Type integer) {
  auto [low, high] = rangeOf(integer);
  if (isFloat(x))
    x = where((x > low - 1) & (x < high + 1), x, 0);
  return toI32(x) & ((1 << integer.getIntOrFloatBitWidth()) - 1);
}

Tensor convert(Tensor x, Type element, Rounding rounding) {
  if (x.elementType() == element)
    return x;
  x = decode(x);
  Tensor code;
  if (llvm::isa<mlir::Float8E8M0FNUType>(element))
    code = encodePowerOfTwo(toF64(x), rounding);
  else if (isMinifloat(element))
    code = encodeMinifloat(toF64(x), element, rounding.saturate);
  else if (isSubByteInteger(element))
    code = encodeSubByteInteger(x, element);
  else
    return strictCast(x, element);
  return bitcast(cast(code, byteType(x)), element);
}

Tensor saturate(Tensor x, Type integer) {
  auto [low, high] = rangeOf(integer);
  return convert(clip(x, low, high), integer);
}

static Tensor lowerCast(Node &node, Type element) {
  if (isString(node.input(0)) || llvm::isa<StringType>(element))
    return castStrings(node, node.input(0), element);
  if (node.has(kStorageCastAttr))
    return cast(node.input(0), element);
  if (Tensor x = node.input(0); isFloat(x) && element.isSignlessInteger() &&
                                element.getIntOrFloatBitWidth() >= 32)
    if (std::optional<Shape> extents = truncatedExtents(x))
      return reshape(cast(node.builder.extents(*extents), element), x.shape());
  return convert(node.input(0), element,
                 {node.getInt("saturate", 1) != 0,
                  node.getChoice("round_mode", {"up", "down", "nearest"})});
}

static Tensor lowerBitCast(Node &node) {
  Tensor x = node.input(0);
  Type element = node.getElementType("to");
  auto storedBits = [](Type type) {
    if (!type.isIntOrFloat())
      fail(Problem::UnsupportedType, "strings have no bits to cast");
    return type.isInteger(1) ? 8 : type.getIntOrFloatBitWidth();
  };
  if (storedBits(declaredElement(x.elementType())) != storedBits(element))
    fail(Problem::TypeMismatch, "the two types differ in width");
  if (x.elementType().isInteger(1))
    x = cast(x, byteType(x));
  return element.isInteger(1) ? cast(bitcast(x, byteType(x)), element)
                              : bitcast(x, element);
}

void addCast(OperatorTable &table) {
  table.add("Cast", [](Node &node) {
    return lowerCast(node, node.getElementType("to"));
  });
  table.add("CastLike", [](Node &node) {
    return lowerCast(node, declaredElement(node.input(1).elementType()));
  });
  table.add("BitCast", lowerBitCast);
}

} // namespace onnxc::lowering
