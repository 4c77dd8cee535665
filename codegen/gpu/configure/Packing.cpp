//===- Configure.cpp - Chooses algorithms and tiles, and packs weights ----===//
//
// The generators take operands of any strides. What is done here lets them copy
// whole chunks, which is several times as fast.
//
//===----------------------------------------------------------------------===//

#include "codegen/gpu/Passes.h"
#include "codegen/gpu/configure/CostModel.h"
#include "codegen/gpu/kernels/KernelContext.h"
#include "dialects/nn/BuilderSupport.h"
#include "dialects/nn/Compressed.h"
#include "dialects/nn/Indexing.h"
#include "dialects/nn/Quantized.h"
#include "dialects/nn/Rewriting.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {
#define GEN_PASS_DEF_CONFIGURE
#include "codegen/gpu/Passes.h.inc"

namespace {

using nn::Builder;

int64_t chunkOf(Tensor x) { return kChunkBytes / byteWidth(x.elementType()); }

Tensor padTo(Tensor x, int64_t axis, const Extent &size) {
  return padAxis(x, axis, 0, size - x.dim(axis));
}

/// Quantized weights in f32, expanded wherever they are read; or else null.
Tensor keptPacked(Tensor weights) {
  if (weights.rank() != 2 || !isKnownEarly(weights.value()) ||
      !asQuantized(weights))
    return {};
  return besideWeights(weights, [](Tensor matrix) {
    return arrangeCompressed(cast(matrix, matrix.builder().getF32Type()),
                             [](Tensor x) { return x; });
  });
}

/// The next kernel adds the parts along `axis` as it reads them.
Tensor addParts(Tensor parts, int64_t axis) {
  Tensor total;
  for (int64_t i = 0; i < parts.dim(axis).value(); ++i) {
    Tensor part = squeeze(sliceAxis(parts, axis, i, 1), axis);
    total = total ? total + part : part;
  }
  return total;
}

/// A kernel has room for only so many arguments.
Tensor inStages(Builder &builder, ConcatOp op) {
  constexpr size_t kMostParts = 64;
  Tensors parts = llvm::map_to_vector<4>(
      op.getInputs(), [&](Value v) { return builder.wrap(v); });
  if (parts.size() <= kMostParts)
    return {};
  auto axis = int64_t(op.getAxis());
  while (parts.size() > 1) {
    Tensors joined;
    for (TensorsRef rest = parts; !rest.empty();
         rest = rest.drop_front(std::min(rest.size(), kMostParts))) {
      joined.push_back(concat(rest.take_front(kMostParts), axis));
      markStored(joined.back().value());
    }
    parts = joined;
  }
  return parts.front();
}

/// A result is one block's work at most. Where that leaves most of the GPU
/// idle for long, more blocks first reduce a part each.
Tensor inStages(Builder &builder, ReduceOp op, const Gpu &gpu) {
  constexpr int64_t kLongWork = 1 << 14, kPart = 1 << 11;
  Tensor x = builder.wrap(op.getInput()), result = builder.wrap(op);
  int64_t results = typical(result.count());
  bool mayBeLong = x.count().range().max / results >= kLongWork &&
                   (x.count().isConstant() || result.count().isConstant());
  if (results >= gpu.multiprocessors * 8 || !mayBeLong)
    return {};
  IntsRef axes = op.getAxes();
  if (axes.size() > 1)
    return reduce(op.getCombine(),
                  reduce(op.getCombine(), x, axes.drop_front()), axes.front());
  int64_t axis = axes.front();
  Extent parts = ceilDiv(x.dim(axis), kPart);
  auto identity =
      DenseElementsAttr::get(tensorType({}, x.elementType()),
                             identityOf(op.getCombine(), x.elementType()));
  x = padAxis(x, axis, 0, parts * kPart - x.dim(axis),
              builder.constant(identity));
  return reduce(
      op.getCombine(),
      reduce(op.getCombine(), splitAxis(x, axis, {parts, kPart}), axis + 1),
      axis);
}

class Configurer {
public:
  Configurer(const Gpu &gpu, bool tf32, bool plain)
      : gpu(gpu), tf32(tf32), plain(plain) {}

  Tensor operator()(Builder &builder, Operation *op) const {
    if (auto matmul = dyn_cast<MatmulOp>(op))
      return matmul.getPacking() ? Tensor() : configure(builder, matmul);
    if (auto conv = dyn_cast<ConvOp>(op); conv && !isDepthwise(conv))
      return conv.getPacking() ? Tensor() : configure(builder, conv);
    if (isa<ConvOp, PoolOp>(op))
      withAdjacentLastAxis(builder.wrap(op->getOperand(0)));
    if (auto reduction = dyn_cast<ReduceOp>(op); reduction && !plain)
      return inStages(builder, reduction, gpu);
    auto joined = dyn_cast<ConcatOp>(op);
    return joined ? inStages(builder, joined) : Tensor();
  }

private:
  static PackingAttr transposed(Builder &builder) {
    return builder.getAttr<PackingAttr>(WeightLayout::Transposed, 1, 1, 0);
  }

  /// Parts of `depth` must be whole steps of the pipeline.
  Plan planFor(const Product &product, const Extent &depth,
               bool maySplit) const {
    int64_t step = 8 * kChunkBytes / byteWidth(product.operand);
    bool splits = maySplit && !plain && product.rows.isConstant() &&
                  depth.isConstant() && depth != 0 && depth.value() % step == 0;
    return choosePlan(gpu, product, tf32, splits ? depth.value() / step : 1);
  }

  /// With hardly any rows or columns a tile would be nearly empty, and the
  /// product takes as long as reading its other operand.
  Tensor asDotProducts(Builder &builder, MatmulOp op) const {
    constexpr int64_t kThin = 2;
    Tensor x = builder.wrap(op.getInput()),
           weights = builder.wrap(op.getWeights());
    if (plain || (!provesLessEqual(x.dim(-2), kThin) &&
                  !provesLessEqual(weights.dim(-1), kThin)))
      return {};
    Type sumType = elementTypeOf(op);
    Tensor rows = sumType.isF32() ? keptPacked(weights) : Tensor();
    if (!rows && !isKnownEarly(weights.value()) &&
        hasAdjacentLastAxis(weights) && weights.dim(-1) != 1)
      rows = cast(weights, sumType);
    if (rows)
      return sum(unsqueeze(cast(x, sumType), -1) * unsqueeze(rows, -3), -2);
    Tensor columns = besideWeights(unbroadcast(weights), [&](Tensor distinct) {
      return unsqueeze(moveAxis(distinct, -1, -2), -3);
    });
    if (isKnownEarly(weights.value()))
      markStored(columns.value());
    Shape shape = shapeOf(op.getType());
    shape.push_back(x.dim(-1));
    return sum(
        broadcastTo(unsqueeze(cast(x, sumType), -2) * cast(columns, sumType),
                    shape),
        -1);
  }

  Tensor configure(Builder &builder, MatmulOp op) const {
    if (Tensor sums = asDotProducts(builder, op))
      return sums;
    Tensor x = builder.wrap(op.getInput()),
           weights = builder.wrap(op.getWeights());
    // For many rows, a kernel first expands the weights.
    if (Tensor packed =
            elementTypeOf(op).isF32() ? keptPacked(weights) : Tensor())
      weights = cast(packed, weights.elementType());
    Product product = Product::of(op);
    bool isConstant = isKnownEarly(weights.value());
    if (isConstant)
      product.depth = roundUp(product.depth, chunkOf(x));
    Plan plan = planFor(product, product.depth, isConstant);
    // [..., length, depth] as [..., splits, length, depth / splits].
    auto inParts = [&](Tensor rows) {
      rows = padTo(rows, -1, product.depth);
      return plan.splits == 1
                 ? rows
                 : moveAxis(splitAxis(rows, -1,
                                      {plan.splits,
                                       floorDiv(product.depth, plan.splits)}),
                            -2, -3);
    };
    Tensor distinct = unbroadcast(weights);
    if (distinct.dim(-1) != weights.dim(-1) ||
        distinct.dim(-2) != weights.dim(-2))
      distinct = weights;
    // Attention takes its values as they lie.
    bool mayBeValues = !isConstant && isNarrowFloat(product.operand) &&
                       hasAdjacentLastAxis(weights) &&
                       provesLessEqual(product.columns, kWidestHead);
    Tensor columns = besideWeights(distinct, [&](Tensor matrix) {
      Tensor turned = inParts(moveAxis(matrix, -1, -2));
      return mayBeValues ? turned : withAdjacentLastAxis(turned);
    });
    x = inParts(withAdjacentLastAxis(x));

    Shape packed = x.shape(), shape = x.shape();
    packed.end()[-2] = shape.back() = product.columns;
    Tensor result = builder.wrap(MatmulOp::create(
        builder, tensorType(shape, elementTypeOf(op)), x.value(),
        broadcastTo(columns, packed).value(), transposed(builder)));
    return plan.splits == 1 ? result : addParts(result, -3);
  }

  struct Convolution {
    Tensor x, weights;
    Window window;
  };

  /// Makes the channels of each pixel those of a whole row of the window.
  static void unfoldWidth(Convolution &conv, const Extent &outputWidth) {
    Builder &builder = conv.x.builder();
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

  /// Pads the channels to whole chunks. An image has so few that, in halves,
  /// most of a chunk would be padding; so a strided window is unfolded first.
  static void fillChunks(Convolution &conv, const Extent &outputWidth) {
    int64_t chunk = chunkOf(conv.x);
    if (mod(conv.x.dim(-1), chunk) == 0)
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

  Tensor configure(Builder &builder, ConvOp op) const {
    Convolution conv{builder.wrap(op.getInput()),
                     builder.wrap(op.getWeights()),
                     {Ints(op.getWindow()),
                      Ints(op.getStrides()),
                      Ints(op.getDilations()),
                      Shape(op.getLow()),
                      {}}};
    Shape shape = shapeOf(op.getType());
    auto groups = int64_t(op.getGroups());
    // A kernel that pads costs more than a few narrow loads.
    constexpr int64_t kFewElements = 1 << 12;
    if (groups == 1 && !plain && !provesLess(conv.x.count(), kFewElements))
      fillChunks(conv, shape.end()[-2]);
    Product product = Product::of(op);
    Extent channels = conv.weights.dim(-2);
    product.depth = channels * nn::product(toShape(conv.window.size));
    Plan plan = planFor(product, channels, groups == 1);

    // A split of the channels is as many groups, which each give all outputs.
    Tensor columns = besideWeights(conv.weights, [&](Tensor weights) {
      weights =
          splitAxis(mergeAxes(weights, 0, -3), 2, {groups, product.columns});
      weights =
          splitAxis(weights, 1, {plan.splits, floorDiv(channels, plan.splits)});
      weights = reshape(transpose(weights, {1, 3, 4, 0, 2}),
                        {plan.splits * groups, product.columns,
                         floorDiv(product.depth, plan.splits)});
      return withAdjacentLastAxis(weights);
    });
    shape.back() *= plan.splits;
    Tensor result = builder.wrap(ConvOp::create(
        builder, tensorType(shape, elementTypeOf(op)),
        withAdjacentLastAxis(conv.x).value(), columns.value(), conv.window.size,
        conv.window.strides, conv.window.dilations, conv.window.low,
        plan.splits * groups, transposed(builder)));
    return plan.splits == 1
               ? result
               : addParts(splitAxis(result, -1, {plan.splits, product.columns}),
                          -2);
  }

  const Gpu &gpu;
  bool tf32, plain;
};

struct Configure : impl::ConfigureBase<Configure> {
  using ConfigureBase::ConfigureBase;

  void runOnOperation() override {
    Gpu gpu = gpuOf(getOperation());
    if (failed(rewriteGraph(getOperation(), Configurer(gpu, tf32, plain))))
      signalPassFailure();
  }
};

} // namespace
} // namespace onnxc::gpu
