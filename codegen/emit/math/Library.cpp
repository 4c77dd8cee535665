//===- Library.cpp - libm's functions for a GPU and a .wasm ---------------===//
//
// They are rare in models, so each is written once, in f64, for accuracy and
// not for speed: the polynomials are Taylor's.
//
//===----------------------------------------------------------------------===//

#include "codegen/emit/math/Approximations.h"
#include "codegen/target/Target.h"
#include "dialects/cuda/Lanes.h"

#include "llvm/TargetParser/Triple.h"

#include <cmath>
#include <numbers>

using namespace mlir;
using namespace onnxc::kernel;
using std::numbers::ln2, std::numbers::pi;

namespace onnxc::emit::approximate {
namespace {

constexpr int kMantissaBits = 52;
/// What f64 lacks of ln 2 and of pi / 2.
constexpr double kLn2Low = 0x1.abc9e3b39803fp-56;
constexpr double kHalfPiLow = 0x1.1a62633145c07p-54;

Val nearestWhole(Val x) { return x.code().make<math::RoundEvenOp>(x.value()); }
Val root(Val x) { return x.code().make<math::SqrtOp>(x.value()); }
Val bitsOf(Val x) { return x.bitcast(x.code().getI64Type()); }
Val doubleOf(Val bits) { return bits.bitcast(bits.code().getF64Type()); }

/// The sum of term(k) x^k for k below `count`.
Val series(Val x, int count, function_ref<double(int)> term) {
  return polynomial(x, llvm::map_to_vector(llvm::seq(count), term));
}

double inverseFactorial(int n) {
  return 1 / llvm::product_of(llvm::seq_inclusive(1, std::max(n, 1)), 1.0);
}

/// A number of twice the precision: `high`, and what rounding took from it.
struct Pair {
  Val high, low;
};

Pair exactSum(const Arg &a, const Arg &b) {
  Val sum = a + b, part = sum - a;
  return {sum, (a - (sum - part)) + (b - part)};
}

/// Two parts of 26 bits each, whose products are exact.
Pair halvesOf(Val x) {
  Val high = doubleOf((bitsOf(x) + (1 << 26)) & -(1 << 27));
  return {high, x - high};
}

/// a b + c without the instruction, by Dekker's product. The result is exact
/// whenever an f64 can hold it, which is what the functions here rely on.
Val fusedInSoftware(Val a, Val b, Val c) {
  // A product near the largest f64 is first scaled away from overflow.
  Val isHuge = magnitude(a * b) > 0x1p900, one = a.code().get(1, a.type());
  Val scale = select(isHuge, 0x1p-32, one);
  a = a * scale;
  b = b * scale;
  Pair x = halvesOf(a), y = halvesOf(b);
  Val product = a * b;
  Val error = x.high * y.high - product + x.high * y.low + x.low * y.high +
              x.low * y.low;
  Pair sum = exactSum(product, c * scale * scale);
  Val rest = sum.low + error;
  Val counts = (magnitude(rest) > 0) & (magnitude(rest) < kInfinity);
  return select(counts, sum.high + rest, sum.high) *
         select(isHuge, 0x1p64, one);
}

/// a b + c, without rounding the product. WebAssembly has no such instruction.
Val fused(Val a, const Arg &b, const Arg &c) {
  Code &code = a.code();
  Target target = Target::of(code.getInsertionBlock()->getParentOp());
  if (!llvm::Triple(target.triple).isWasm())
    return fma(a, b, c);
  return fusedInSoftware(a, code.get(b, a.type()), code.get(c, a.type()));
}

Pair exactProduct(Val a, const Arg &b) {
  // A plain product could be fused, unrounded, into a later sum.
  Val product = fused(a, b, 0);
  return {product, fused(a, b, -product)};
}

//===----------------------------------------------------------------------===//
// Exponentials and logarithms
//===----------------------------------------------------------------------===//

/// e^x = 2^n (1 + rest + tail), where the tail is much the smallest.
struct Exponential {
  Val n, rest, tail;
};

Exponential exponential(Val x, Val low = {}) {
  x = clamp(x, -750, 750);
  Val n = nearestWhole(x * std::numbers::log2e), rest = fused(n, -ln2, x);
  Val tail = rest * rest *
             series(rest, 13, [](int k) { return inverseFactorial(k + 2); });
  Val slip = low ? fused(n, -kLn2Low, low) : n * -kLn2Low;
  return {n, rest, fused(slip, 1 + rest + tail, tail)};
}

/// For a whole `n` from -1022 to 1023.
Val powerOfTwo(Val n) {
  return doubleOf(bitsOf(n + (0x1.8p52 + 1023)) << kMantissaBits);
}

/// Two steps reach the subnormal numbers, and infinity.
Val evaluate(const Exponential &e, int shift = 0) {
  auto [high, low] = exactSum(1, e.rest);
  Val half = nearestWhole(e.n * 0.5);
  return (high + (low + e.tail)) * powerOfTwo(half) *
         powerOfTwo(e.n - half + shift);
}

Val wideExp(Val x) { return evaluate(exponential(x)); }

Val wideExpm1(Val x) {
  auto [n, rest, tail] = exponential(clamp(x, -40, 710));
  Val halfPower = powerOfTwo(n - 1);
  return withSign(fused(halfPower, rest + tail, halfPower - 0.5) * 2, x);
}

/// For x = 2^n m it is n ln 2 + 2 atanh(s), where s = (m - 1) / (m + 1).
Pair logarithm(Val x) {
  constexpr int64_t kRootHalf = 0x3fe6a09e667f3bcd;
  Val isTiny = x < 0x1p-1022, bits = bitsOf(select(isTiny, x * 0x1p54, x));
  Val exponent = (bits - kRootHalf) >> kMantissaBits;
  Val m = doubleOf(bits - (exponent << kMantissaBits));
  Val n = select(isTiny, exponent - 54, exponent).to(x.elementType());
  Pair below = exactSum(m, 1);
  Val s = (m - 1) / below.high, square = s * s;
  Val slip = fused(-s, below.low, fused(-s, below.high, m - 1)) / below.high;
  Val tail =
      s * square * series(square, 12, [](int k) { return 2.0 / (2 * k + 3); });
  Pair whole = exactProduct(n, ln2), sum = exactSum(whole.high, s + s);
  Pair result = exactSum(sum.high, fused(n, kLn2Low, whole.low) + sum.low +
                                       fused(2 * slip, 1 + square, tail));
  return {logOrSpecial(x, result.high), result.low};
}

Val wideLog(Val x) { return logarithm(x).high; }

Val wideLog1p(Val x) {
  Pair sum = exactSum(1, x), log = logarithm(sum.high);
  Val isOrdinary = (sum.high > 0) & (x < kInfinity);
  Val result =
      select(isOrdinary, log.high + (log.low + sum.low / sum.high), log.high);
  return select(equal(sum.high, 1), x, result);
}

Val widePow(Val x, Val y) {
  Pair log = logarithm(magnitude(x)), product = exactProduct(y, log.high);
  Val size = evaluate(
      exponential(product.high, select(magnitude(product.high) < 750,
                                       fused(y, log.low, product.low), 0)));
  auto isWhole = [](Val z) { return equal(nearestWhole(z), z); };
  Val result = select(isWhole(y) & ~isWhole(y * 0.5), withSign(size, x), size);
  Val isOne = equal(y, 0) | equal(x, 1) |
              (equal(x, -1) & equal(magnitude(y), kInfinity));
  Val isComplex = (x < 0) & (x > -kInfinity) & ~isWhole(y);
  return select(isOne, 1, select(isComplex, kNaN, result));
}

//===----------------------------------------------------------------------===//
// Hyperbolic functions, and erf
//===----------------------------------------------------------------------===//

/// e^|x| / 2, which is finite for a little longer than e^|x|.
Val halfExp(Val x) { return evaluate(exponential(magnitude(x)), -1); }

Val wideCosh(Val x) {
  Val half = halfExp(x);
  return half + 0.25 / half;
}

Val wideSinh(Val x) {
  Val m = wideExpm1(magnitude(x));
  return withSign(select(m < 0x1p60, (m + m / (m + 1)) * 0.5, halfExp(x)), x);
}

Val wideTanh(Val x) {
  Val m = wideExpm1(2 * minimum(20, magnitude(x)));
  return withSign(m / (m + 2), x);
}

/// ln(1 + `near`); or ln(2 `size`), where that is too large to be squared.
Val area(Val size, Val near) {
  Val isLarge = size > 0x1p60, log = wideLog1p(select(isLarge, size, near));
  return select(isLarge, log + ln2, log);
}

Val wideAsinh(Val x) {
  Val a = magnitude(x);
  return withSign(area(a, a + a * a / (1 + root(fused(a, a, 1)))), x);
}

Val wideAcosh(Val x) {
  Val t = x - 1;
  return select(x < 1, kNaN, area(x, t + root(t * (t + 2))));
}

Val wideAtanh(Val x) {
  Val a = magnitude(x);
  return withSign(wideLog1p(2 * a / (1 - a)) * 0.5, x);
}

/// 2 / sqrt(pi) e^-xx x (1 + 2xx / 3 (1 + 2xx / 5 (...))), all of one sign.
Val wideErf(Val x) {
  constexpr int64_t kTerms = 104;
  constexpr double kSaturated = 5.93;
  Code &code = x.code();
  Val a = minimum(kSaturated, magnitude(x)), square = fused(a, a, 0);
  Val sum =
      code.loop(kTerms, {code.get(1, x.type())}, [&](Extent i, ValsRef s) {
        Val divisor = code.get(2 * (kTerms - i) + 1, x.type());
        return Vals{fused(s[0], 2 * square / divisor, 1)};
      })[0];
  Val size = a * (sum * wideExp(-square) * (2 * std::numbers::inv_sqrtpi));
  return withSign(select(a >= kSaturated, 1, minimum(1, size)), x);
}

//===----------------------------------------------------------------------===//
// Trigonometry
//===----------------------------------------------------------------------===//

/// 2 / pi, 52 bits at a time, as far as the largest f64 needs.
constexpr int64_t kTwoOverPi[] = {
    0xa2f9836e4e441, 0x529fc2757d1f5, 0x34ddc0db62959, 0x93c439041fe51,
    0x63abdebbc561b, 0x7246e3a424dd2, 0xe006492eea09d, 0x1921cfe1deb1c,
    0xb129a73ee8823, 0x5f52ebb4484e9, 0x9c7026b45f7e4, 0x13991d6398353,
    0x39f49c845f8bb, 0xdf9283b1ff897, 0xffde05980fef2, 0xf118b5a0a6d1f,
    0x6d367ecf27cb0, 0x9b74f463f669e, 0x5fea2d7527bac, 0x7ebe5f17b3d07,
    0x39f78a5292ea6, 0xbfb5fb11f8d5d};

/// x = quarters pi / 2 + rest, but for whole turns, after Payne and Hanek.
class Angle {
public:
  explicit Angle(Val x);
  /// The sine of x and so many more quarter turns.
  Val sine(int more) const {
    Val n = quarters + more;
    Val size = select(equal(n & 1, 0), sinOfRest, cosOfRest);
    return select(equal(n & 2, 0), size, -size);
  }

private:
  Val quarters, sinOfRest, cosOfRest;
};

Angle::Angle(Val x) {
  constexpr int kScale = 200; // Without it the last parts would underflow.
  constexpr size_t kPartsForF32 = 5;
  ArrayRef<int64_t> parts = kTwoOverPi;
  if (x.value().getDefiningOp<arith::ExtFOp>())
    parts = parts.take_front(kPartsForF32);
  Val scaled = x * std::ldexp(1, -kScale), zero = x.code().get(0, x.type());
  Pair sum = {zero, zero};
  for (auto [i, part] : llvm::enumerate(parts)) {
    auto [high, low] = exactProduct(
        scaled, std::ldexp(double(part), kScale - 52 * int(i + 1)));
    for (Val term : {high, low}) {
      Pair next =
          exactSum(sum.high, fused(nearestWhole(term * 0.25), -4, term));
      sum = {next.high, sum.low + next.low};
    }
  }
  Val whole = nearestWhole(sum.high), fraction = sum.high - whole;
  Val rest =
      fused(fraction, pi / 2, fused(sum.low, pi / 2, fraction * kHalfPiLow));
  rest = select(magnitude(x) < 0.75, x, rest);
  quarters = bitsOf(whole + 0x1.8p52);
  Val square = -(rest * rest);
  sinOfRest = rest * series(square, 9,
                            [](int k) { return inverseFactorial(2 * k + 1); });
  cosOfRest = series(square, 10, [](int k) { return inverseFactorial(2 * k); });
}

Val wideSin(Val x) { return Angle(x).sine(0); }
Val wideCos(Val x) { return Angle(x).sine(1); }

Val wideTan(Val x) {
  Angle angle(x);
  return angle.sine(0) / angle.sine(1);
}

/// Folds the plane onto the angles within pi / 8 of zero.
Val wideAtan2(Val y, Val x) {
  Val across = magnitude(x), up = magnitude(y), isSteep = up > across;
  Val t = select(isSteep, across, up) / select(isSteep, up, across);
  t = select(equal(up, across), (up > 0).to(x.elementType()), t);
  Val isPast = t > std::numbers::sqrt2 - 1;
  t = select(isPast, (t - 1) / (t + 1), t);
  Val angle = t * series(-(t * t), 21, [](int k) { return 1.0 / (2 * k + 1); });
  angle = select(isPast, angle + pi / 4, angle);
  angle = select(isSteep, pi / 2 - angle, angle);
  return withSign(select(bitsOf(x) < 0, pi - angle, angle), y);
}

Val otherLeg(Val x) { return root(fused(-x, x, 1)); }
Val wideAtan(Val x) { return wideAtan2(x, x.code().get(1, x.type())); }
Val wideAsin(Val x) { return wideAtan2(x, otherLeg(x)); }
Val wideAcos(Val x) { return wideAtan2(otherLeg(x), x); }

//===----------------------------------------------------------------------===//
// Remainders
//===----------------------------------------------------------------------===//

/// Long division with digits of 50 bits, in which every step is exact.
Val remainder(Val x, Val y) {
  constexpr double kRadix = 0x1p50;
  Code &code = x.code();
  Val divisor = magnitude(y);
  Variable rest(
      select((magnitude(x) < kInfinity) & (divisor > 0), magnitude(x), kNaN));
  auto subtractDigit = [&] {
    Variable place(divisor);
    code.loopWhile([&] { return place.get() * kRadix <= rest.get(); },
                   [&] { place.set(place.get() * kRadix); });
    Val unit = place.get();
    Val left = fused(nearestWhole(rest.get() / unit), -unit, rest.get());
    rest.set(select(left < 0, left + unit, left));
  };
  code.loopWhile([&] { return rest.get() >= divisor; }, subtractDigit);
  return withSign(rest.get(), x);
}

Val wideFmod(Val x, Val y) {
  return cuda::joinLanes(
      llvm::map_to_vector(llvm::seq(x.lanes()), [&](int64_t i) {
        return remainder(cuda::laneOf(x, i), cuda::laneOf(y, i));
      }));
}

} // namespace

Val withoutLibrary(StringRef name, ValsRef operands) {
  static const llvm::StringMap<Val (*)(Val)> kUnary = {
      {"exp", wideExp},     {"expm1", wideExpm1}, {"log", wideLog},
      {"log1p", wideLog1p}, {"erf", wideErf},     {"sin", wideSin},
      {"cos", wideCos},     {"tan", wideTan},     {"asin", wideAsin},
      {"acos", wideAcos},   {"atan", wideAtan},   {"sinh", wideSinh},
      {"cosh", wideCosh},   {"tanh", wideTanh},   {"asinh", wideAsinh},
      {"acosh", wideAcosh}, {"atanh", wideAtanh}};
  static const llvm::StringMap<Val (*)(Val, Val)> kBinary = {
      {"pow", widePow}, {"atan2", wideAtan2}, {"fmod", wideFmod}};
  Type f64 = operands[0].code().getF64Type();
  Val x = operands[0].to(f64);
  Val result = operands.size() == 1 ? kUnary.at(name)(x)
                                    : kBinary.at(name)(x, operands[1].to(f64));
  return result.to(operands[0].elementType());
}

} // namespace onnxc::emit::approximate
