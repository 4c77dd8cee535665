//===- IntegerProducts.cpp - Products of 8-bit levels ---------------------===//
//
// With zero points p and q, the sum of (x - p)(w - q) is
//
//     sum(x * w) - p * sum(w) - q * sum(x - p)
//
// The second term is constant with the weights, and joins the bias. The third
// is absent for symmetric weights.
//
//===----------------------------------------------------------------------===//

#include "lowering/nn/IntegerProducts.h"

#include "dialects/nn/BuilderSupport.h"
#include "dialects/nn/Rewriting.h"

using namespace mlir;

namespace onnxc::nn {

/// So many products of centered bytes always sum to 32 bits.
constexpr int64_t kLongestSum = INT32_MAX / (255 * 255);

Tensor beforeFlip(Tensor levels) {
  Operation *op = levels.value().getDefiningOp();
  if (!isMap(op, Fn::Bitcast))
    return {};
  op = op->getOperand(0).getDefiningOp();
  if (!isMap(op, Fn::Xor) || !elementTypeOf(op->getResult(0)).isInteger(8))
    return {};
  Builder &builder = levels.builder();
  std::optional<double> mask = builder.wrap(op->getOperand(1)).splat();
  return mask && std::abs(*mask) == 128 ? builder.wrap(op->getOperand(0))
                                        : Tensor();
}

Tensor flipSign(Tensor levels) {
  if (Tensor earlier = beforeFlip(levels))
    return earlier;
  Builder &builder = levels.builder();
  return bitcast(levels ^ 128, levels.elementType().isUnsignedInteger()
                                   ? builder.getI8Type()
                                   : builder.getIntegerType(8, false));
}

namespace {

Tensor toI32(Tensor x) { return cast(x, x.builder().getI32Type()); }

/// An operand as bytes of one sign. Its scale and zero point are not broadcast.
struct Bytes {
  Bytes(const Quantized &x, bool isUnsigned)
      : levels(x.levels), scale(unbroadcast(x.scale)),
        zero(unbroadcast(x.zero)) {
    Builder &builder = levels.builder();
    Type byte =
        isUnsigned ? builder.getIntegerType(8, false) : builder.getI8Type();
    bool wasUnsigned = levels.elementType().isUnsignedInteger();
    // Unsigned nibbles are bytes of either sign.
    bool fits = wasUnsigned == isUnsigned || (wasUnsigned && x.bits() < 8);
    for (Tensor *part : {&levels, &zero})
      *part = fits ? bitcast(*part, byte) : bitcast(*part, byte) ^ 128;
  }

  bool isSymmetric() const { return uniformValue(zero) == 0; }

  Tensor levels, scale, zero;
};

/// A cast that stays one, however small a constant it widens.
Value widen(Tensor bytes) {
  Builder &builder = bytes.builder();
  return MapOp::create(builder, tensorType(bytes.shape(), builder.getI32Type()),
                       Fn::Cast, bytes.value());
}

Type sumsType(Operation *op) {
  return tensorType(shapeOf(op->getResult(0)),
                    IntegerType::get(op->getContext(), 32));
}

/// Integer operators may wrap, but floats must not.
bool mayOverflow(Operation *op, const Extent &depth) {
  return isa<FloatType>(elementTypeOf(op->getResult(0))) &&
         provesLess(kLongestSum, depth);
}

std::optional<Quantized> asBytes(Builder &builder, Value operand) {
  std::optional<Quantized> x = asQuantized(builder.wrap(operand));
  return x && x->bits() <= 8 ? x : std::nullopt;
}

Tensor scaled(Operation *op, Tensor sums, Tensor scale) {
  Type element = elementTypeOf(op->getResult(0));
  if (element.isInteger())
    return sums;
  Tensor zero = sums.builder().scalar(0, sums.elementType());
  return cast(dequantize(sums, scale, zero), element);
}

} // namespace

Tensor onIntegers(Builder &builder, MatmulOp op, bool unsignedInput) {
  std::optional<Quantized> input = asBytes(builder, op.getInput()),
                           weights = asBytes(builder, op.getWeights());
  if (!input || !weights || !input->isUniformAlong(-1) ||
      !weights->isUniformAlong(-2) || mayOverflow(op, input->levels.dim(-1)))
    return {};
  Bytes x(*input, unsignedInput), w(*weights, /*isUnsigned=*/false);
  Tensor sums = builder.wrap(MatmulOp::create(
      builder, sumsType(op), widen(x.levels), widen(w.levels), nullptr));
  if (!w.isSymmetric())
    sums = sums - toI32(w.zero) * sum(centered(x.levels, x.zero), -1);
  if (!x.isSymmetric())
    sums = sums + -toI32(x.zero) * sum(toI32(w.levels), -2);
  return scaled(op, sums, x.scale * w.scale);
}

/// For each output, the sum of the centered inputs that it is made from.
static Tensor sumWindows(ConvOp op, const Bytes &x) {
  Extent groups = int64_t(op.getGroups());
  Shape shape = shapeOf(op.getType());
  Tensor parts = splitAxis(centered(x.levels, x.zero), -1,
                           {groups, floorDiv(x.levels.dim(-1), groups)});
  Tensor sums =
      unsqueeze(pool(Fn::Add, squeeze(sum(parts, -1), -1), windowOf(op)), -1);
  Shape spread = sums.shape();
  spread.back() = floorDiv(shape.back(), groups);
  return reshape(broadcastTo(sums, spread), shape);
}

Tensor onIntegers(Builder &builder, ConvOp op, bool unsignedInput) {
  std::optional<Quantized> input = asBytes(builder, op.getInput()),
                           weights = asBytes(builder, op.getWeights());
  if (!input || !weights || !input->isPerTensor())
    return {};
  Shape filter = weights->levels.shape();
  filter.pop_back();
  Ints summed = llvm::to_vector(llvm::seq<int64_t>(std::ssize(filter)));
  auto isUniform = [&](int64_t axis) { return weights->isUniformAlong(axis); };
  if (!llvm::all_of(summed, isUniform) || mayOverflow(op, product(filter)))
    return {};
  auto convolve = [&](Value x, Value w, ShapeRef low) {
    return builder.wrap(ConvOp::create(
        builder, sumsType(op), x, w, op.getWindow(), op.getStrides(),
        op.getDilations(), low, op.getGroups(), nullptr, nullptr));
  };
  Tensor scale = unbroadcast(input->scale) * unbroadcast(weights->scale);
  // No dot product serves these, so they may as well subtract as they read.
  if (isDepthwise(op))
    return scaled(op,
                  convolve(centered(input->levels, input->zero).value(),
                           centered(weights->levels, weights->zero).value(),
                           op.getLow()),
                  scale);

  Bytes x(*input, unsignedInput), w(*weights, /*isUnsigned=*/false);
  Window window = windowOf(op);
  Tensor sums = convolve(widen(pad(x.levels, aroundSpace(window.low),
                                   aroundSpace(window.high), x.zero)),
                         widen(w.levels), Shape(window.low.size()));
  if (!w.isSymmetric())
    sums = sums - toI32(w.zero) * sumWindows(op, x);
  if (!x.isSymmetric())
    sums = sums + -toI32(x.zero) * sum(toI32(w.levels), summed);
  return scaled(op, sums, scale);
}

} // namespace onnxc::nn
