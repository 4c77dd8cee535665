//===- Functions.cpp - The scalar functions of nn.map, as kernel IR -------===//

#include "dialects/kernel/Code.h"

#include "mlir/IR/Matchers.h"

#include <cmath>

using namespace mlir;
using onnxc::nn::Fn;

namespace onnxc::kernel {

template <typename Op, typename... Vs>
static Val call(Val first, Vs... rest) {
  return first.code().make<Op>(first.value(), rest.value()...);
}

//===----------------------------------------------------------------------===//
// Casts
//===----------------------------------------------------------------------===//

/// Saturates, and takes NaN to 0: the bare instruction is undefined there.
static Val floatToInt(Val x, Type to) {
  Code &code = x.code();
  int width = std::max(int(to.getIntOrFloatBitWidth()), 32);
  bool isUnsigned = to.isUnsignedInteger(width);
  double limit = std::ldexp(1, isUnsigned ? width : width - 1);
  Val inside =
      select(equal(x, x) & (x < limit), maximum(x, isUnsigned ? 0 : -limit), 0);
  Val whole = inside.to(code.getIntegerType(width), isUnsigned);
  int64_t largest = isUnsigned ? -1 : llvm::maxIntN(width);
  return select(x >= limit, largest, whole).to(registerType(to));
}

static Val convert(Val x, Type from, Type to) {
  Code &code = x.code();
  Type i32 = code.getI32Type(), i16 = code.getI16Type();
  if (from.isBF16())
    return (x.to(i32, /*isUnsigned=*/true) << 16).bitcast(to);
  if (to.isBF16()) {
    Val bits = x.bitcast(i32), rounded = bits + 0x7fff + ((bits >> 16) & 1);
    return (select(equal(x, x), rounded, bits | 0x400000) >> 16).to(i16);
  }
  if (from.isF16())
    return x.bitcast(from).to(to);
  if (to.isF16())
    return x.to(to).bitcast(i16);
  if (isa<FloatType>(from) && to.isInteger() && !to.isInteger(1))
    return floatToInt(x, to);
  return x.to(registerType(to), from.isUnsignedInteger());
}

/// Beside 1.5 * 2^23 the last place of an f32 is 1, so adding that rounds, and
/// leaves the integer in the low bits.
static Val quantize(Val scale, Val zero, Val x, Type to) {
  constexpr int32_t kShiftBits = 0x4b400000;
  Type i32 = x.code().getI32Type();
  bool isUnsigned = to.isUnsignedInteger();
  int64_t span = int64_t(1) << to.getIntOrFloatBitWidth();
  int64_t least = isUnsigned ? 0 : -span / 2;
  Val shifted = maximum(x / scale, -0x1p22) + 0x1.8p23;
  Val rounded = shifted.bitcast(i32) + (zero.to(i32, isUnsigned) - kShiftBits);
  return minimum(maximum(rounded, least), least + span - 1)
      .to(registerType(to));
}

static Val dequantize(Val scale, Val zero, Val codes, Type from) {
  Type wide = codes.code().getIntegerType(from.isInteger(64) ? 64 : 32);
  bool isUnsigned = from.isUnsignedInteger();
  Val steps = (codes.to(wide, isUnsigned) - zero.to(wide, isUnsigned))
                  .to(scale.elementType());
  return steps * scale;
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

static Val extremum(Fn fn, Val a, Val b) {
  auto pick = fn == Fn::Min ? minimum : maximum;
  // These give their second operand for a NaN, so one test can be left out.
  auto isNumber = [](Val x) {
    APFloat value(0.0);
    return matchPattern(x.value(), m_ConstantFloat(&value)) && !value.isNaN();
  };
  if (isNumber(a) || isNumber(b))
    return isNumber(a) ? pick(a, b) : pick(b, a);
  return select(equal(a, a), pick(a, b), a);
}

static Val applyToFloats(Fn fn, Val a, Val b) {
  // clang-format off
  switch (fn) {
  case Fn::Abs: return call<math::AbsFOp>(a);
  case Fn::Floor: return call<math::FloorOp>(a);
  case Fn::Ceil: return call<math::CeilOp>(a);
  case Fn::Round: return call<math::RoundEvenOp>(a);
  case Fn::Sqrt: return call<math::SqrtOp>(a);
  case Fn::Exp: return call<math::ExpOp>(a);
  case Fn::Expm1: return call<math::ExpM1Op>(a);
  case Fn::Log: return call<math::LogOp>(a);
  case Fn::Log1p: return call<math::Log1pOp>(a);
  case Fn::Erf: return call<math::ErfOp>(a);
  case Fn::Tanh: return call<math::TanhOp>(a);
  case Fn::Sin: return call<math::SinOp>(a);
  case Fn::Cos: return call<math::CosOp>(a);
  case Fn::Tan: return call<math::TanOp>(a);
  case Fn::Asin: return call<math::AsinOp>(a);
  case Fn::Acos: return call<math::AcosOp>(a);
  case Fn::Atan: return call<math::AtanOp>(a);
  case Fn::Sinh: return call<math::SinhOp>(a);
  case Fn::Cosh: return call<math::CoshOp>(a);
  case Fn::Asinh: return call<math::AsinhOp>(a);
  case Fn::Acosh: return call<math::AcoshOp>(a);
  case Fn::Atanh: return call<math::AtanhOp>(a);
  case Fn::Pow: return call<math::PowFOp>(a, b);
  case Fn::Sigmoid: return 1 / (1 + call<math::ExpOp>(-a));
  case Fn::Softplus:
    return maximum(0, a) + call<math::Log1pOp>(call<math::ExpOp>(-call<math::AbsFOp>(a)));
  case Fn::Div: return a / b;
  case Fn::Rem: return a % b;
  case Fn::Less: return a < b;
  case Fn::LessEqual: return a <= b;
  default: return extremum(fn, a, b);
  }
  // clang-format on
}

/// Keeps from the instruction the divisors that would make it trap.
static Val divideInts(Fn fn, Val a, Val b, bool isUnsigned) {
  Val isZero = equal(b, 0);
  if (isUnsigned) {
    Val safe = select(isZero, 1, b);
    return fn == Fn::Rem ? call<arith::RemUIOp>(a, safe)
                         : select(isZero, 0, call<arith::DivUIOp>(a, safe));
  }
  Val special = isZero | equal(b, -1), safe = select(special, 1, b);
  return fn == Fn::Rem ? a % safe : select(special, a * b, a / safe);
}

static Val applyToInts(Fn fn, Val a, Val b, bool isUnsigned) {
  Code &code = a.code();
  auto below = [&](Val x, Val y) {
    return code.make<arith::CmpIOp>(arith::CmpIPredicate::ult, x.value(),
                                    y.value());
  };
  Val width = code.get(a.elementType().getIntOrFloatBitWidth(), a.type());
  auto amount = [&] { return call<arith::MinUIOp>(b, width - 1); };
  // clang-format off
  switch (fn) {
  case Fn::Abs: return isUnsigned ? a : maximum(a, -a);
  case Fn::Not: return ~a;
  case Fn::And: return a & b;
  case Fn::Or: return a | b;
  case Fn::Xor: return a ^ b;
  case Fn::Min: return isUnsigned ? call<arith::MinUIOp>(a, b) : minimum(a, b);
  case Fn::Max: return isUnsigned ? call<arith::MaxUIOp>(a, b) : maximum(a, b);
  case Fn::Less: return isUnsigned ? below(a, b) : a < b;
  case Fn::LessEqual: return isUnsigned ? ~below(b, a) : a <= b;
  case Fn::ShiftLeft: return select(below(b, width), a << amount(), 0);
  case Fn::ShiftRight:
    return isUnsigned ? select(below(b, width), call<arith::ShRUIOp>(a, amount()), 0) : a >> amount();
  default: return divideInts(fn, a, b, isUnsigned);
  }
  // clang-format on
}

Val apply(Fn fn, ValsRef operands, Type from, Type to) {
  if (fn == Fn::Select)
    return select(operands[0], operands[1], operands[2]);
  if (fn == Fn::Fma)
    return fma(operands[0], operands[1], operands[2]);
  if (fn == Fn::Quantize)
    return quantize(operands[0], operands[1], operands[2], to);
  if (fn == Fn::Dequantize)
    return dequantize(operands[0], operands[1], operands[2], from);
  int64_t lanes = std::max(operands.front().lanes(), operands.back().lanes());
  Val a = operands.front().spread(lanes), b = operands.back().spread(lanes);
  // clang-format off
  switch (fn) {
  case Fn::Cast: case Fn::Narrow: return convert(a, from, to);
  case Fn::Bitcast:
    return from.isInteger(1) || to.isInteger(1) ? a.to(registerType(to)) : a.bitcast(registerType(to));
  case Fn::Neg: return -a;
  case Fn::Add: return a + b;
  case Fn::Sub: return a - b;
  case Fn::Mul: return a * b;
  case Fn::Equal: return equal(a, b);
  default: break;
  }
  // clang-format on
  if (isa<FloatType>(from))
    return applyToFloats(fn, a, b);
  return applyToInts(fn, a, b, from.isUnsignedInteger() || from.isInteger(1));
}

} // namespace onnxc::kernel
