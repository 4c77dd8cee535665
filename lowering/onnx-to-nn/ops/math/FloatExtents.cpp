//===- FloatExtents.cpp - Shape arithmetic that goes through floats -------===//

#include "lowering/onnx-to-nn/ops/math/FloatExtents.h"

#include "lowering/onnx-to-nn/core/Helpers.h"

#include <numeric>

namespace onnxc::lowering {

namespace {
/// Up to these, an f32 and an f64 hold every whole number.
constexpr int64_t kLargestExact = int64_t(1) << 24,
                  kLargestExactF64 = int64_t(1) << 53;
constexpr int64_t kFinestFraction = 1024;

struct Fraction {
  Extent top;
  int64_t bottom = 1;

  /// Any other has been rounded, though not past a whole number.
  bool isExact() const { return kFinestFraction % bottom == 0; }
};
using Fractions = SmallVector<Fraction>;

/// Follows a tensor back to extents and constants.
class Tracer {
public:
  std::optional<Fractions> trace(Tensor x);

  /// The numerators met on the way, and how large each may be.
  SmallVector<std::pair<Extent, int64_t>> steps;

private:
  std::optional<Fractions> traceOperands(Tensor x, mlir::Operation *op);

  int budget = 64;
};
} // namespace

static std::optional<Fraction> apply(Fn fn, const Fraction &a,
                                     const Fraction &b) {
  if (fn == Fn::Floor)
    return Fraction{floorDiv(a.top, a.bottom)};
  if (fn == Fn::Ceil)
    return Fraction{ceilDiv(a.top, a.bottom)};
  if (!a.isExact() || !b.isExact())
    return std::nullopt;
  int64_t common = std::max(a.bottom, b.bottom);
  Extent left = a.top * (common / a.bottom),
         right = b.top * (common / b.bottom);
  switch (fn) {
  case Fn::Cast:
    return a;
  case Fn::Add:
    return Fraction{left + right, common};
  case Fn::Sub:
    return Fraction{left - right, common};
  case Fn::Mul:
    return Fraction{a.top * b.top, a.bottom * b.bottom};
  case Fn::Div:
    if (right.isConstant() && right.value() > 0)
      return Fraction{left, right.value()};
    return std::nullopt;
  default:
    return std::nullopt;
  }
}

static std::optional<Fractions> fromConstants(ArrayRef<double> values) {
  Fractions fractions;
  for (double value : values) {
    double fine = value * kFinestFraction;
    if (!(std::abs(value) < kLargestExact) || fine != std::floor(fine))
      return std::nullopt;
    auto top = static_cast<int64_t>(fine);
    int64_t factor = std::gcd(top, kFinestFraction);
    fractions.push_back({top / factor, kFinestFraction / factor});
  }
  return fractions;
}

std::optional<Fractions> Tracer::traceOperands(Tensor x, mlir::Operation *op) {
  Fractions all;
  for (mlir::Value operand : op->getOperands()) {
    std::optional<Fractions> part = trace(x.builder().wrap(operand));
    if (!part)
      return std::nullopt;
    all.append(*part);
  }
  return all;
}

std::optional<Fractions> Tracer::trace(Tensor x) {
  constexpr int64_t kLongestShape = 16;
  mlir::Operation *op = x.value().getDefiningOp();
  int64_t count = x.count().constant().value_or(0);
  if (!op || --budget < 0 || count < 1 || count > kLongestShape)
    return std::nullopt;
  if (std::optional<Shape> extents = x.extents())
    return llvm::map_to_vector(*extents,
                               [](const Extent &e) { return Fraction{e}; });
  if (!x.elementType().isF32() && !x.elementType().isF64())
    return std::nullopt;
  if (auto values = x.floats())
    return fromConstants(*values);
  if (llvm::isa<ReshapeOp>(op) || (llvm::isa<ConcatOp>(op) && x.rank() == 1))
    return traceOperands(x, op);

  auto mapped = llvm::dyn_cast<MapOp>(op);
  std::optional<Fractions> operands =
      mapped ? traceOperands(x, op) : std::nullopt;
  if (!operands)
    return std::nullopt;
  Fractions results;
  for (int64_t i = 0; i < count; ++i) {
    std::optional<Fraction> result =
        apply(mapped.getFn(), (*operands)[i], operands->end()[i - count]);
    if (!result || result->top.terms().size() > kLongestShape)
      return std::nullopt;
    steps.emplace_back(results.emplace_back(*result).top,
                       x.elementType().isF64() ? kLargestExactF64
                                               : kLargestExact);
  }
  return results;
}

std::optional<Shape> truncatedExtents(Tensor x) {
  Tracer tracer;
  std::optional<Fractions> fractions = tracer.trace(x);
  auto isTooLarge = [](const auto &step) {
    auto [value, limit] = step;
    return provesLess(limit, value) || provesLess(value, -limit);
  };
  if (!fractions || llvm::any_of(tracer.steps, isTooLarge))
    return std::nullopt;
  for (const auto &[value, limit] : tracer.steps)
    x.builder().requireLessEqual(max(value, -value), limit,
                                 "an extent that is computed as a float");
  return llvm::map_to_vector<4>(*fractions, [](const Fraction &value) {
    return floorDiv(max(value.top, 0), value.bottom) -
           floorDiv(max(-value.top, 0), value.bottom);
  });
}

} // namespace onnxc::lowering
