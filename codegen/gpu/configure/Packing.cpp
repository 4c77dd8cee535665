//===- Packing.cpp - Lays out the operands of products --------------------===//
//
// The generators take operands of any strides. But they are several times as
// fast if both are contiguous along the depth, in whole chunks of 16 bytes. So
// weights are transposed to [N, K], and the depth is padded where that is
// cheap.
//
//===----------------------------------------------------------------------===//

#include "codegen/gpu/configure/Packing.h"

#include "codegen/elemental/Product.h"
#include "dialects/nn/BuilderSupport.h"
#include "dialects/nn/Compressed.h"
#include "dialects/nn/Indexing.h"
#include "dialects/nn/Quantized.h"
#include "dialects/nn/Rewriting.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {

static int64_t elementsInChunk(Value tensor) {
  return kChunkBytes / byteWidth(elementTypeOf(tensor));
}

static PackingAttr transposedPacking(nn::Builder &builder) {
  return builder.getAttr<PackingAttr>(WeightLayout::Transposed, 1, 1, 0);
}

/// Adds up the partial products along `axis`. This fuses into the next kernel,
/// so split-K needs neither a kernel of its own nor atomics.
static Tensor addParts(Tensor parts, int64_t axis) {
  Tensor total;
  for (int64_t i = 0; i < parts.dim(axis).value(); ++i) {
    Tensor part = squeeze(sliceAxis(parts, axis, i, 1), axis);
    total = total ? total + part : part;
  }
  return total;
}

Extent packedDepth(Operation *op) {
  Extent depth = elemental::Product(op).depth();
  return isa<MatmulOp>(op) && isKnownEarly(op->getOperand(1))
             ? roundUp(depth, elementsInChunk(op->getOperand(0)))
             : depth;
}

int64_t splittableLength(Operation *op) {
  Extent length = 0;
  if (auto conv = dyn_cast<ConvOp>(op); conv && conv.getGroups() == 1)
    length = shapeOf(conv.getInput()).back();
  else if (!conv && isKnownEarly(op->getOperand(1)))
    length = packedDepth(op);
  return length.constant().value_or(0);
}

//===----------------------------------------------------------------------===//
// Matmul
//===----------------------------------------------------------------------===//

/// If the weights of `op` are quantized constants: the same in f32, but kept
/// compressed in memory and expanded wherever they are read. Otherwise null.
static Tensor compressedWeights(nn::Builder &builder, MatmulOp op) {
  Tensor weights = builder.wrap(op.getWeights());
  if (!elementTypeOf(op).isF32() || weights.rank() != 2 ||
      !isKnownEarly(weights.value()) || !asQuantized(weights))
    return {};
  return besideWeights(weights, [&](Tensor matrix) {
    return arrangeCompressed(cast(matrix, builder.getF32Type()),
                             [](Tensor x) { return x; });
  });
}

bool isMatrixVectorProduct(const Workload &workload) {
  constexpr int64_t kThin = 2;
  if (workload.plain || !isa<MatmulOp>(workload.op))
    return false;
  elemental::Product product(workload.op);
  return provesLessEqual(product.rows, kThin) ||
         provesLessEqual(product.columns, kThin);
}

Tensor spellAsReduction(nn::Builder &builder, MatmulOp op) {
  Type sumType = elementTypeOf(op);
  Tensor x = cast(builder.wrap(op.getInput()), sumType),
         weights = builder.wrap(op.getWeights());
  bool isConstant = isKnownEarly(weights.value());

  // Weights that have to stay [K, N]: sum([M, K, 1] * [1, K, N]) over K.
  Tensor untransposed = compressedWeights(builder, op);
  if (!isConstant && hasAdjacentLastAxis(weights) && weights.dim(-1) != 1)
    untransposed = cast(weights, sumType);
  if (untransposed)
    return sum(unsqueeze(x, -1) * unsqueeze(untransposed, -3), -2);

  // Any others: sum([M, 1, K] * [1, N, K]) over K.
  Tensor transposed = besideWeights(unbroadcast(weights), [](Tensor matrix) {
    return unsqueeze(moveAxis(matrix, -1, -2), -3);
  });
  if (isConstant)
    markStored(transposed.value());
  Shape shape = shapeOf(op.getType());
  shape.push_back(x.dim(-1));
  return sum(broadcastTo(unsqueeze(x, -2) * cast(transposed, sumType), shape),
             -1);
}

/// Pads [..., n, K] to `depth`, and gives it as [..., split, n, depth / split].
static Tensor splitDepth(Tensor x, const Extent &depth, int64_t split) {
  x = padAxis(x, -1, 0, depth - x.dim(-1));
  if (split == 1)
    return x;
  return moveAxis(splitAxis(x, -1, {split, floorDiv(depth, split)}), -2, -3);
}

/// `weights` without the repeats along their batch axes.
static Tensor distinctMatrices(Tensor weights) {
  Tensor distinct = unbroadcast(weights);
  return distinct.dim(-1) == weights.dim(-1) &&
                 distinct.dim(-2) == weights.dim(-2)
             ? distinct
             : weights;
}

static Tensor packMatmul(nn::Builder &builder, MatmulOp op, int64_t split) {
  Tensor x = builder.wrap(op.getInput()),
         weights = builder.wrap(op.getWeights());
  Extent columns = weights.dim(-1), depth = packedDepth(op);
  // Tiles are copied as they are, so a kernel first expands such weights.
  if (Tensor compressed = compressedWeights(builder, op))
    weights = cast(compressed, weights.elementType());

  // If this turns out to be attention's second product, it can read its values
  // untransposed, and a transposed copy would be wasted.
  bool mayBeValues =
      !isKnownEarly(weights.value()) && isNarrowFloat(x.elementType()) &&
      hasAdjacentLastAxis(weights) && provesLessEqual(columns, kWidestHead);
  weights = besideWeights(distinctMatrices(weights), [&](Tensor matrix) {
    Tensor transposed = splitDepth(moveAxis(matrix, -1, -2), depth, split);
    return mayBeValues ? transposed : withAdjacentLastAxis(transposed);
  });
  x = splitDepth(withAdjacentLastAxis(x), depth, split);

  Shape weightsShape = x.shape(), resultShape = x.shape();
  weightsShape.end()[-2] = resultShape.back() = columns;
  Tensor result = builder.wrap(MatmulOp::create(
      builder, tensorType(resultShape, elementTypeOf(op)), x.value(),
      broadcastTo(weights, weightsShape).value(), transposedPacking(builder)));
  return split == 1 ? result : addParts(result, -3);
}

//===----------------------------------------------------------------------===//
// Convolution
//===----------------------------------------------------------------------===//

namespace {
struct Convolution {
  Tensor x, weights;
  Window window;
};
} // namespace

/// im2col along the width alone: a 7x7 window over 3 channels becomes a 7x1
/// window over 21.
static void unfoldWidth(Convolution &conv, const Extent &outputWidth) {
  nn::Builder &builder = conv.x.builder();
  Window &window = conv.window;
  int64_t taps = std::exchange(window.size.back(), 1),
          stride = std::exchange(window.strides.back(), 1),
          dilation = std::exchange(window.dilations.back(), 1);
  Extent low = std::exchange(window.low.back(), 0);
  Extent reach = (outputWidth - 1) * stride + (taps - 1) * dilation + 1;
  Tensor padded =
      padAxis(conv.x, -2, low, max(reach - low - conv.x.dim(-2), 0));
  Tensor columns = unsqueeze(builder.arange(outputWidth) * stride, 1) +
                   builder.arange(taps) * dilation;
  conv.x = mergeAxes(take(padded, columns, -2), -2, -1);
  conv.weights = besideWeights(conv.weights, [](Tensor weights) {
    return unsqueeze(mergeAxes(weights, -3, -2), -3);
  });
}

/// Pads the channels to whole chunks. An image has so few that, in halves, most
/// of a chunk would be padding; so a strided window is unfolded first.
static void padChannels(Convolution &conv, const Extent &outputWidth) {
  // For a small input, the kernel that pads costs more than narrow loads do.
  constexpr int64_t kFewElements = 1 << 12;
  int64_t chunk = elementsInChunk(conv.x.value());
  if (mod(conv.x.dim(-1), chunk) == 0 ||
      provesLess(conv.x.count(), kFewElements))
    return;
  if (isNarrowFloat(conv.x.elementType()) &&
      provesLess(conv.x.dim(-1), chunk) && conv.window.strides.back() > 1)
    unfoldWidth(conv, outputWidth);
  conv.x = padToMultiple(conv.x, -1, chunk);
  markStored(conv.x.value());
  conv.weights = besideWeights(conv.weights, [&](Tensor weights) {
    return padToMultiple(weights, -2, chunk);
  });
}

/// Takes [window..., C, groups * N] to [split * groups, N, taps * C / split].
static Tensor transposeFilters(Tensor weights, int64_t groups, int64_t split) {
  weights = mergeAxes(weights, 0, -3);
  Extent taps = weights.dim(0), channels = floorDiv(weights.dim(1), split),
         columns = floorDiv(weights.dim(2), groups);
  weights = splitAxis(weights, 2, {groups, columns});
  weights = splitAxis(weights, 1, {split, channels});
  return withAdjacentLastAxis(
      reshape(transpose(weights, {1, 3, 4, 0, 2}),
              {split * groups, columns, taps * channels}));
}

/// The parts of a split are groups of channels, and each gives all outputs.
static Tensor packConv(const Workload &workload, ConvOp op, int64_t split) {
  nn::Builder &builder = *workload.builder;
  Convolution conv{builder.wrap(op.getInput()), builder.wrap(op.getWeights()),
                   windowOf(op)};
  Shape shape = shapeOf(op.getType());
  Extent outputs = shape.back();
  auto groups = int64_t(op.getGroups());
  if (groups == 1 && !workload.plain)
    padChannels(conv, shape.end()[-2]);
  Tensor filters = besideWeights(conv.weights, [&](Tensor weights) {
    return transposeFilters(weights, groups, split);
  });
  shape.back() *= split;
  Tensor result = builder.wrap(ConvOp::create(
      builder, tensorType(shape, elementTypeOf(op)),
      withAdjacentLastAxis(conv.x).value(), filters.value(), conv.window.size,
      conv.window.strides, conv.window.dilations, conv.window.low,
      split * groups, transposedPacking(builder)));
  return split == 1 ? result
                    : addParts(splitAxis(result, -1, {split, outputs}), -2);
}

Tensor packForTiles(const Workload &workload, int64_t split) {
  if (auto conv = dyn_cast<ConvOp>(workload.op))
    return packConv(workload, conv, split);
  return packMatmul(*workload.builder, cast<MatmulOp>(workload.op), split);
}

} // namespace onnxc::gpu
