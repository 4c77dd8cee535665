//===- Scaling.cpp - The float steps from integers to codes ---------------===//

#include "lowering/nn/integers/Scaling.h"

#include "dialects/nn/BuilderSupport.h"
#include "dialects/nn/Indexing.h"
#include "dialects/nn/Narrowing.h"
#include "dialects/nn/Quantized.h"
#include "dialects/nn/Rewriting.h"

#include <cmath>

using namespace mlir;

namespace onnxc::nn {
namespace {

constexpr Interval kAnyWord = {INT32_MIN, INT32_MAX};

Interval rangeOfType(Type element) {
  unsigned bits = element.getIntOrFloatBitWidth();
  if (element.isUnsignedInteger() || bits == 1)
    return {0, int64_t(llvm::maxUIntN(bits))};
  return {llvm::minIntN(bits), llvm::maxIntN(bits)};
}

/// An i32 that may have wrapped can be anything.
Interval asWord(double least, double most) {
  return least < INT32_MIN || most > INT32_MAX
             ? kAnyWord
             : Interval{int64_t(least), int64_t(most)};
}

double magnitude(Interval range) {
  return double(std::max(-range.min, range.max));
}

/// How many terms an anchor adds up for each result, at most.
double termsOf(Operation *op) {
  Shape input = shapeOf(op->getOperand(0));
  Extent terms = 1;
  if (isa<MatmulOp>(op))
    terms = input.back();
  else if (isa<ConvOp>(op))
    terms = product(ShapeRef(shapeOf(op->getOperand(1))).drop_back());
  else if (auto pool = dyn_cast<PoolOp>(op))
    terms = product(toShape(pool.getWindow()));
  else
    for (int64_t axis : llvm::cast<ReduceOp>(op).getAxes())
      terms *= input[axis];
  return double(terms.range().max);
}

/// Bounds on the elements of `x`, which are integers of at most 32 bits.
Interval rangeOf(Tensor x, int depth = 8) {
  Operation *op = sourceOfViews(x.value());
  if (byteWidth(x.elementType()) < 4)
    return rangeOfType(x.elementType());
  if (!op || depth == 0)
    return kAnyWord;
  auto operand = [&](unsigned i) {
    return x.builder().wrap(op->getOperand(i));
  };
  auto range = [&](unsigned i) { return rangeOf(operand(i), depth - 1); };
  auto around = [](double radius) { return asWord(-radius, radius); };
  auto combine = op->getAttrOfType<FnAttr>("combine");
  if (isWidening(op) && operand(0).elementType().isInteger())
    return range(0);
  if (isMap(op, Fn::Dequantize) && operand(0).splat() == 1)
    return around(magnitude(range(1)) + magnitude(range(2)));
  if (isa<MatmulOp, ConvOp>(op))
    return around(termsOf(op) * magnitude(range(0)) * magnitude(range(1)));
  if (isa<PoolOp, ReduceOp>(op) && combine.getValue() == Fn::Add)
    return around(termsOf(op) * magnitude(range(0)));
  if (std::optional<Ints> values = x.builder().wrap(op->getResult(0)).ints();
      op->getNumResults() == 1 && values && !values->empty())
    return {*llvm::min_element(*values), *llvm::max_element(*values)};
  if (isMap(op, Fn::Add) || isMap(op, Fn::Sub))
    return around(magnitude(range(0)) + magnitude(range(1)));
  if (isMap(op, Fn::Mul))
    return around(magnitude(range(0)) * magnitude(range(1)));
  return kAnyWord;
}

bool clips(Fn fn) { return fn == Fn::Min || fn == Fn::Max; }

} // namespace

/// Puts `fn` by `constant` before the other steps, if that is fit for one.
bool Scaling::prepend(Fn fn, Value constant) {
  Builder &builder = source.builder();
  Tensor distinct = unbroadcast(builder.wrap(constant));
  std::optional<SmallVector<double>> values = distinct.floats();
  auto keepsOrder = [&](double x) {
    return clips(fn) ? !std::isnan(x)
                     : std::isfinite(x) && (fn == Fn::Add || x > 0);
  };
  if (!values || values->empty() || !llvm::all_of(*values, keepsOrder))
    return false;
  if (llvm::all_equal(*values))
    distinct = builder.scalar(values->front(), distinct.elementType());
  else if (hasReshape)
    return false;
  steps.insert(steps.begin(), {fn, distinct, {}});
  channelShape = broadcastShapes(builder, channelShape, distinct.shape());
  return true;
}

/// Takes in the op that gives `source`, if it can.
bool Scaling::takeProducer() {
  Builder &builder = source.builder();
  Operation *op = source.value().getDefiningOp();
  auto continueAt = [&](Tensor x) {
    source = x;
    return true;
  };
  auto operand = [&](unsigned i) { return builder.wrap(op->getOperand(i)); };
  if (isa_and_present<ReshapeOp>(op)) {
    hasReshape = true;
    return continueAt(operand(0));
  }
  if (isMap(op, Fn::Cast) && operand(0).elementType().isSignlessInteger(32))
    return continueAt(operand(0));
  if (isMap(op, Fn::Dequantize)) {
    Type type = operand(2).elementType();
    bool areSums = type.isSignlessInteger(32) && uniformValue(operand(1)) == 0;
    return (areSums || (type.isInteger() && byteWidth(type) < 4)) &&
           prepend(Fn::Mul, op->getOperand(0)) &&
           continueAt(areSums ? operand(2) : centered(operand(2), operand(1)));
  }
  for (Fn fn : {Fn::Mul, Fn::Div, Fn::Add, Fn::Min, Fn::Max})
    for (unsigned side = fn == Fn::Div; side < 2 && isMap(op, fn); ++side)
      if (prepend(fn, op->getOperand(side)))
        return continueAt(operand(1 - side));
  return false;
}

std::optional<Scaling> Scaling::of(Builder &builder, MapOp quantize) {
  constexpr int64_t kMostChannels = 1 << 14;
  Scaling scaling;
  scaling.source = builder.wrap(quantize.getInputs()[2]);
  scaling.shape = scaling.source.shape();
  scaling.codes = rangeOfType(elementTypeOf(quantize));
  std::optional<double> zero =
      uniformValue(builder.wrap(quantize.getInputs()[1]));
  if (!zero || !elementTypeOf(quantize).isInteger(8) ||
      !scaling.source.elementType().isF32() ||
      !scaling.prepend(Fn::Div, quantize.getInputs()[0]))
    return std::nullopt;
  scaling.zero = int64_t(*zero);
  while (scaling.source.elementType().isF32() && scaling.takeProducer()) {
  }
  if (scaling.channels() > kMostChannels)
    return std::nullopt;
  for (Step &step : scaling.steps) {
    auto values = broadcastTo(step.constant, scaling.channelShape).floats();
    if (!values)
      return std::nullopt;
    step.values = *values;
  }
  return scaling;
}

float Scaling::apply(float x, int64_t channel, bool withClips) const {
  for (const Step &step : steps) {
    auto constant = float(step.values[channel]);
    if (step.fn == Fn::Mul)
      x *= constant;
    else if (step.fn == Fn::Div)
      x /= constant;
    else if (step.fn == Fn::Add)
      x += constant;
    else if (withClips)
      x = step.fn == Fn::Min ? std::min(x, constant) : std::max(x, constant);
  }
  return x;
}

int64_t Scaling::code(float x, int64_t channel) const {
  double rounded = std::nearbyint(apply(x, channel, /*withClips=*/true));
  return int64_t(
      std::clamp(rounded + double(zero), double(codes.min), double(codes.max)));
}

float Scaling::unclipped(float x, int64_t channel) const {
  return apply(x, channel, /*withClips=*/false);
}

Tensor Scaling::unclipped(Tensor x) const {
  for (const Step &step : steps)
    if (!clips(step.fn))
      x = map(step.fn, {x, step.constant});
  return x;
}

double Scaling::slope(int64_t channel) const {
  double slope = 1;
  for (const Step &step : steps)
    if (step.fn == Fn::Mul)
      slope *= step.values[channel];
    else if (step.fn == Fn::Div)
      slope /= step.values[channel];
  return slope;
}

std::optional<Interval> Scaling::levels() const {
  Interval first = {code(-INFINITY, 0), code(INFINITY, 0)};
  for (int64_t channel = 1; channel < channels(); ++channel)
    if (code(-INFINITY, channel) != first.min ||
        code(INFINITY, channel) != first.max)
      return std::nullopt;
  return first;
}

SmallVector<Interval> Scaling::domains() const {
  SmallVector<Interval> all(channels(), rangeOf(source));
  // A channel that has died in training may have a huge bias.
  Operation *op = source.value().getDefiningOp();
  if (!isMap(op, Fn::Add) || hasReshape)
    return all;
  Builder &builder = source.builder();
  Tensor bias = unbroadcast(builder.wrap(op->getOperand(1)));
  std::optional<Ints> values = bias.ints();
  if (!values || bias.shape() != channelShape)
    return all;
  Interval sums = rangeOf(builder.wrap(op->getOperand(0)));
  for (auto [domain, value] : llvm::zip(all, *values))
    domain = asWord(double(sums.min + value), double(sums.max + value));
  return all;
}

} // namespace onnxc::nn
