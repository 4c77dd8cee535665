//===- Operators.cpp - The ops of arith and math in C ---------------------===//

#include "codegen/emit/c/Syntax.h"

#include "dialects/cuda/Cuda.h"

#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace onnxc::emit::c {

/// `x` as an operand of that sign.
Text Syntax::as(Sign sign, const Expr &x) {
  if (sign == Stored || isa<FloatType>(x.element))
    return group(x.text);
  if (x.isBool() && x.lanes == 1)
    return sign == Signed ? "(-" + group(x.text) + ")" : group(x.text);
  Text type = typeName(x.element, x.lanes, sign);
  if (type == typeName(x.element, x.lanes))
    return group(x.text);
  auto known = dyn_cast_if_present<IntegerAttr>(x.known);
  if (known && x.lanes == 1 && sign == Signed &&
      known.getValue().isSignedIntN(31))
    return group(std::to_string(known.getInt()));
  return castTo(type, x.text);
}

Text Syntax::integerOp(Sign sign, StringRef symbol, Operands x) {
  Type element = x[0].element;
  Text left = as(sign, x[0]), type = typeName(element, x[0].lanes);
  bool isScalar = x[0].lanes == 1;
  bool isPromoted =
      isScalar && element.isInteger() && element.getIntOrFloatBitWidth() < 32;
  // An int, which a narrow type or a literal is, could overflow.
  if (isPromoted && sign == Stored && (symbol == "*" || symbol == "<<"))
    left = "(uint32_t)" + left;
  else if (isScalar && x[0].known &&
           (x[1].known || symbol == "<<" || symbol == ">>"))
    left = castTo(typeName(element, 1, sign), left);
  Text text = format("{0} {1} {2}", left, symbol, as(sign, x[1]));
  if (x[0].isBool())
    return StringRef("&|^").contains(symbol) ? text
                                             : "(int)" + group(text) + " & 1";
  if (isPromoted || typeName(element, x[0].lanes, sign) != type)
    return castTo(type, text);
  return text;
}

/// A vector converted, lane by lane.
Text Syntax::resize(const Text &vector, Type element, int64_t lanes,
                    Sign sign) {
  return format("__builtin_convertvector({0}, {1})", vector,
                typeName(element, lanes, sign));
}

Text Syntax::compare(Sign sign, StringRef symbol, Operands x) {
  Text text = format("{0} {1} {2}", as(sign, x[0]), symbol, as(sign, x[1]));
  Type i1 = IntegerType::get(x[0].element.getContext(), 1);
  int64_t lanes = x[0].lanes;
  // For Helium, GCC 12 miscompiles comparisons of whole vectors: those of
  // floats, and those whose result it knows beforehand.
  if (lanes > 1 && target.has("mve")) {
    Expr each = fromLanes(i1, lanes, [&](int64_t i) {
      return compare(sign, symbol, {lane(x[0], i), lane(x[1], i)});
    });
    return "(" + each.text + ")";
  }
  if (lanes == 1 ||
      typeName(x[0].element, lanes, Signed) == typeName(i1, lanes))
    return text;
  return resize(text, i1, lanes, Stored);
}

Text Syntax::compare(arith::CmpFPredicate predicate, Operands x) {
  using P = arith::CmpFPredicate;
  auto test = [&](StringRef symbol, const Expr &a, const Expr &b) {
    return compare(Stored, symbol, {a, b});
  };
  auto both = [](const Text &a, StringRef symbol, const Text &b) {
    return format("{0} {1} {2}", group(a), symbol, group(b));
  };
  switch (predicate) {
  case P::OEQ:
    return test("==", x[0], x[1]);
  case P::UNE:
    return test("!=", x[0], x[1]);
  case P::OLT:
    return test("<", x[0], x[1]);
  case P::OLE:
    return test("<=", x[0], x[1]);
  case P::OGT:
    return test(">", x[0], x[1]);
  case P::OGE:
    return test(">=", x[0], x[1]);
  case P::ONE:
    return both(test("<", x[0], x[1]), "|", test(">", x[0], x[1]));
  case P::ORD:
    return both(test("==", x[0], x[0]), "&", test("==", x[1], x[1]));
  case P::AlwaysFalse:
    return constant(BoolAttr::get(x[0].element.getContext(), false), x[0].lanes)
        .text;
  default:
    static const std::map<P, P> kOpposites = {{P::UEQ, P::ONE},
                                              {P::UGT, P::OLE},
                                              {P::UGE, P::OLT},
                                              {P::ULT, P::OGE},
                                              {P::ULE, P::OGT},
                                              {P::UNO, P::ORD},
                                              {P::AlwaysTrue, P::AlwaysFalse}};
    return (x[0].lanes == 1 ? "!" : "~") +
           group(compare(kOpposites.at(predicate), x));
  }
}

Text Syntax::select(const Expr &condition, const Expr &a, const Expr &b) {
  Text type = typeName(a.element, a.lanes);
  if (condition.lanes == 1) {
    Text text = format("{0} ? {1} : {2}", group(condition.text), group(a.text),
                       group(b.text));
    bool isPromoted = a.lanes == 1 && a.element.isInteger() && !a.isBool() &&
                      a.element.getIntOrFloatBitWidth() < 32;
    bool isLiteral = a.lanes == 1 && a.element.isIndex() && a.known && b.known;
    return isPromoted || isLiteral ? castTo(type, text) : text;
  }
  Text bits = typeName(a.element, a.lanes, Signed), name = "select_" + type;
  prelude.macros[name] = format(
      "#define {0}(m, a, b) (({1})(((m) & ({2})(a)) | (~(m) & ({2})(b))))",
      name, type, bits);
  Text mask = bits == typeName(condition.element, a.lanes)
                  ? condition.text
                  : resize(condition.text, a.element, a.lanes, Signed);
  return format("{0}({1}, {2}, {3})", name, mask, a.text, b.text);
}

/// `sign` is that of whichever side is an integer.
Text Syntax::convert(Sign sign, const Expr &x, Type to) {
  if (x.element.isF16() || to.isF16())
    return convertHalf(x, to);
  Text type = typeName(to, x.lanes), from = as(sign, x);
  Sign toSign = isa<FloatType>(x.element) ? sign : Stored;
  if (x.lanes == 1 && to.isInteger(1))
    return "(int)" + group(from + " & 1");
  if (x.lanes == 1)
    return castTo(type, toSign == Signed ? castTo(typeName(to, 1, Signed), from)
                                         : from);
  if (x.isBool())
    from = sign == Signed ? x.text : "-" + group(x.text);
  if (to.isInteger(1))
    return "-(" + resize(from, to, x.lanes, Stored) + " & 1)";
  Text text = resize(from, to, x.lanes, toSign);
  return toSign == Stored ? text : castTo(type, text);
}

Text Syntax::bitcast(const Expr &x, Type to) {
  Text from = typeName(x.element, x.lanes), type = typeName(to, x.lanes);
  if (from == type || x.lanes > 1)
    return castTo(type, x.text);
  if (isOnGpu) {
    StringRef name = to.isF32()          ? "__uint_as_float"
                     : to.isF64()        ? "__longlong_as_double"
                     : x.element.isF32() ? "__float_as_uint"
                                         : "(uint64_t)__double_as_longlong";
    return format("{0}({1})", name, x.text);
  }
  Text name = format("{0}_as_{1}", StringRef(from).split('_').first,
                     StringRef(type).split('_').first);
  prelude.macros[name] = format("static inline {0} {1}({2} a) {{\n  {0} b;\n"
                                "  memcpy(&b, &a, sizeof b);\n  return b;\n}",
                                type, name, from);
  return format("{0}({1})", name, x.text);
}

/// `size` with the sign of `sign`, or positive without one.
Text Syntax::copySign(const Expr &size, const Expr *sign) {
  StringRef suffix = size.element.isF32() ? "f" : "";
  if (size.lanes == 1)
    return sign ? format("copysign{0}({1}, {2})", suffix, size.text, sign->text)
                : format("fabs{0}({1})", suffix, size.text);
  Text bits = typeName(size.element, size.lanes, Signed);
  Text limit = format("INT{0}_", size.element.getIntOrFloatBitWidth());
  Text text = format("{0} & {1}MAX", castTo(bits, size.text), limit);
  if (sign)
    text =
        format("({0}) | ({1} & {2}MIN)", text, castTo(bits, sign->text), limit);
  return castTo(typeName(size.element, size.lanes), text);
}

Text Syntax::operation(Operation *op, Operands x, Type result) {
  using namespace arith;
  auto whole = [&](Sign sign, StringRef symbol) {
    return [=, this](Operation *) { return integerOp(sign, symbol, x); };
  };
  auto real = [&](StringRef symbol) {
    return [=](Operation *) {
      return format("{0} {1} {2}", group(x[0].text), symbol, group(x[1].text));
    };
  };
  auto multiply = [&](Operation *op) { // nvcc would fuse `*` with a later sum.
    return isOnGpu ? format("__{0}mul_rn({1}, {2})", result.isF32() ? "f" : "d",
                            x[0].text, x[1].text)
                   : real("*")(op);
  };
  auto pick = [&](Sign sign, StringRef symbol) {
    return [=, this](Operation *) {
      Type i1 = IntegerType::get(result.getContext(), 1);
      return select({compare(sign, symbol, x), i1, x[0].lanes}, x[0], x[1]);
    };
  };
  auto to = [&](Sign sign) {
    return [=, this](Operation *) { return convert(sign, x[0], result); };
  };
  auto libm = [&](StringRef name) {
    return [=, this](Operation *) { return function(name, x); };
  };
  auto larger = [&](Operation *) { // Only a GPU's scalars come here.
    return format("fmax{0}({1}, {2})", result.isF32() ? "f" : "", x[0].text,
                  x[1].text);
  };
  auto compareIntegers = [&](CmpIOp op) {
    constexpr const char *kSymbols[] = {"==", "!=", "<",  "<=", ">",
                                        ">=", "<",  "<=", ">",  ">="};
    auto index = static_cast<int>(op.getPredicate());
    return compare(index < 2   ? Stored
                   : index < 6 ? Signed
                               : Unsigned,
                   kSymbols[index], x);
  };
  Sign sum = op->hasAttr(cuda::attrs::kWraps) ? Unsigned : Stored;
  // clang-format off
  return llvm::TypeSwitch<Operation *, Text>(op)
      .Case<AddIOp>(whole(sum, "+"))         .Case<AddFOp>(real("+"))
      .Case<SubIOp>(whole(Stored, "-"))      .Case<SubFOp>(real("-"))
      .Case<MulIOp>(whole(sum, "*"))         .Case<MulFOp>(multiply)
      .Case<DivSIOp>(whole(Signed, "/"))     .Case<DivFOp>(real("/"))
      .Case<DivUIOp>(whole(Unsigned, "/"))   .Case<RemSIOp>(whole(Signed, "%"))
      .Case<RemUIOp>(whole(Unsigned, "%"))   .Case<AndIOp>(whole(Stored, "&"))
      .Case<OrIOp>(whole(Stored, "|"))       .Case<XOrIOp>(whole(Stored, "^"))
      .Case<ShLIOp>(whole(result.isIndex() ? Unsigned : Stored, "<<"))
      .Case<ShRSIOp>(whole(Signed, ">>"))    .Case<ShRUIOp>(whole(Unsigned, ">>"))
      .Case<MinSIOp>(pick(Signed, "<"))      .Case<MaxSIOp>(pick(Signed, ">"))
      .Case<MinUIOp>(pick(Unsigned, "<"))    .Case<MaxUIOp>(pick(Unsigned, ">"))
      .Case<math::FloorOp>(libm("floor"))    .Case<math::CeilOp>(libm("ceil"))
      .Case<math::RoundEvenOp>(libm("rint")) .Case<math::SqrtOp>(libm("sqrt"))
      .Case<MaxNumFOp>(larger)
      .Case<ExtSIOp, IndexCastOp, SIToFPOp, FPToSIOp>(to(Signed))
      .Case<ExtUIOp, IndexCastUIOp, UIToFPOp, FPToUIOp>(to(Unsigned))
      .Case<TruncIOp, ExtFOp, TruncFOp>(to(Stored))
      .Case<CmpIOp>(compareIntegers)
      .Case([&](CmpFOp op) { return compare(op.getPredicate(), x); })
      .Case([&](SelectOp) { return select(x[0], x[1], x[2]); })
      .Case([&](BitcastOp) { return bitcast(x[0], result); })
      .Case([&](NegFOp) { return "-" + group(x[0].text); })
      .Case([&](math::FmaOp) { return multiplyAdd(x); })
      .Case([&](math::AbsFOp) { return copySign(x[0], nullptr); })
      .Case([&](math::CopySignOp) { return copySign(x[0], &x[1]); })
      .DefaultUnreachable("verified and expanded kernel IR has no other op");
  // clang-format on
}

Expr Syntax::apply(Operation *op, ArrayRef<Expr> operands, int64_t lanes) {
  Type result = getElementTypeOrSelf(op->getResult(0));
  // Arithmetic would not keep the bits of a bool's lane alike.
  bool isBoolArithmetic =
      result.isInteger(1) && operands[0].isBool() &&
      !isa<arith::AndIOp, arith::OrIOp, arith::XOrIOp, arith::SelectOp>(op);
  if (lanes == 1 || !isBoolArithmetic)
    return {operation(op, operands, result), result, lanes};
  return fromLanes(result, lanes, [&](int64_t i) {
    return operation(
        op, llvm::map_to_vector(operands, [&](auto &x) { return lane(x, i); }),
        result);
  });
}

} // namespace onnxc::emit::c
