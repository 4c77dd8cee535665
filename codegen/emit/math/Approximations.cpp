//===- Approximations.cpp - Transcendental functions of f32 ---------------===//
//
// Each polynomial is a minimax fit of the relative error, on the range that the
// argument is reduced to. `minimum` and `maximum` give their second operand for
// a NaN, so clamps here pass a NaN on, and the arithmetic does the rest.
//
//===----------------------------------------------------------------------===//

#include "codegen/emit/math/Approximations.h"

#include "dialects/cuda/Lanes.h"

#include <numbers>

using namespace mlir;
using namespace onnxc::kernel;

namespace onnxc::emit::approximate {
namespace {

constexpr int kMantissaBits = 23;
/// Adding this leaves an f32 rounded to an integer, in its low bits.
constexpr double kRounder = 0x1.8p23;
/// The first has few bits, so that small multiples of it are exact.
constexpr double kLn2High = 0x1.62e4p-1, kLn2Low = std::numbers::ln2 - kLn2High;

Val bitsOf(Val x) { return x.bitcast(x.code().getI32Type()); }
Val floatOf(Val bits) { return bits.bitcast(bits.code().getF32Type()); }

bool isOnGpu(Val x) {
  Region *region = x.code().getInsertionBlock()->getParent();
  auto function = region->getParentOfType<func::FuncOp>();
  return function && cuda::isKernel(function);
}

/// For `below` of at least 1. On a GPU it may be two ulp out.
Val quotient(Val above, Val below) {
  return isOnGpu(above)
             ? above * cuda::approximate(cuda::Function::Reciprocal, below)
             : above / below;
}

/// x = n ln 2 + rest, with |rest| <= ln 2 / 2.
struct Reduced {
  Val rest;
  /// 2^(n + bias - 127), which is zero for n = -bias.
  Val power;
};

/// The usual bias gives 2^(n - 1), which exists for n = 128 too.
Reduced reduce(Val x, const Arg &biasedRounder = kRounder + 126) {
  Val rounded = fma(x, std::numbers::log2e, biasedRounder);
  Val n = rounded - biasedRounder;
  return {fma(n, -kLn2Low, fma(n, -kLn2High, x)),
          floatOf(bitsOf(rounded) << kMantissaBits)};
}

/// 2 e^r, for a reduced argument.
Val twiceExp(Val r) {
  return polynomial(
      r,
      {1, 0.999999702, 0.499991477, 0.166676372, 0.0418980196, 0.00829029735},
      /*scale=*/2);
}

/// (e^r - 1 - r) / r^2
constexpr double kExpm1Tail[] = {0.49999997, 0.166665435, 0.0416672006,
                                 0.00836652704, 0.00138825201};

/// The logarithm of `x`, plus a `correction` that is small beside it.
Val logPlus(Val x, Val correction) {
  constexpr int32_t kRootHalf = 0x3f3504f3;
  // x = 2^n (1 + f), with 1 + f between the roots of 1/2 and 2.
  Val isTiny = x < 0x1p-126;
  Val bits = bitsOf(select(isTiny, x * 0x1p23, x));
  Val exponent = (bits - kRootHalf) >> kMantissaBits;
  Val f = floatOf(bits - (exponent << kMantissaBits)) - 1;
  Val n = select(isTiny, exponent - 23, exponent).to(x.elementType());
  Val tail =
      polynomial(f, {-0.499999911, 0.333339512, -0.250017554, 0.199620724,
                     -0.165705085, 0.149179742, -0.143075213, 0.087348409});
  Val small = correction ? fma(n, kLn2Low, correction) : n * kLn2Low;
  Val result = fma(n, kLn2High, fma(f * f, tail, small) + f);
  return logOrSpecial(x, result);
}

/// sin(x + phase * pi). The reduction is in f64, where it loses nothing.
Val sine(Val x, double phase) {
  constexpr double kPiHigh = 0x1.921fb544p1, kPiLow = 0x1.0b4611a626331p-33;
  constexpr double kWideRounder = 0x1.8p52;
  Code &code = x.code();
  Val wide = x.to(code.getF64Type());
  Val turns = phase ? fma(wide, std::numbers::inv_pi, phase)
                    : wide * std::numbers::inv_pi;
  Val rounded = turns + kWideRounder;
  Val n = phase ? rounded - kWideRounder - phase : rounded - kWideRounder;
  Val r = fma(n, -kPiLow, fma(n, -kPiHigh, wide)).to(x.elementType());
  Val square = r * r;
  Val tail = polynomial(
      square, {-0.166666597, 0.00833306648, -0.000198095906, 2.60575075e-06});
  Val result = withSign(clamp(fma(r * square, tail, r), -1, 1), r);
  Val isOdd = rounded.bitcast(code.getI64Type()).to(code.getI32Type()) << 31;
  return floatOf(bitsOf(result) ^ isOdd);
}

/// For a GPU, where an exponential costs little and an exact quotient much.
Val tanhByExp(Val x) {
  Val square = x * x, size = magnitude(x);
  Val tail = polynomial(
      square, {-0.333325982, 0.133131161, -0.0522117987, 0.0156126199});
  Val power =
      cuda::approximate(cuda::Function::Exp2, size * (2 * std::numbers::log2e));
  Val large =
      fma(cuda::approximate(cuda::Function::Reciprocal, power + 1), -2, 1);
  return withSign(select(size < 0.6, fma(size * square, tail, size), large), x);
}

} // namespace

Val magnitude(Val x) { return x.code().make<math::AbsFOp>(x.value()); }

Val withSign(Val size, Val sign) {
  return size.code().make<math::CopySignOp>(size.value(), sign.value());
}

Val clamp(Val x, double low, double high) {
  return minimum(high, maximum(low, x));
}

Val polynomial(Val x, ArrayRef<double> coefficients, double scale) {
  Val sum = x.code().get(coefficients.back() * scale, x.type());
  for (double coefficient : llvm::reverse(coefficients.drop_back()))
    sum = fma(sum, x, coefficient * scale);
  return sum;
}

Val logOrSpecial(Val x, Val ordinary) {
  return select((x > 0) & (x < kInfinity), ordinary,
                select(equal(x, 0), -kInfinity, select(x < 0, kNaN, x)));
}

Val expOrZero(Val x) {
  if (isOnGpu(x))
    return cuda::approximate(cuda::Function::Exp2, x * std::numbers::log2e);
  auto [r, halfPower] = reduce(clamp(x, -87.3, 89));
  return halfPower * twiceExp(r);
}

/// A small result is computed 2^25 times too large, and then scaled down. Far
/// below the subnormals the power is exactly zero, so that a masked score does
/// not take the slow path of a product that underflows.
Val exp(Val x) {
  constexpr int kLift = 25;
  constexpr double kDrop = 0x1p-25;
  if (isOnGpu(x)) {
    Val exponent = x * std::numbers::log2e, isTiny = exponent < -126;
    Val power = cuda::approximate(cuda::Function::Exp2,
                                  select(isTiny, exponent + kLift, exponent));
    return select(isTiny, power * kDrop, power);
  }
  auto ifNegative = [&, isNegative = x < 0](double then, double otherwise) {
    return select(isNegative, x.code().get(then, x.type()), otherwise);
  };
  auto [r, power] = reduce(clamp(x, -104.6, 89),
                           ifNegative(kRounder + 126 + kLift, kRounder + 126));
  return power * twiceExp(r) * ifNegative(kDrop, 1);
}

/// Activations spend much of their time here, so it takes fewer steps and
/// constants than exp: the rest is in powers of two, and 2^128 is infinity.
Val logistic(Val above, Val x) {
  if (isOnGpu(x))
    return quotient(above, 1 + expOrZero(-x));
  constexpr double kBiased = kRounder + 127;
  x = clamp(x, -88.5, 30);
  Val rounded = fma(x, -std::numbers::log2e, kBiased);
  Val rest = fma(x, -std::numbers::log2e, kBiased - rounded);
  Val power = polynomial(rest, {1, 0.693146974, 0.240222412, 0.0555073403,
                                0.00967153348, 0.00132646994});
  return above / fma(floatOf(bitsOf(rounded) << kMantissaBits), power, 1);
}

Val expm1(Val x) {
  auto [r, halfPower] = reduce(clamp(x, -20, 89));
  Val small = r * fma(r, polynomial(r, kExpm1Tail), 1);
  return fma(halfPower, small, -(0.5 - halfPower)) * 2;
}

/// m / (m + 2) for m = e^2x - 1, which is exactly -1 and 1 at the ends.
Val tanh(Val x) {
  if (isOnGpu(x))
    return tanhByExp(x);
  constexpr double kBiased = kRounder + 127;
  x = clamp(x, -10, 10);
  Val rounded = fma(x, 2 * std::numbers::log2e, kBiased);
  Val power = floatOf(bitsOf(rounded) << kMantissaBits);
  // 2x = n ln 2 + 2h. One step will do: the larger n is, the flatter is tanh.
  Val h = fma(rounded - kBiased, -std::numbers::ln2 / 2, x);
  SmallVector<double> coefficients = {2};
  for (auto [i, coefficient] : llvm::enumerate(kExpm1Tail))
    coefficients.push_back(coefficient * (4 << i));
  Val m = fma(power, h * polynomial(h, coefficients), -(1 - power));
  return m / (m + 2);
}

/// The quotient passes 1 before the clamp, so the ends are exact.
Val erf(Val x) {
  x = clamp(x, -4.125, 4.125);
  Val square = x * x;
  Val above =
      polynomial(square, {1.12837911, 0.190407008, 0.0527487993, 0.00376564148,
                          0.000284883572, 2.05008678e-06});
  Val below = polynomial(square, {1, 0.502076566, 0.114109337, 0.014969266,
                                  0.00116254203, 3.80917554e-05});
  return clamp(quotient(x * above, below), -1, 1);
}

Val log(Val x) { return logPlus(x, {}); }

/// Makes up for what rounding took from 1 + x.
Val log1p(Val x) {
  Val sum = x + 1;
  return select(equal(sum, 1), x, logPlus(sum, (x - (sum - 1)) / sum));
}

Val sin(Val x) { return sine(x, 0); }
Val cos(Val x) { return sine(x, 0.5); }

} // namespace onnxc::emit::approximate
