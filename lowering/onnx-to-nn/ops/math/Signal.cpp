//===- Signal.cpp - Fourier transforms and the mel scale ------------------===//
//
// Transforms work in f64. A length that is known to have only small factors
// takes Stockham's FFT directly; any other becomes a convolution whose length
// is a power of two (Bluestein's algorithm), at about six times the cost.
//
//===----------------------------------------------------------------------===//

#include "lowering/onnx-to-nn/core/Operators.h"
#include "lowering/onnx-to-nn/core/Routines.h"

#include <numbers>

namespace onnxc::lowering {
namespace {

template <typename T>
struct Complex {
  T re, im;

  /// Exchanging the parts before and after a transform inverts it.
  Complex swapped() const { return {im, re}; }
  template <typename F>
  Complex each(F function) const {
    return {function(re), function(im)};
  }
  Complex operator+(const Complex &b) const { return {re + b.re, im + b.im}; }
  Complex operator*(const Complex &b) const {
    return {re * b.re - im * b.im, re * b.im + im * b.re};
  }
};
using Signal = Complex<Tensor>;

/// Complex numbers in memory, with their parts apart.
struct ComplexBuffer {
  Buffer re, im;

  Complex<Val> load(const Extent &at) const {
    return {re.load(at), im.load(at)};
  }
  void store(const Extent &at, const Complex<Val> &value) const {
    re.store(at, value.re);
    im.store(at, value.im);
  }
  ComplexBuffer advance(const Arg &by) const {
    return {re.advance(by), im.advance(by)};
  }
};

} // namespace

constexpr double kTurn = 2 * std::numbers::pi;

/// exp(-2 pi i steps / period).
static Signal rootsOfUnity(Tensor steps, const Extent &period) {
  Tensor angle = toF64(steps) * -kTurn / period;
  return {map(Fn::Cos, {angle}), map(Fn::Sin, {angle})};
}

/// The same root as a factor, with no multiplication for quarter turns.
static Complex<Val> rotate(Complex<Val> x, int64_t steps, int64_t period) {
  steps %= period;
  if (steps * 4 % period == 0) {
    for (int64_t quarter = 0; quarter < steps * 4 / period; ++quarter)
      x = {x.im, -x.re};
    return x;
  }
  Code &code = x.re.code();
  double angle = -kTurn * double(steps) / double(period);
  return x * Complex<Val>{code.get(std::cos(angle), x.re.type()),
                          code.get(std::sin(angle), x.re.type())};
}

/// Splits `stride` interleaved transforms of length `radix * rest` into `radix`
/// times as many of length `rest`.
static void emitStage(Code &code, ComplexBuffer from, ComplexBuffer to,
                      ComplexBuffer roots, int64_t radix, const Extent &rest,
                      const Extent &stride) {
  code.loop(rest, [&](const Extent &j) {
    code.loop(stride, [&](const Extent &q) {
      SmallVector<Complex<Val>> inputs;
      for (int64_t r = 0; r < radix; ++r)
        inputs.push_back(from.load(q + stride * (j + rest * r)));
      for (int64_t k = 0; k < radix; ++k) {
        Complex<Val> total = inputs[0];
        for (int64_t r = 1; r < radix; ++r)
          total = total + rotate(inputs[r], r * k, radix);
        to.store(q + stride * (j * radix + k),
                 k == 0 ? total : total * roots.load(j * k * stride));
      }
    });
  });
}

/// The small factors of `length`, if they are all that it has.
static std::optional<Ints> radicesOf(const Extent &length) {
  int64_t rest = length.constant().value_or(0);
  Ints radices;
  for (int64_t radix : {4, 2, 3, 5, 7, 11, 13})
    for (; rest > 0 && rest % radix == 0; rest /= radix)
      radices.push_back(radix);
  return rest == 1 ? std::optional(radices) : std::nullopt;
}

/// Transforms `data` in place; `spare` is as long.
static void emitStages(Code &code, ComplexBuffer data, ComplexBuffer spare,
                       ComplexBuffer roots, const Extent &n) {
  auto copyBack = [&](ComplexBuffer from, ComplexBuffer to) {
    code.loop(n, [&](const Extent &i) { to.store(i, from.load(i)); });
  };
  if (std::optional<Ints> radices = radicesOf(n)) {
    int64_t stride = 1;
    for (int64_t radix : *radices) {
      emitStage(code, data, spare, roots, radix, n.value() / stride / radix,
                stride);
      std::swap(data, spare);
      stride *= radix;
    }
    if (radices->size() % 2)
      copyBack(data, spare);
    return;
  }
  Variable stride(code.eval(1));
  code.loopWhile([&] { return stride.get() < n; },
                 [&] {
                   Extent rest = code.name(n / (stride.get() * 2));
                   emitStage(code, data, spare, roots, 2, rest,
                             code.name(stride.get()));
                   copyBack(spare, data);
                   stride.set(stride.get() * 2);
                 });
}

/// Along the last axis, whose length has `radicesOf` or is a power of two.
static Signal stockham(const Signal &x) {
  Builder &b = x.re.builder();
  Shape rows = x.re.shape();
  Extent n = rows.pop_back_val();
  Signal roots = rootsOfUnity(b.arange(n), n);
  Tensors parts = routine(
      b, {x.re, x.im, roots.re, roots.im}, SmallVector<Type>(4, typeOf(x.re)),
      product(rows), [&](RoutineScope &s) {
        auto row = [&](ArrayRef<Buffer> buffers, int first) {
          return ComplexBuffer{buffers[first], buffers[first + 1]}.advance(
              s.item * n);
        };
        ComplexBuffer input = row(s.inputs, 0), data = row(s.outputs, 0);
        s.code.loop(n, [&](const Extent &i) { data.store(i, input.load(i)); });
        emitStages(s.code, data, row(s.outputs, 2), {s.inputs[2], s.inputs[3]},
                   n);
      });
  return {parts[0], parts[1]};
}

static Extent powerOfTwoAbove(Builder &b, const Extent &least) {
  if (least.isConstant())
    return int64_t(llvm::NextPowerOf2(least.value()));
  Tensor bits = b.scalar(least, b.getI64Type());
  for (int shift = 1; shift <= 32; shift *= 2)
    bits = bits | (bits >> shift);
  return bindScalar(bits + 1, 1);
}

static Signal resized(const Signal &x, const Extent &length) {
  return x.each(
      [&](Tensor part) { return padAxis(part, -1, 0, length - part.dim(-1)); });
}

/// The discrete Fourier transform along the last axis.
static Signal transform(const Signal &x) {
  Builder &b = x.re.builder();
  Extent n = x.re.dim(-1);
  b.requireLessEqual(1, n, "1 and the transform's length");
  if (radicesOf(n))
    return stockham(x);
  Extent m = powerOfTwoAbove(b, 2 * n - 2);
  auto chirp = [&](Tensor k) { return rootsOfUnity(k * k % (2 * n), 2 * n); };
  Signal near = chirp(b.arange(n)),
         far = chirp(minimum(b.arange(m), m - b.arange(m)));
  Signal spectrum =
      stockham(resized(x * near, m)) * stockham({far.re, -far.im});
  Signal convolved = resized(stockham(spectrum.swapped()).swapped(), n);
  return (convolved * near).each([&](Tensor part) { return part / m; });
}

/// From a last axis of real numbers, or of pairs.
static Signal toSignal(Tensor x) {
  x = toF64(requireFloats(x, "the signal"));
  if (x.dim(-1) != 1 && x.dim(-1) != 2) {
    x.builder().requireLessEqual(x.dim(-1), 2, "the signal's last extent");
    x = padAxis(x, -1, 0, 2 - x.dim(-1));
  }
  Tensor re = pick(x, -1, 0);
  return {re, x.dim(-1) == 2
                  ? pick(x, -1, 1)
                  : x.builder().full(re.shape(), 0, x.elementType())};
}

static Tensor toPairs(const Signal &x, Type element) {
  return concat(
      {unsqueeze(cast(x.re, element), -1), unsqueeze(cast(x.im, element), -1)},
      -1);
}

/// The whole spectrum of a real signal of `length`, from its first half.
static Signal mirrored(const Signal &half, const Extent &length) {
  Tensor k = half.re.builder().arange(length), source = minimum(k, length - k);
  Signal whole = resized(half, floorDiv(length, 2) + 1).each([&](Tensor part) {
    return take(part, source, -1);
  });
  return {whole.re, where(equal(k, source), whole.im, -whole.im)};
}

static Tensor lowerDFT(Node &node) {
  Builder &b = node.builder;
  Tensor input = node.input(0), given = node.optional(1);
  Tensor axis = node.optional(2) ? node.input(2) : b.scalar(-2, b.getI64Type());
  bool inverse = node.getFlag("inverse"), onesided = node.getFlag("onesided");
  Type element = input.elementType();
  std::optional<Extent> length;
  if (given)
    length = bindScalar(given, 1);
  return withAxis(axis, input.rank() - 1, input.rank(), [&](int64_t along) {
    Signal x = toSignal(moveAxis(input, along, -2));
    Extent size = x.re.dim(-1);
    Extent n = length.value_or(inverse && onesided ? 2 * size - 2 : size);
    b.requireLessEqual(1, n, "1 and the transform's length");
    x = inverse && onesided ? mirrored(x, n) : resized(x, n);
    Signal y = inverse
                   ? transform(x.swapped()).swapped().each([&](Tensor part) {
                       return part / n;
                     })
                   : transform(x);
    Tensor result =
        inverse && onesided
            ? unsqueeze(cast(y.re, element), -1)
            : toPairs(onesided ? resized(y, floorDiv(n, 2) + 1) : y, element);
    return moveAxis(result, -2, along);
  });
}

static Tensor lowerSTFT(Node &node) {
  Builder &b = node.builder;
  Tensor input = node.input(0), window = node.optional(2);
  if (input.rank() == 2) // As PyTorch exports a real signal.
    input = unsqueeze(input, -1);
  if (input.rank() != 3)
    fail(Problem::ShapeMismatch, "the signal must have rank 3");
  Extent step = bindScalar(node.input(1), 1), length = input.dim(1);
  Extent size = node.optional(3) ? bindScalar(node.input(3), 1) : length;
  if (window) {
    if (node.optional(3))
      requireShape(window, {size}, "the window");
    size = window.count();
  }
  b.requireLessEqual(1, min(step, size), "1 and the frames' step and length");
  b.requireLessEqual(size, length, "the frame's length and the signal's");
  Shape frames = {floorDiv(length - size, step) + 1, size};
  Tensor at = b.iota(frames, 0) * step + b.iota(frames, 1);
  Signal y = transform(toSignal(input).each([&](Tensor part) {
    Tensor framed = take(part, at, 1);
    return window ? framed * toF64(flatten(window)) : framed;
  }));
  return toPairs(node.getFlag("onesided") ? resized(y, floorDiv(size, 2) + 1)
                                          : y,
                 input.elementType());
}

static Tensor lowerMelWeightMatrix(Node &node) {
  Builder &b = node.builder;
  Extent bands = bindScalar(node.input(0)), length = bindScalar(node.input(1));
  auto number = [&](unsigned index) {
    return toScalar(toF64(node.input(index)));
  };
  auto mel = [&](unsigned index) {
    return map(Fn::Log1p, {number(index) / 700});
  };
  Tensor mels =
      toF64(b.arange(bands + 2)) * ((mel(4) - mel(3)) / (bands + 2)) + mel(3);
  Tensor edges = floor(map(Fn::Expm1, {mels}) * 700 * (length + 1) / number(2));
  Tensor low = sliceAxis(edges, 0, 0, bands),
         peak = sliceAxis(edges, 0, 1, bands),
         high = sliceAxis(edges, 0, 2, bands);
  Tensor bin = unsqueeze(toF64(b.arange(floorDiv(length, 2) + 1)), 1);
  Tensor slope = where(bin < peak, (bin - low) / (peak - low),
                       (high - bin) / (high - peak));
  return cast(where(equal(bin, peak), 1, maximum(slope, 0)),
              node.getElementType("output_datatype"));
}

void addSignal(OperatorTable &table) {
  table.add("DFT", lowerDFT);
  table.add("STFT", lowerSTFT);
  table.add("MelWeightMatrix", lowerMelWeightMatrix);
}

} // namespace onnxc::lowering
