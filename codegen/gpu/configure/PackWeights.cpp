//===- PackWeights.cpp - Lays out the operands of products ----------------===//
//
// The generators take operands of any strides. But they are several times as
// fast if both are contiguous along the depth, in whole chunks of 16 bytes. So
// weights are transposed to [N, K], and the depth is padded where that is
// cheap.
//
//===----------------------------------------------------------------------===//

#include "codegen/elemental/Product.h"
#include "codegen/gpu/Passes.h"
#include "codegen/gpu/configure/CompressedWeights.h"
#include "codegen/schedule/Signature.h"
#include "dialects/nn/BuilderSupport.h"
#include "dialects/nn/Compressed.h"
#include "dialects/nn/Indexing.h"
#include "dialects/nn/Quantized.h"
#include "dialects/nn/Rewriting.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {
#define GEN_PASS_DEF_PACKWEIGHTS
#include "codegen/gpu/Passes.h.inc"

static int64_t elementsInChunk(Value tensor) {
  return kChunkBytes / byteWidth(elementTypeOf(tensor));
}

static PackingAttr transposedPacking(nn::Builder &builder) {
  return builder.getAttr<PackingAttr>(WeightLayout::Transposed, 1, 1, 0);
}

//===----------------------------------------------------------------------===//
// Matmul
//===----------------------------------------------------------------------===//

/// Whether `op` always has so few rows or columns that it takes no longer than
/// reading its other operand.
static bool isMatrixVectorProduct(MatmulOp op) {
  constexpr int64_t kThin = 2;
  elemental::Product product(op);
  return provesLessEqual(product.rows, kThin) ||
         provesLessEqual(product.columns, kThin);
}

/// Such a product as a sum, which reads its operands in whatever layout they
/// have: a transposed copy would take longer than the product.
static Tensor spellAsReduction(nn::Builder &builder, MatmulOp op) {
  Type sumType = elementTypeOf(op);
  Tensor x = cast(builder.wrap(op.getInput()), sumType),
         weights = builder.wrap(op.getWeights());

  // Weights that lie as [K, N]: sum([M, K, 1] * [1, K, N]) over K.
  if (hasAdjacentLastAxis(weights) && weights.dim(-1) != 1)
    return sum(unsqueeze(x, -1) * unsqueeze(cast(weights, sumType), -3), -2);

  // Any others: sum([M, 1, K] * [1, N, K]) over K.
  Tensor transposed = besideWeights(unbroadcast(weights), [](Tensor matrix) {
    return unsqueeze(moveAxis(matrix, -1, -2), -3);
  });
  Shape shape = shapeOf(op.getType());
  shape.push_back(x.dim(-1));
  return sum(broadcastTo(unsqueeze(x, -2) * cast(transposed, sumType), shape),
             -1);
}

/// `weights` without the repeats along their batch axes.
static Tensor distinctMatrices(Tensor weights) {
  Tensor distinct = unbroadcast(weights);
  return distinct.dim(-1) == weights.dim(-1) &&
                 distinct.dim(-2) == weights.dim(-2)
             ? distinct
             : weights;
}

/// The weights of `op` as [..., N, K], where K may be padded.
static Tensor transposeWeights(nn::Builder &builder, MatmulOp op) {
  Tensor weights = builder.wrap(op.getWeights());
  if (Tensor compressed = besideWeights(weights, transposeCompressed))
    return compressed;
  bool isConstant = isKnownEarly(weights.value());
  // If this turns out to be attention's second product, it can read its values
  // untransposed, and a transposed copy would be wasted.
  bool mayBeValues = !isConstant && isNarrowFloat(weights.elementType()) &&
                     hasAdjacentLastAxis(weights) &&
                     provesLessEqual(weights.dim(-1), kWidestHead);
  return besideWeights(distinctMatrices(weights), [&](Tensor matrix) {
    Tensor transposed = moveAxis(matrix, -1, -2);
    // The input is padded to match, by a kernel that only tiles repay.
    if (isConstant && !isMatrixVectorProduct(op))
      transposed =
          padToMultiple(transposed, -1, elementsInChunk(op.getInput()));
    return mayBeValues ? transposed : withAdjacentLastAxis(transposed);
  });
}

static Tensor packMatmul(nn::Builder &builder, MatmulOp op, bool plain) {
  if (!plain && !isKnownEarly(op.getWeights()) && isMatrixVectorProduct(op))
    return spellAsReduction(builder, op);
  Tensor weights = transposeWeights(builder, op);
  Tensor x = withAdjacentLastAxis(builder.wrap(op.getInput()));
  x = padAxis(x, -1, 0, weights.dim(-1) - x.dim(-1));
  Shape weightsShape = x.shape();
  weightsShape.end()[-2] = shapeOf(op.getType()).back();
  return builder.wrap(MatmulOp::create(
      builder, op.getType(), x.value(),
      broadcastTo(weights, weightsShape).value(), transposedPacking(builder)));
}

//===----------------------------------------------------------------------===//
// Convolution
//===----------------------------------------------------------------------===//

namespace {
struct Convolution {
  Tensor x, weights;
  Window window;
  Shape result;
};
} // namespace

/// im2col along the width alone: a 7x7 window over 3 channels becomes a 7x1
/// window over 21.
static void unfoldWidth(Convolution &conv) {
  Extent outputWidth = conv.result.end()[-2];
  nn::Builder &builder = conv.x.builder();
  Window &window = conv.window;
  int64_t taps = std::exchange(window.size.back(), 1),
          stride = std::exchange(window.strides.back(), 1),
          dilation = std::exchange(window.dilations.back(), 1);
  Extent low = std::exchange(window.low.back(), 0);
  Extent reach = (outputWidth - 1) * stride + (taps - 1) * dilation + 1;
  // An image whose channels come first stays so until it is gathered.
  int64_t channels = hasAdjacentLastAxis(conv.x) ? -1 : 1;
  Tensor padded =
      padAxis(moveAxis(conv.x, -1, channels), channels == 1 ? -1 : -2, low,
              max(reach - low - conv.x.dim(-2), 0));
  markStored(padded.value());
  padded = moveAxis(padded, channels, -1);
  // Loading the columns would take longer than computing them.
  Shape shape = padded.shape();
  shape.end()[-2] = taps;
  shape.insert(shape.end() - 2, outputWidth);
  int64_t axis = std::ssize(shape) - 3;
  auto positions = [&](int64_t along, int64_t step) {
    Type type = tensorType(shape, builder.getI64Type());
    return recomputed(builder.wrap(IotaOp::create(builder, type, along)) *
                      step);
  };
  Tensor columns =
      recomputed(positions(axis, stride) + positions(axis + 1, dilation));
  Ints axes = llvm::to_vector(llvm::seq<int64_t>(axis));
  axes.append({-1, axis + 2});
  conv.x = mergeAxes(gather(padded, columns, axes, shape), -2, -1);
  conv.weights = besideWeights(conv.weights, [](Tensor weights) {
    return unsqueeze(mergeAxes(weights, -3, -2), -3);
  });
}

/// Takes [..., W, 24] to [..., 3, W, 8], with a window over all of the new
/// axis. A tile's step ends in the middle of a pixel's chunks, and would
/// otherwise leave half of a sector to the next.
static void storeChunksAsPlanes(Convolution &conv, int64_t chunk) {
  Extent planes = floorDiv(conv.x.dim(-1), chunk);
  conv.x = moveAxis(splitAxis(conv.x, -1, {planes, chunk}), -2, -3);
  conv.weights = besideWeights(conv.weights, [&](Tensor weights) {
    return moveAxis(splitAxis(weights, -2, {planes, chunk}), -3, -4);
  });
  Window &window = conv.window;
  window.size.insert(window.size.end() - 1, planes.value());
  window.strides.insert(window.strides.end() - 1, 1);
  window.dilations.insert(window.dilations.end() - 1, 1);
  window.low.insert(window.low.end() - 1, 0);
  conv.result.insert(conv.result.end() - 2, 1);
}

/// Pads the channels to whole chunks. An image has so few that, in halves, most
/// of a chunk would be padding; so a strided window is unfolded first.
static void padChannels(Convolution &conv) {
  // For a small input, the kernel that pads costs more than narrow loads do.
  constexpr int64_t kFewElements = 1 << 12;
  int64_t chunk = elementsInChunk(conv.x.value());
  if (mod(conv.x.dim(-1), chunk) == 0 ||
      provesLess(conv.x.count(), kFewElements))
    return;
  bool unfolds = isNarrowFloat(conv.x.elementType()) &&
                 provesLess(conv.x.dim(-1), chunk) &&
                 conv.window.strides.back() > 1;
  if (unfolds)
    unfoldWidth(conv);
  conv.x = padToMultiple(conv.x, -1, chunk);
  conv.weights = besideWeights(conv.weights, [&](Tensor weights) {
    return padToMultiple(weights, -2, chunk);
  });
  if (unfolds && conv.x.dim(-1).isConstant() && conv.x.dim(-1) != chunk)
    storeChunksAsPlanes(conv, chunk);
  markStored(conv.x.value());
}

/// Takes [window..., C, groups * N] to [groups, N, taps * C].
static Tensor transposeFilters(Tensor weights, int64_t groups) {
  weights = mergeAxes(weights, 0, -2);
  weights = splitAxis(weights, 1, {groups, floorDiv(weights.dim(1), groups)});
  return withAdjacentLastAxis(moveAxis(weights, 0, -1));
}

static Tensor packConv(nn::Builder &builder, ConvOp op, bool plain) {
  Convolution conv{builder.wrap(op.getInput()), builder.wrap(op.getWeights()),
                   windowOf(op), shapeOf(op.getType())};
  auto groups = int64_t(op.getGroups());
  if (groups == 1 && !plain)
    padChannels(conv);
  Tensor filters = besideWeights(conv.weights, [&](Tensor weights) {
    return transposeFilters(weights, groups);
  });
  Tensor result = builder.wrap(ConvOp::create(
      builder, tensorType(conv.result, elementTypeOf(op)),
      withAdjacentLastAxis(conv.x).value(), filters.value(), conv.window.size,
      conv.window.strides, conv.window.dilations, conv.window.low, groups,
      transposedPacking(builder)));
  return reshape(result, shapeOf(op.getType()));
}

//===----------------------------------------------------------------------===//
// The pass
//===----------------------------------------------------------------------===//

namespace {

struct PackWeights : impl::PackWeightsBase<PackWeights> {
  using PackWeightsBase::PackWeightsBase;

  Tensor pack(nn::Builder &builder, Operation *op) const {
    if (!isa<MatmulOp, ConvOp, PoolOp>(op) || packingOf(op))
      return {};
    if (pinsSignatures)
      builder.setLoc(schedule::pinSignature(op));
    if (auto matmul = dyn_cast<MatmulOp>(op))
      return packMatmul(builder, matmul, plain);
    if (auto conv = dyn_cast<ConvOp>(op); conv && !isDepthwise(conv))
      return packConv(builder, conv, plain);
    // A window's vectors are adjacent channels, so those are stored last.
    withAdjacentLastAxis(builder.wrap(op->getOperand(0)));
    return {};
  }

  void runOnOperation() override {
    if (failed(rewriteGraph(getOperation(),
                            [&](nn::Builder &builder, Operation *op) {
                              return pack(builder, op);
                            })))
      signalPassFailure();
  }

  bool pinsSignatures = false;
};

} // namespace

std::unique_ptr<Pass> createPackWeights(PackWeightsOptions options,
                                        schedule::Tuning *tuning) {
  auto pass = std::make_unique<PackWeights>(options);
  pass->pinsSignatures = tuning != nullptr;
  return pass;
}

} // namespace onnxc::gpu
