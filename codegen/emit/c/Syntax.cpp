//===- Syntax.cpp - Types, constants and lanes in C -----------------------===//

#include "codegen/emit/c/Syntax.h"

#include "llvm/ADT/StringExtras.h"

#include <charconv>

using namespace mlir;

namespace onnxc::emit::c {

Text group(StringRef text) {
  int depth = 0;
  bool isLoose = text.starts_with("-");
  for (char c : text) {
    depth += StringRef("([{").contains(c) - StringRef(")]}").contains(c);
    isLoose |= c == ' ' && depth == 0;
  }
  return isLoose ? "(" + text.str() + ")" : text.str();
}

Text castTo(StringRef type, StringRef text) {
  return "(" + type.str() + ")" + group(text);
}

Text Syntax::typeName(Type element, int64_t lanes, Sign sign) {
  if (isa<kernel::PointerType>(element))
    return "char *";
  if (lanes == 1 && element.isIndex() && !isOnGpu)
    return sign == Unsigned ? "size_t" : "ptrdiff_t";
  if (lanes == 1 && element.isInteger(1))
    return "int";

  bool isIndexOrBool = element.isIndex() || element.isInteger(1);
  int64_t bits = element.isIndex()      ? target.pointerBytes * 8
                 : element.isInteger(1) ? 32
                                        : element.getIntOrFloatBitWidth();
  bool isSigned = sign == Signed || (sign == Stored && isIndexOrBool);
  Text scalar = format("{0}int{1}_t", isSigned ? "" : "u", bits);
  if (sign == Stored && (element.isF32() || element.isF64()))
    scalar = element.isF32() ? "float" : "double";
  if (lanes == 1)
    return scalar;

  Text name =
      format("{0}{1}x{2}", scalar == "double" ? 'f' : scalar[0], bits, lanes);
  prelude.types[name] =
      format("typedef {0} {1} __attribute__((vector_size({2}), aligned({3}), "
             "may_alias));",
             scalar, name, bits / 8 * lanes, bits / 8);
  return name;
}

static Text literal(FloatAttr attribute) {
  APFloat value = attribute.getValue();
  if (attribute.getType().isF16())
    return std::to_string(value.bitcastToAPInt().getZExtValue());
  bool isFloat = attribute.getType().isF32();
  if (!value.isFinite())
    return format("{0}{1}{2}", value.isNegative() ? "-" : "",
                  isFloat ? "" : "(double)",
                  value.isNaN() ? "NAN" : "INFINITY");
  // The fewest digits that read back as the same number.
  char digits[32];
  char *end =
      isFloat
          ? std::to_chars(digits, std::end(digits), value.convertToFloat()).ptr
          : std::to_chars(digits, std::end(digits), value.convertToDouble())
                .ptr;
  Text text(digits, end);
  if (text.find_first_of(".e") == Text::npos)
    text += ".0";
  return text + (isFloat ? "f" : "");
}

static Text literal(IntegerAttr attribute, int64_t indexBits,
                    StringRef indexMacro) {
  APInt value = attribute.getValue();
  if (attribute.getType().isIndex()) {
    value = value.truncSSat(indexBits);
    if (value.isMinSignedValue() || value.isMaxSignedValue())
      return indexMacro.str() + (value.isNegative() ? "_MIN" : "_MAX");
    return std::to_string(value.getSExtValue());
  }
  Text digits = llvm::toString(value, value.getActiveBits() > 16 ? 16 : 10,
                               /*Signed=*/false, /*formatAsCLiteral=*/true);
  if (value.getBitWidth() == 64)
    return "UINT64_C(" + digits + ")";
  return digits + (value.getBitWidth() == 32 ? "u" : "");
}

Expr Syntax::constant(TypedAttr value, int64_t lanes) {
  auto real = dyn_cast<FloatAttr>(value);
  Text text = real ? literal(real)
                   : literal(cast<IntegerAttr>(value), target.pointerBytes * 8,
                             isOnGpu ? "INT32" : "PTRDIFF");
  return splat({text, value.getType(), 1, value}, lanes);
}

/// A scalar as the value of a lane.
static Text toLane(Syntax &syntax, Type element, const Text &scalar) {
  if (element.isInteger(1))
    return "-" + group(scalar);
  if (!element.isIndex() || llvm::all_of(scalar, llvm::isDigit))
    return scalar;
  return castTo(format("int{0}_t", syntax.target.pointerBytes * 8), scalar);
}

Expr Syntax::splat(const Expr &scalar, int64_t lanes) {
  if (lanes == 1)
    return scalar;
  Text type = typeName(scalar.element, lanes), name = "splat_" + type;
  prelude.macros[name] =
      format("#define {0}(a) (({1}){{{2}})", name, type,
             llvm::join(SmallVector<Text>(lanes, "a"), ", "));
  return {name + "(" + toLane(*this, scalar.element, scalar.text) + ")",
          scalar.element, lanes, scalar.known};
}

Expr Syntax::lane(const Expr &vector, int64_t i) {
  if (vector.lanes == 1)
    return vector;
  if (vector.known)
    return constant(vector.known);
  return {format("{0}[{1}]{2}", group(vector.text), i,
                 vector.isBool() ? " & 1" : ""),
          vector.element};
}

Expr Syntax::fromLanes(Type element, int64_t lanes,
                       function_ref<Text(int64_t)> lane) {
  if (lanes == 1)
    return {lane(0), element};
  auto items = llvm::map_to_vector(llvm::seq(lanes), [&](int64_t i) {
    return toLane(*this, element, lane(i));
  });
  return {
      format("({0}){{{1}}", typeName(element, lanes), llvm::join(items, ", ")),
      element, lanes};
}

Expr Syntax::gather(LaneAddress at, const Expr *mask, Type element,
                    int64_t lanes) {
  return fromLanes(element, lanes, [&](int64_t i) {
    if (!mask)
      return at(i);
    Text text = format("{0} ? {1} : 0", group(lane(*mask, i).text), at(i));
    return isa<FloatType>(element) ? text : castTo(typeName(element), text);
  });
}

SmallVector<Text> Syntax::scatter(LaneAddress at, const Expr *mask,
                                  const Expr &value) {
  return llvm::map_to_vector(llvm::seq(value.lanes), [&](int64_t i) {
    Text store = format("{0} = {1};", at(i), lane(value, i).text);
    return mask ? format("if ({0}) {{ {1} }", lane(*mask, i).text, store)
                : store;
  });
}

} // namespace onnxc::emit::c
