//===- Requantize.cpp - From integers to codes, with fewer floats ---------===//
//
// The codes of a layer are defined by f32 arithmetic, so that all targets
// agree. Here that gives way to cheaper arithmetic, which is first shown to
// give the same code for every value that can occur:
//
// - The sums s of a product or a pool give clip((s * slope + offset) >> shift).
// - Given an FPU, they take the f32 products alone, and are clipped as i32.
// - The bytes x and y of a sum give clip((a * x + b * y + offset) >> shift).
//
// What cannot be shown to be exact stays as it is.
//
//===----------------------------------------------------------------------===//

#include "dialects/nn/BuilderSupport.h"
#include "dialects/nn/Indexing.h"
#include "dialects/nn/Quantized.h"
#include "dialects/nn/Rewriting.h"
#include "lowering/nn/Passes.h"
#include "lowering/nn/integers/Scaling.h"
#include "lowering/nn/integers/Staircase.h"

#include <cmath>

using namespace mlir;

namespace onnxc::nn {
#define GEN_PASS_DEF_REQUANTIZE
#include "lowering/nn/Passes.h.inc"

namespace {

Tensor toWords(Tensor x) { return cast(x, x.builder().getI32Type()); }

/// The corrections of all channels' lines, as a hash table. A channel looks at
/// the one slot `start + (half steps & mask)`. Slot 0 corrects nothing.
struct CorrectionTable {
  explicit CorrectionTable(ArrayRef<Line> lines) {
    for (const Line &line : lines) {
      auto slotsUnder = [&](int64_t mask) {
        llvm::SmallDenseSet<int64_t> taken;
        for (const Line::Correction &correction : line.corrections)
          taken.insert(line.halfSteps(correction.first) & mask);
        return taken.size();
      };
      int64_t mask = 0;
      while (slotsUnder(mask) < line.corrections.size())
        mask = 2 * mask + 1;
      masks.push_back(mask);
      starts.push_back(line.corrections.empty() ? 0 : std::ssize(slots));
      if (!line.corrections.empty())
        slots.resize(slots.size() + mask + 1);
      for (const Line::Correction &correction : line.corrections)
        slots[starts.back() + (line.halfSteps(correction.first) & mask)] =
            correction;
    }
  }

  Ints starts, masks;
  SmallVector<Line::Correction> slots = {{}};
};

/// One operand of a sum of bytes.
struct Term {
  /// None unless `x` is bytes that have been dequantized by one scale.
  static std::optional<Term> of(Tensor x, float sign) {
    std::optional<Quantized> bytes = asQuantized(x);
    if (!bytes || !bytes->codes.elementType().isSignlessInteger(8) ||
        !bytes->scale.elementType().isF32())
      return std::nullopt;
    auto scale = uniformValue(bytes->scale), zero = uniformValue(bytes->zero);
    if (!scale || !zero || !std::isnormal(float(*scale) * kCodes))
      return std::nullopt;
    Term term{bytes->codes, float(*scale) * sign, {}};
    for (int code = kLeast; code < kLeast + kCodes; ++code)
      term.values.push_back(float(code - *zero) * term.scale);
    return term;
  }

  static constexpr int kLeast = -128, kCodes = 256;
  Tensor codes;
  float scale;
  /// What each code stands for, from the least on.
  SmallVector<float> values;
};

class Requantizer {
public:
  Requantizer(const Scaling &scaling, Interval levels, bool hasFpu)
      : scaling(scaling), builder(scaling.source.builder()), levels(levels),
        hasFpu(hasFpu) {}

  /// The codes as i32; null if there is no better way to them.
  Tensor run() const {
    if (!scaling.source.elementType().isInteger())
      return addInFixedPoint();
    return hasFpu ? scaleInFloat() : scaleInFixedPoint();
  }

private:
  Tensor clipped(Tensor x) const { return clip(x, levels.min, levels.max); }

  /// Integers in the narrowest type that holds them, widened as they are read.
  Tensor narrowConstant(IntsRef values, ShapeRef shape) const {
    unsigned bits = 8;
    while (
        !llvm::all_of(values, [&](int64_t x) { return llvm::isIntN(bits, x); }))
      bits *= 2;
    return builder.ints(values, *toConstants(shape),
                        builder.getIntegerType(bits));
  }

  Tensor perChannel(IntsRef values, Type type) const {
    if (llvm::all_equal(values))
      return builder.scalar(values.front(), type);
    Tensor stored = narrowConstant(values, scaling.channelShape);
    if (stored.elementType() == type)
      return stored;
    return recomputed(builder.wrap(MapOp::create(
        builder, tensorType(stored.shape(), type), Fn::Cast, stored.value())));
  }

  /// Beside 1.5 * 2^23 the last place of an f32 is 1, so adding that rounds any
  /// number within 2^22, and leaves the integer in the low bits.
  Tensor scaleInFloat() const {
    constexpr int32_t kShiftBits = 0x4b400000;
    for (auto [channel, domain] : llvm::enumerate(scaling.domains()))
      for (int64_t end : {domain.min, domain.max})
        if (std::abs(scaling.unclipped(float(end), int64_t(channel))) >= 0x1p22)
          return {};
    Tensor x = scaling.unclipped(
        cast(scaling.reshaped(scaling.source), builder.getF32Type()));
    return clipped(bitcast(x + 0x1.8p23, builder.getI32Type()) +
                   (scaling.zero - kShiftBits));
  }

  Tensor scaleInFixedPoint() const {
    SmallVector<Line> lines;
    Ints slopes, offsets, shifts;
    for (auto [number, domain] : llvm::enumerate(scaling.domains())) {
      auto channel = int64_t(number);
      std::optional<Line> line =
          fitLine(Staircase::of(domain, levels,
                                [&](int64_t s) {
                                  return scaling.code(float(s), channel);
                                }),
                  scaling.slope(channel));
      if (!line)
        return {};
      lines.push_back(*line);
      slopes.push_back(line->slope);
      offsets.push_back(line->offset);
      shifts.push_back(line->shift - 1);
    }
    Type i32 = builder.getI32Type(), i64 = builder.getI64Type();
    Tensor sums = scaling.reshaped(scaling.source);
    Tensor wide =
        cast(sums, i64) * perChannel(slopes, i64) + perChannel(offsets, i64);
    if (*llvm::min_element(shifts) < 32)
      return conclude(sums, toWords(wide >> perChannel(shifts, i64)), lines);
    // A 32-bit core then needs only the high word.
    for (int64_t &shift : shifts)
      shift -= 32;
    return conclude(sums, toWords(wide >> 32) >> perChannel(shifts, i32),
                    lines);
  }

  /// The codes, from what `lines` make of `sums`.
  Tensor conclude(Tensor sums, Tensor halfSteps, ArrayRef<Line> lines) const {
    // A table that took more flash than this would cost more than soft floats.
    constexpr size_t kMostSlots = 512, kMostSlotsPerChannel = 8;
    CorrectionTable table(lines);
    Tensor codes = clipped(halfSteps >> 1);
    if (table.slots.size() == 1)
      return codes;
    if (table.slots.size() >
        kMostSlots + 1 + kMostSlotsPerChannel * lines.size())
      return {};
    Type i32 = builder.getI32Type(), u32 = builder.getIntegerType(32, false);
    Tensor slot = perChannel(table.starts, i32) +
                  (halfSteps & perChannel(table.masks, i32));
    auto lookUp = [&](int64_t Line::Correction::*field) {
      Ints values =
          llvm::map_to_vector(table.slots, [&](const Line::Correction &entry) {
            return entry.*field;
          });
      return toWords(
          take(narrowConstant(values, {std::ssize(values)}), slot, 0));
    };
    Tensor applies = bitcast(sums - lookUp(&Line::Correction::first), u32) <
                     bitcast(lookUp(&Line::Correction::count), u32);
    return codes + where(applies, lookUp(&Line::Correction::amount), 0);
  }

  /// The codes as a staircase over a * x + b * y, if they never fall along it.
  /// `codes` has those of all pairs, row by row.
  std::optional<Staircase> staircaseOf(IntsRef codes, int64_t a,
                                       int64_t b) const {
    constexpr Interval kNone = {INT64_MAX, INT64_MIN};
    SmallVector<Interval> spans(levels.max - levels.min + 1, kNone);
    Staircase stairs{kNone, {}};
    for (auto [pair, code] : llvm::enumerate(codes)) {
      int64_t s = a * (int64_t(pair) / Term::kCodes + Term::kLeast) +
                  b * (int64_t(pair) % Term::kCodes + Term::kLeast);
      for (Interval *span : {&spans[code - levels.min], &stairs.domain})
        *span = {std::min(span->min, s), std::max(span->max, s)};
    }
    int64_t lastBelow = stairs.domain.min - 1;
    for (size_t i = 1; i < spans.size(); ++i) {
      lastBelow = std::max(lastBelow, spans[i - 1].max);
      int64_t firstAt = stairs.domain.max + 1;
      for (const Interval &span : ArrayRef(spans).drop_front(i))
        firstAt = std::min(firstAt, span.min);
      if (firstAt <= lastBelow)
        return std::nullopt;
      stairs.steps.push_back({levels.min + int64_t(i), lastBelow, firstAt});
    }
    return stairs;
  }

  struct Plane {
    int64_t a, b;
    Line line;
  };

  /// Tries factors around the nominal ones, on all 65536 pairs of bytes.
  std::optional<Plane> fitPlane(const Term &x, const Term &y) const {
    constexpr std::array<int64_t, 9> kNudges = {0, 1, -1, 2, -2, 3, -3, 4, -4};
    double a = x.scale * scaling.slope(0), b = y.scale * scaling.slope(0);
    double largest = Term::kCodes * (std::abs(a) + std::abs(b) + 1);
    if (!(largest < 0x1p20))
      return std::nullopt;
    int shift = 30 - std::ilogb(largest);
    Ints codes;
    for (float first : x.values)
      for (float second : y.values)
        codes.push_back(scaling.code(first + second, 0));
    std::optional<Plane> best;
    for (int64_t i : kNudges)
      for (int64_t j : kNudges) {
        int64_t p = std::llround(std::ldexp(a, shift)) + i,
                q = std::llround(std::ldexp(b, shift)) + j;
        std::optional<Staircase> stairs = staircaseOf(codes, p, q);
        auto line = stairs ? fitOffset(*stairs, 1, shift) : std::nullopt;
        if (!line || !llvm::isInt<32>(stairs->domain.min + line->offset) ||
            !llvm::isInt<32>(stairs->domain.max + line->offset))
          continue;
        if (line->corrections.empty())
          return Plane{p, q, *line};
        if (!best || line->corrections.size() < best->line.corrections.size())
          best = Plane{p, q, *line};
      }
    // An FPU is quicker than the corrections.
    return hasFpu ? std::nullopt : best;
  }

  Tensor addInFixedPoint() const {
    Operation *op = scaling.source.value().getDefiningOp();
    if (scaling.channels() != 1 || !(isMap(op, Fn::Add) || isMap(op, Fn::Sub)))
      return {};
    auto x = Term::of(builder.wrap(op->getOperand(0)), 1),
         y = Term::of(builder.wrap(op->getOperand(1)),
                      isMap(op, Fn::Sub) ? -1 : 1);
    std::optional<Plane> plane = x && y ? fitPlane(*x, *y) : std::nullopt;
    if (!plane)
      return {};
    // As a `dequantize`, fusion knows to store the bytes and not their product.
    auto times = [&](Tensor codes, int64_t factor) {
      return dequantize(codes, builder.scalar(factor, builder.getI32Type()),
                        builder.scalar(0, codes.elementType()));
    };
    Tensor sums =
        scaling.reshaped(times(x->codes, plane->a) + times(y->codes, plane->b));
    const Line &line = plane->line;
    return conclude(sums, (sums + line.offset) >> (line.shift - 1), line);
  }

  const Scaling &scaling;
  Builder &builder;
  Interval levels;
  bool hasFpu;
};

struct Requantize : impl::RequantizeBase<Requantize> {
  using RequantizeBase::RequantizeBase;

  void runOnOperation() override {
    auto rewrite = [&](Builder &builder, Operation *op) -> Tensor {
      if (!isMap(op, Fn::Quantize) || isKnownEarly(op->getResult(0)))
        return {};
      std::optional<Scaling> scaling = Scaling::of(builder, cast<MapOp>(op));
      auto levels = scaling ? scaling->levels() : std::nullopt;
      Tensor codes =
          levels ? Requantizer(*scaling, *levels, hasFpu).run() : Tensor();
      if (!codes)
        return {};
      codes = cast(codes, elementTypeOf(op->getResult(0)));
      if (isMarkedStored(op))
        markStored(codes.value());
      return codes;
    };
    if (failed(rewriteGraph(getOperation(), rewrite)))
      signalPassFailure();
  }
};

} // namespace
} // namespace onnxc::nn
