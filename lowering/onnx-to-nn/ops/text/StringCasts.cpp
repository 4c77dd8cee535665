//===- StringCasts.cpp - Numbers to and from decimal text -----------------===//

#include "lowering/onnx-to-nn/core/Strings.h"
#include "lowering/onnx-to-nn/ops/math/Cast.h"

namespace onnxc::lowering {

/// x * 10^exponent, in steps that each use an exact power of ten.
static Val scaleByTen(Val x, Val exponent) {
  Code &code = x.code();
  Variable value(x), rest(minimum(maximum(exponent, -exponent), 700));
  code.loopWhile([&] { return rest.get() > 0; },
                 [&] {
                   Val step = minimum(rest.get(), 22);
                   Variable power(code.get(1, x.type()));
                   code.loopFrom(0, step, 22, [&](const Extent &) {
                     power.set(power.get() * 10);
                   });
                   value.set(select(exponent < 0, value.get() / power.get(),
                                    value.get() * power.get()));
                   increment(rest, -step);
                 });
  return value.get();
}

//===----------------------------------------------------------------------===//
// Reading
//===----------------------------------------------------------------------===//

namespace {
/// Reads a decimal number from the front of a string.
class Parser {
public:
  explicit Parser(const Text &text)
      : code(text.length.code()), text(text), position(whole(0)) {
    code.loopWhile([&] { return equal(text.at(position.get()), ' '); },
                   [&] { increment(position); });
  }

  /// Wraps around, and ignores any fraction.
  Val integer() const {
    Val negative = sign();
    Variable value(whole(0));
    digits([&](Val digit) { value.set(value.get() * 10 + digit); });
    return select(negative, -value.get(), value.get());
  }

  Val real() const {
    Val negative = sign(), first = text.at(position.get()) | 0x20;
    Variable mantissa(whole(0)), exponent(whole(0));
    auto take = [&](int64_t place) {
      digits([&](Val digit) {
        Val fits = mantissa.get() < INT64_MAX / 10 - 1;
        mantissa.set(select(fits, mantissa.get() * 10 + digit, mantissa.get()));
        increment(exponent, select(fits, place, place + 1));
      });
    };
    take(0);
    code.when(accept('.', '.'), [&] { take(-1); });
    code.when(accept('e', 'E'), [&] { increment(exponent, integer()); });
    Val size = scaleByTen(mantissa.get().to(code.getF64Type()), exponent.get());
    size = select(equal(first, 'i'), kInfinity, size);
    return select(equal(first, 'n'), std::nan(""),
                  select(negative, -size, size));
  }

  Val sawDigitOrName() const {
    sign();
    Val name = text.at(position.get()) | 0x20;
    accept('.', '.');
    return isDigit() | equal(name, 'i') | equal(name, 'n');
  }

private:
  Val whole(int64_t value) const { return code.get(value, code.getI64Type()); }
  Val isDigit() const {
    Val next = text.at(position.get());
    return (next >= '0') & (next <= '9');
  }
  Val accept(char one, char other) const {
    Val next = text.at(position.get()),
        found = equal(next, one) | equal(next, other);
    increment(position, found);
    return found;
  }
  Val sign() const {
    Val negative = equal(text.at(position.get()), '-');
    accept('-', '+');
    return negative;
  }
  void digits(function_ref<void(Val)> visit) const {
    code.loopWhile([&] { return isDigit(); },
                   [&] {
                     visit(text.at(position.get()) - '0');
                     increment(position);
                   });
  }

  Code &code;
  Text text;
  Variable position;
};
} // namespace

static Tensor parseNumbers(Node &node, Tensor x, Type target) {
  Builder &b = node.builder;
  b.require(readStrings(node, x, b.getI1Type(), {},
                        [](RoutineScope &, const Text &text) {
                          return Parser(text).sawDigitOrName();
                        }),
            ONNXC_BAD_ARGUMENT, "a string is no number");
  bool isReal = llvm::isa<mlir::FloatType>(target);
  Tensor numbers = readStrings(
      node, x, isReal ? Type(b.getF64Type()) : b.getI64Type(), {},
      [&](RoutineScope &, const Text &text) {
        return isReal ? Parser(text).real() : Parser(text).integer();
      });
  return convert(numbers, target);
}

//===----------------------------------------------------------------------===//
// Writing
//===----------------------------------------------------------------------===//

static void putText(const Writer &writer, StringRef text) {
  for (char letter : text)
    writer.put(letter);
}

/// Writes an unsigned i64 in at least `least` digits, the last `fraction` of
/// them after a point.
static void putDigits(const Writer &writer, Val value, const Arg &least,
                      const Arg &fraction) {
  Code &code = value.code();
  Type unsigned64 = code.getIntegerType(64, false);
  auto byTen = [&](Fn fn, Val x) {
    return kernel::apply(fn, {x, code.get(10, x.type())}, unsigned64,
                         unsigned64);
  };
  Buffer digits = code.stack(24, code.getI8Type());
  Variable rest(value), count(code.get(0, value.type()));
  code.loopWhile([&] { return ~equal(rest.get(), 0) | (count.get() < least); },
                 [&] {
                   digits.store(count.get(), byTen(Fn::Rem, rest.get()) + '0');
                   rest.set(byTen(Fn::Div, rest.get()));
                   increment(count);
                 });
  code.loopWhile([&] { return count.get() > 0; },
                 [&] {
                   code.when(equal(count.get(), fraction),
                             [&] { writer.put('.'); });
                   increment(count, -1);
                   writer.put(digits.load(count.get()));
                 });
}

/// A positive finite f64 as printf's "%.8g" writes it, like ONNX Runtime.
static void putGeneral(const Writer &writer, Val x) {
  constexpr int64_t kDigits = 8, kLimit = 100000000;
  Code &code = x.code();
  Type i64 = code.getI64Type();
  auto rounded = [&](Val exponent) {
    return applyFn(Fn::Round, {scaleByTen(x, kDigits - 1 - exponent)}).to(i64);
  };
  Val guess =
      applyFn(Fn::Floor, {applyFn(Fn::Log, {x}) / std::log(10.0)}).to(i64);
  Val exponent = guess + (rounded(guess) >= kLimit);
  Val isPlain = (exponent >= -4) & (exponent < kDigits);
  Variable digits(rounded(exponent)),
      fraction(kDigits - 1 - select(isPlain, exponent, 0));
  code.loopWhile(
      [&] { return (fraction.get() > 0) & equal(digits.get() % 10, 0); },
      [&] {
        digits.set(digits.get() / 10);
        increment(fraction, -1);
      });
  putDigits(writer, digits.get(), fraction.get() + 1, fraction.get());
  code.when(~isPlain, [&] {
    writer.put('e');
    writer.put(select(exponent < 0, '-', '+'));
    putDigits(writer, maximum(exponent, -exponent), 2, 0);
  });
}

static void putReal(const Writer &writer, Val x) {
  Code &code = x.code();
  code.when(
      ~equal(x, x), [&] { putText(writer, "NaN"); },
      [&] {
        code.when(x.bitcast(code.getI64Type()) < 0, [&] { writer.put('-'); });
        Val size = applyFn(Fn::Abs, {x});
        code.when(equal(size, 0), [&] { writer.put('0'); });
        code.when(equal(size, kInfinity), [&] { putText(writer, "INF"); });
        code.when((size > 0) & (size < kInfinity),
                  [&] { putGeneral(writer, size); });
      });
}

/// A whole number that has at most 40 significant bits, and is below 10^39.
static void putWhole(const Writer &writer, Val x) {
  constexpr int64_t kLimbDigits = 13, kLimb = 10'000'000'000'000;
  Code &code = x.code();
  Val zero = code.get(0, code.getI64Type());
  // It is halved until it fits one limb, and then doubled again in decimal.
  Variable rest(x), halvings(zero);
  code.loopWhile([&] { return rest.get() >= 0x1p40; },
                 [&] {
                   rest.set(rest.get() * 0.5);
                   increment(halvings);
                 });
  Variable low(rest.get().to(zero.type())), middle(zero), high(zero);
  code.loopFrom(0, halvings.get(), 128, [&](const Extent &) {
    Val carry = zero;
    for (const Variable &limb : {low, middle, high}) {
      Val doubled = limb.get() * 2 + carry;
      limb.set(doubled % kLimb);
      carry = doubled / kLimb;
    }
  });
  putDigits(writer, high.get(), 0, 0);
  putDigits(writer, middle.get(), select(high.get() > 0, kLimbDigits, zero), 0);
  putDigits(writer, low.get(), select(x >= kLimb, kLimbDigits, zero + 1), 0);
}

Tensor formatFixed(Node &node, Tensor x) {
  constexpr int64_t kPlaces = 6, kScale = 1'000'000;
  auto write = [&](RoutineScope &s, const Writer &writer) {
    Code &code = s.code;
    Type i64 = code.getI64Type();
    Val value = s.inputs[0].load(s.item), size = applyFn(Fn::Abs, {value});
    code.when(value.bitcast(i64) < 0, [&] { writer.put('-'); });
    code.when(~equal(size, size), [&] { putText(writer, "nan"); });
    code.when(equal(size, kInfinity), [&] { putText(writer, "inf"); });
    code.when(size < kInfinity, [&] {
      // For an f32, the f64 product is exact.
      Val whole = applyFn(Fn::Floor, {size});
      Val fraction = applyFn(Fn::Round, {(size - whole) * kScale}).to(i64);
      putWhole(writer, select(equal(fraction, kScale), whole + 1, whole));
      writer.put('.');
      putDigits(writer, fraction % kScale, kPlaces, 0);
    });
  };
  return makeStrings(node.state.strings, x.shape(), toF64(x), write);
}

Tensor castStrings(Node &node, Tensor x, Type declared) {
  if (isString(x))
    return llvm::isa<StringType>(declared) ? x
                                           : parseNumbers(node, x, declared);
  x = decode(x);
  bool isSigned = !x.elementType().isUnsignedInteger();
  return makeStrings(node.state.strings, x.shape(),
                     isFloat(x) ? toF64(x) : toI64(x),
                     [&](RoutineScope &s, const Writer &writer) {
                       Val value = s.inputs[0].load(s.item);
                       if (isFloat(x))
                         return putReal(writer, value);
                       if (isSigned) {
                         s.code.when(value < 0, [&] { writer.put('-'); });
                         value = maximum(value, -value);
                       }
                       putDigits(writer, value, 1, 0);
                     });
}

} // namespace onnxc::lowering
