//===- IntegerProducts.cpp - Products of 8-bit codes ----------------------===//
//
// With zero points p and q, the sum of (x - p)(w - q) is
//
//     sum(x * w) - p * sum(w) - q * sum(x - p)
//
// The second term is constant with the weights, and joins the bias. The third
// is absent for symmetric weights.
//
//===----------------------------------------------------------------------===//

#include "lowering/nn/integers/IntegerProducts.h"

#include "dialects/nn/BuilderSupport.h"
#include "dialects/nn/Rewriting.h"

using namespace mlir;

namespace onnxc::nn {

/// The largest product of two centered bytes.
constexpr int64_t kLargestProduct = int64_t(255) * 255;

/// How many products make one result of a matmul or convolution.
static Extent depthOf(Operation *product) {
  Shape weights = shapeOf(product->getOperand(1));
  return isa<MatmulOp>(product) ? weights.end()[-2]
                                : nn::product(ShapeRef(weights).drop_back());
}

int64_t headroomOf(Operation *product) {
  int64_t depth = std::min<int64_t>(depthOf(product).range().max, INT32_MAX);
  return INT32_MAX - depth * kLargestProduct;
}

Tensor beforeFlip(Tensor codes) {
  Operation *op = codes.value().getDefiningOp();
  if (!isMap(op, Fn::Bitcast))
    return {};
  op = op->getOperand(0).getDefiningOp();
  if (!isMap(op, Fn::Xor) || !elementTypeOf(op->getResult(0)).isInteger(8))
    return {};
  Builder &builder = codes.builder();
  std::optional<double> mask = builder.wrap(op->getOperand(1)).splat();
  return mask && std::abs(*mask) == 128 ? builder.wrap(op->getOperand(0))
                                        : Tensor();
}

Tensor flipSign(Tensor codes) {
  if (Tensor earlier = beforeFlip(codes))
    return earlier;
  Builder &builder = codes.builder();
  return bitcast(codes ^ 128, codes.elementType().isUnsignedInteger()
                                  ? builder.getI8Type()
                                  : builder.getIntegerType(8, false));
}

namespace {

Tensor toI32(Tensor x) { return cast(x, x.builder().getI32Type()); }

/// An operand as bytes of one sign. Its scale and zero point are not broadcast.
struct Bytes {
  Bytes(const Quantized &x, bool isUnsigned)
      : codes(x.codes), scale(unbroadcast(x.scale)), zero(unbroadcast(x.zero)) {
    Builder &builder = codes.builder();
    Type byte =
        isUnsigned ? builder.getIntegerType(8, false) : builder.getI8Type();
    bool wasUnsigned = codes.elementType().isUnsignedInteger();
    // Unsigned nibbles are bytes of either sign.
    bool fits = wasUnsigned == isUnsigned || (wasUnsigned && x.bits() < 8);
    for (Tensor *part : {&codes, &zero})
      *part = fits ? bitcast(*part, byte) : bitcast(*part, byte) ^ 128;
  }

  bool isSymmetric() const { return uniformValue(zero) == 0; }

  Tensor codes, scale, zero;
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
bool mayOverflow(Operation *op) {
  return isa<FloatType>(elementTypeOf(op->getResult(0))) && headroomOf(op) < 0;
}

Tensor multiplyBytes(Tensor x, Tensor weights) {
  Builder &builder = x.builder();
  Shape shape = x.shape();
  shape.back() = weights.dim(-1);
  return builder.wrap(MatmulOp::create(builder,
                                       tensorType(shape, builder.getI32Type()),
                                       widen(x), widen(weights), nullptr));
}

/// The same as i64, for any depth: it is cut into parts whose sums fit an i32.
Tensor multiplyInParts(Tensor x, Tensor weights) {
  constexpr int64_t kLongestPart = 1 << 15;
  static_assert(kLongestPart * kLargestProduct <= INT32_MAX);
  Extent depth = x.dim(-1), parts = ceilDiv(depth, kLongestPart),
         length = min(depth, kLongestPart);
  auto inParts = [&](Tensor bytes, int64_t axis) {
    Tensor whole = padAxis(bytes, axis, 0, parts * length - depth);
    return splitAxis(whole, axis, {parts, length});
  };
  Tensor sums =
      multiplyBytes(moveAxis(inParts(x, -1), -2, -3), inParts(weights, -2));
  return squeeze(sum(cast(sums, x.builder().getI64Type()), -3), -3);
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

Tensor buildIntegerProduct(Builder &builder, MatmulOp op, bool unsignedInput) {
  std::optional<Quantized> input = asBytes(builder, op.getInput()),
                           weights = asBytes(builder, op.getWeights());
  if (!input || !weights || !input->isUniformAlong(-1) ||
      !weights->isUniformAlong(-2))
    return {};
  Bytes x(*input, unsignedInput), w(*weights, /*isUnsigned=*/false);
  Tensor sums = mayOverflow(op) ? multiplyInParts(x.codes, w.codes)
                                : multiplyBytes(x.codes, w.codes);
  auto wide = [&](Tensor terms) { return cast(terms, sums.elementType()); };
  if (!w.isSymmetric())
    sums = sums - wide(w.zero) * sum(wide(centered(x.codes, x.zero)), -1);
  if (!x.isSymmetric())
    sums = sums + -wide(x.zero) * sum(wide(w.codes), -2);
  return scaled(op, sums, x.scale * w.scale);
}

/// For each output, the sum of the centered inputs that it is made from.
static Tensor sumWindows(ConvOp op, const Bytes &x) {
  Extent groups = int64_t(op.getGroups());
  Shape shape = shapeOf(op.getType());
  Tensor parts = splitAxis(centered(x.codes, x.zero), -1,
                           {groups, floorDiv(x.codes.dim(-1), groups)});
  Tensor sums =
      unsqueeze(pool(Fn::Add, squeeze(sum(parts, -1), -1), windowOf(op)), -1);
  Shape spread = sums.shape();
  spread.back() = floorDiv(shape.back(), groups);
  return reshape(broadcastTo(sums, spread), shape);
}

Tensor buildIntegerProduct(Builder &builder, ConvOp op, bool unsignedInput) {
  std::optional<Quantized> input = asBytes(builder, op.getInput()),
                           weights = asBytes(builder, op.getWeights());
  if (!input || !weights || !input->isPerTensor())
    return {};
  Shape filter = weights->codes.shape();
  filter.pop_back();
  Ints summed = llvm::to_vector(llvm::seq<int64_t>(std::ssize(filter)));
  auto isUniform = [&](int64_t axis) { return weights->isUniformAlong(axis); };
  if (!llvm::all_of(summed, isUniform) || mayOverflow(op))
    return {};
  auto convolve = [&](Value x, Value w, ShapeRef low) {
    return builder.wrap(ConvOp::create(
        builder, sumsType(op), x, w, op.getWindow(), op.getStrides(),
        op.getDilations(), low, op.getGroups(), nullptr));
  };
  Tensor scale = unbroadcast(input->scale) * unbroadcast(weights->scale);
  // No dot product serves these, so they may as well subtract as they read.
  if (isDepthwise(op))
    return scaled(op,
                  convolve(centered(input->codes, input->zero).value(),
                           centered(weights->codes, weights->zero).value(),
                           op.getLow()),
                  scale);

  Bytes x(*input, unsignedInput), w(*weights, /*isUnsigned=*/false);
  Window window = windowOf(op);
  Tensor sums = convolve(widen(pad(x.codes, aroundSpace(window.low),
                                   aroundSpace(window.high), x.zero)),
                         widen(w.codes), Shape(window.low.size()));
  if (!w.isSymmetric())
    sums = sums - toI32(w.zero) * sumWindows(op, x);
  if (!x.isSymmetric())
    sums = sums + -toI32(x.zero) * sum(toI32(w.codes), summed);
  return scaled(op, sums, scale);
}

} // namespace onnxc::nn
