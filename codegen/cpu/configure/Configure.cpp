//===- Configure.cpp - Chooses algorithms and tiles, and packs weights ----===//

#include "codegen/cpu/Passes.h"
#include "codegen/cpu/configure/CostModel.h"
#include "codegen/cpu/configure/Packing.h"
#include "codegen/cpu/configure/WinogradLimits.h"
#include "codegen/cpu/kernels/Winograd.h"
#include "dialects/nn/BuilderSupport.h"
#include "dialects/nn/Evaluate.h"
#include "dialects/nn/Indexing.h"
#include "dialects/nn/Narrowing.h"
#include "dialects/nn/Quantized.h"
#include "dialects/nn/Rewriting.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {
#define GEN_PASS_DEF_CONFIGURE
#include "codegen/cpu/Passes.h.inc"

namespace {

using nn::Builder;

/// Where a panel is narrower than a cache line, streams gain nothing more.
constexpr int64_t kNarrowestStream = 64;

bool isPadded(ConvOp op) {
  Window window = windowOf(op);
  return llvm::any_of(llvm::concat<Extent>(window.low, window.high),
                      [](const Extent &amount) { return amount != 0; });
}

/// The operands of a product.
struct Operands {
  Tensor input, weights;
  /// Whether they are narrower than the result, and multiplied in words.
  bool inWords = false;
};

class Configurer {
public:
  Configurer(ModuleOp module, bool plain, bool winograd)
      : target(Target::of(module)), plain(plain), winograd(winograd && !plain),
        exactlyTested(findExactlyTested(module)) {}

  Tensor operator()(Builder &builder, Operation *op) const {
    if (auto matmul = dyn_cast<MatmulOp>(op); matmul && !matmul.getTile())
      return configure(builder, matmul);
    auto conv = dyn_cast<ConvOp>(op);
    if (conv && !isDepthwise(conv))
      return conv.getTile() ? Tensor() : configure(builder, conv);
    if (conv && !plain)
      shortenWeights(builder, conv);
    // Each input is read many times, so gather its channels only once.
    if (isa<ConvOp, PoolOp>(op))
      withAdjacentLastAxis(builder.wrap(op->getOperand(0)));
    return {};
  }

private:
  /// Goes back before the casts of bytes, and of bf16 where that may be quick.
  Operands operandsOf(Builder &builder, Operation *op) const {
    Operands wide{builder.wrap(op->getOperand(0)),
                  builder.wrap(op->getOperand(1))};
    Tensor x = beforeWidening(wide.input),
           weights = beforeWidening(wide.weights);
    if (plain || !x || !weights)
      return wide;
    bool areBytes = wide.input.elementType().isInteger(32) &&
                    x.elementType().isInteger(8) &&
                    weights.elementType().isSignlessInteger(8);
    bool mayDotHalves = target.halvesPerDot == 2 ||
                        (!target.fallbacks.empty() && target.has("avx512vl"));
    bool areHalves = x.elementType().isBF16() &&
                     weights.elementType().isBF16() && mayDotHalves &&
                     isKnownEarly(weights.value());
    return areBytes || areHalves ? Operands{x, weights, true} : wide;
  }

  TileShape tileFor(const Operands &operands, const Extent &rows,
                    const Extent &columns) const {
    Type element = operands.input.elementType();
    if (operands.inWords)
      return chooseDotTile(target, element, rows, columns);
    return plain ? TileShape()
                 : chooseTile(target, byteWidth(element), rows, columns);
  }

  /// `matrix` in panels, after `group` has put any groups in front.
  Tensor pack(Tensor matrix, bool inWords, const TileShape &tile,
              Arrange group) const {
    if (inWords) {
      Tensor panels =
          toPanels(toWords(group(matrix)), tile.panel * perWord(matrix));
      markStored(panels.value());
      return panels;
    }
    auto arrange = [&](Tensor x) { return toPanels(group(x), tile.panel); };
    return plain ? arrange(matrix) : arrangeCompressed(matrix, arrange);
  }

  /// Panels need no copy if their rows are whole, and close or read only once.
  void storeIfWorthIt(Tensor panels, const Extent &rows,
                      const TileShape &tile) const {
    std::optional<Strided> strided = asStrided(panels.value(), isMarkedStored);
    constexpr int64_t kCloseRows = 128;
    bool isUsable = strided && hasAdjacentLastAxis(panels) &&
                    (provesLessEqual(strided->strides.end()[-2], kCloseRows) ||
                     provesLessEqual(rows, tile.rows));
    if (!isUsable && !plain &&
        !isMarkedRecomputed(sourceOfViews(panels.value())))
      markStored(panels.value());
  }

  static DenseI64ArrayAttr toAttr(Builder &builder, const TileShape &tile) {
    return builder.getDenseI64ArrayAttr({tile.rows, tile.columns, tile.panel});
  }

  /// A product as sums along its depth, if it is too thin for tiles: it has
  /// hardly any columns, or hardly any rows to repay turning its weights round.
  Tensor asDotProducts(Builder &builder, MatmulOp op) const {
    constexpr int64_t kThin = 2, kShortestDepth = 16;
    Tensor x = builder.wrap(op.getInput()),
           weights = builder.wrap(op.getWeights());
    bool fewColumns = provesLessEqual(weights.dim(-1), kThin);
    bool fewRows =
        provesLessEqual(x.dim(-2), kThin) && !isKnownEarly(weights.value());
    if (plain || provesLess(x.dim(-1), kShortestDepth) ||
        !(fewColumns || fewRows) || !hasAdjacentLastAxis(x))
      return {};
    Tensor columns = moveAxis(weights, -1, -2);
    if (!fewColumns && !hasAdjacentLastAxis(columns))
      return {};
    return sum(unsqueeze(x, -2) * unsqueeze(columns, -3), -1);
  }

  /// Whether constant weights come from memory to serve a single row. A core
  /// fetches several streams faster than one, so a tile then spans panels.
  bool streamsOnce(const Operands &operands, const Extent &rows) const {
    Tensor weights = operands.weights;
    return rows == 1 && !plain && !operands.inWords &&
           isKnownEarly(weights.value()) && !isCompressed(weights) &&
           provesLess(2 * target.l2Bytes, byteSize(weights.value().getType()));
  }

  Tensor configure(Builder &builder, MatmulOp op) const {
    if (Tensor sums = asDotProducts(builder, op))
      return sums;
    Operands operands = operandsOf(builder, op);
    Tensor result = builder.wrap(op), weights = operands.weights,
           x = operands.input;
    TileShape tile = tileFor(operands, result.dim(-2), result.dim(-1));
    if (streamsOnce(operands, result.dim(-2)))
      tile.panel = std::gcd(
          tile.panel, std::max<int64_t>(target.vectorBytes, kNarrowestStream) /
                          byteWidth(x.elementType()));
    Shape packed = weights.shape();
    auto toPacked = [&](Tensor matrix) {
      return pack(matrix, operands.inWords, tile,
                  [](Tensor all) { return all; });
    };
    Tensor panels = besideWeights(unbroadcast(weights), [&](Tensor distinct) {
      Shape shape = distinct.shape();
      if (!llvm::equal(ShapeRef(shape).take_back(2),
                       ShapeRef(packed).take_back(2)))
        return Tensor();
      return toPacked(distinct);
    });
    if (!panels)
      panels = toPacked(weights);
    storeIfWorthIt(panels, result.dim(-2), tile);
    if (operands.inWords)
      x = withAdjacentLastAxis(padToWords(x, -1));
    packed.pop_back_n(2);
    packed.append({panels.dim(-3), panels.dim(-2), panels.dim(-1)});
    return builder.wrap(MatmulOp::create(builder, op.getType(), x.value(),
                                         broadcastTo(panels, packed).value(),
                                         toAttr(builder, tile)));
  }

  /// The input with the padding that the windows reach, so that tiles need not
  /// test for borders.
  Tensor padded(Builder &builder, ConvOp op, const Operands &operands) const {
    Tensor x = operands.input;
    Window window = windowOf(op);
    Shape low = aroundSpace(window.low), high = aroundSpace(window.high);
    if (operands.inWords) {
      Extent groups = int64_t(op.getGroups());
      x = splitAxis(pad(x, low, high), -1,
                    {groups, floorDiv(x.dim(-1), groups)});
      return withAdjacentLastAxis(mergeAxes(padToWords(x, -1), -2, -1));
    }
    // A few channels are best left in their planes, and read from there.
    auto view = op.getInput().getDefiningOp<TransposeOp>();
    if (!view || !provesLess(x.dim(-1), lanesOf(target, 4)))
      return pad(x, low, high);
    Ints inverse = invertPermutationVector(view.getOrder());
    return transpose(pad(builder.wrap(view.getInput()),
                         applyPermutation(ShapeRef(low), inverse),
                         applyPermutation(ShapeRef(high), inverse)),
                     view.getOrder());
  }

  /// The weights of a depthwise convolution of bytes, less their zero point,
  /// fit 16 bits. That lets its kernel use a quicker multiplication.
  static void shortenWeights(Builder &builder, ConvOp op) {
    std::optional<Quantized> weights =
        asQuantized(builder.wrap(op.getWeights()));
    if (!weights || weights->bits() > 8 || !elementTypeOf(op).isInteger(32) ||
        weights->scale.splat() != 1)
      return;
    Tensor shorts = cast(builder.wrap(op.getWeights()), builder.getI16Type());
    Value widened = MapOp::create(builder, op.getWeights().getType(), Fn::Cast,
                                  shorts.value());
    markRecomputed(widened);
    op.getWeightsMutable().set(widened);
  }

  ConvPlan planFor(Builder &builder, ConvOp op) const {
    bool applies = winograd && op.getWindow() == IntsRef{3, 3} &&
                   op.getStrides() == IntsRef{1, 1} &&
                   op.getDilations() == IntsRef{1, 1} && op.getGroups() == 1 &&
                   elementTypeOf(op).isF32() && isKnownEarly(op.getWeights()) &&
                   !isCompressed(builder.wrap(op.getWeights()));
    if (!applies || exactlyTested.contains(op))
      return {};
    return chooseWinograd(target, shapeOf(op.getType()),
                          shapeOf(op.getInput()).back().value());
  }

  /// Weights of [panels, 9, C, panel] as [panels, points, C, panel].
  static Tensor transformWeights(Tensor taps, const WinogradScheme &scheme) {
    int64_t points = scheme.size() * scheme.size();
    SmallVector<double> factors;
    for (int64_t point = 0; point < points; ++point)
      for (double down : scheme.filterRow(point / scheme.size()))
        for (double across : scheme.filterRow(point % scheme.size()))
          factors.push_back(down * across);
    Tensor matrix =
        taps.builder().floats(factors, {points, 9}, taps.elementType());
    return splitAxis(matmul(matrix, mergeAxes(taps, 2, 3)), 2,
                     {taps.dim(2), taps.dim(3)});
  }

  /// Null if the weights turn out not to suit the algorithm.
  static Tensor configureWinograd(Builder &builder, ConvOp op,
                                  const ConvPlan &plan) {
    Array weights = evaluate(op.getWeights()).dense();
    Filters filters(weights);
    if (!filters.suitWinograd())
      return {};
    Tensor taps, gains;
    Tensor points = besideWeights(builder.wrap(op.getWeights()), [&](Tensor) {
      taps = mergeAxes(builder.constant(weights.toAttr()), 0, 1);
      taps = moveAxis(toPanels(taps, plan.tile.panel), 1, 0);
      gains =
          builder.floats(filters.gains(), weights.shape[2], weights.element);
      return transformWeights(taps, WinogradScheme(plan.edge));
    });
    taps = mergeAxes(taps, 1, 2);
    withAdjacentLastAxis(builder.wrap(op.getInput()));
    return builder.wrap(ConvOp::create(
        builder, op.getType(), op.getInput(), points.value(), op.getWindow(),
        op.getStrides(), op.getDilations(), op.getLow(), 1,
        toAttr(builder, plan.tile), builder.getI64IntegerAttr(plan.edge),
        ValueRange{taps.value(), gains.value()}));
  }

  /// For the last layer of a network that gives an image or a mask.
  std::optional<TileShape> turnedTileFor(ConvOp op, const Operands &operands,
                                         const Extent &columns) const {
    Tensor weights = operands.weights;
    if (plain || !weights.elementType().isF32() ||
        !isKnownEarly(weights.value()) || isCompressed(weights) ||
        !hasAdjacentLastAxis(operands.input))
      return std::nullopt;
    int64_t channels = weights.dim(-2).value();
    return chooseTurnedTile(target, columns.value(),
                            product(toShape(op.getWindow())).value() * channels,
                            channels);
  }

  /// Takes a factor for each channel, as squeeze-and-excite has, off the input
  /// of a 1x1 convolution whose weights are much the fewer to scale. With
  /// padding, a factor that is NaN would reach the outputs at the border.
  Tensor takeGate(Builder &builder, ConvOp op, Operands &operands) const {
    Operation *gated = op.getInput().getDefiningOp();
    Tensor weights = operands.weights;
    if (plain || !isMap(gated, Fn::Mul) || !gated->hasOneUse() ||
        op.getGroups() != 1 || !weights.elementType().isF32() ||
        isCompressed(weights) || product(toShape(op.getWindow())) != 1 ||
        isPadded(op) ||
        !provesLessEqual(weights.count() * 2, operands.input.count()))
      return {};
    for (int side : {0, 1}) {
      Tensor gate = unbroadcast(builder.wrap(gated->getOperand(side)));
      if (gate.count() == gate.dim(-1) && gate.dim(-1) == weights.dim(-2)) {
        operands.input =
            withAdjacentLastAxis(builder.wrap(gated->getOperand(1 - side)));
        return reshape(gate, {gate.count(), 1});
      }
    }
    return {};
  }

  Tensor configure(Builder &builder, ConvOp op) const {
    Tensor result = builder.wrap(op);
    auto groups = int64_t(op.getGroups());
    Extent columns = floorDiv(result.dim(-1), groups);
    Extent rows = product(ShapeRef(result.shape()).drop_back());
    Operands operands = operandsOf(builder, op);
    std::optional<TileShape> turned = turnedTileFor(op, operands, columns);
    // Transforming the input repays three columns, but not two.
    if (ConvPlan plan = planFor(builder, op);
        plan.edge && !(turned && turned->columns <= 2))
      if (Tensor transformed = configureWinograd(builder, op, plan))
        return transformed;
    TileShape tile = turned.value_or(tileFor(operands, rows, columns));
    Tensor panels = besideWeights(operands.weights, [&](Tensor weights) {
      if (operands.inWords)
        weights = padToWords(weights, -2);
      return pack(mergeAxes(weights, 0, -2), operands.inWords, tile,
                  [&](Tensor matrix) {
                    return moveAxis(splitAxis(matrix, 1, {groups, columns}), 1,
                                    0);
                  });
    });
    if (Tensor gate = takeGate(builder, op, operands))
      panels = panels * gate;
    storeIfWorthIt(panels, rows, tile);
    return builder.wrap(ConvOp::create(
        builder, op.getType(), padded(builder, op, operands).value(),
        panels.value(), op.getWindow(), op.getStrides(), op.getDilations(),
        Shape(op.getWindow().size()), groups, toAttr(builder, tile)));
  }

  Target target;
  bool plain, winograd;
  DenseSet<Operation *> exactlyTested;
};

struct Configure : impl::ConfigureBase<Configure> {
  using ConfigureBase::ConfigureBase;

  void runOnOperation() override {
    // The second round is for the products that transform Winograd's weights.
    for (int round = 0; round < 2; ++round)
      if (failed(rewriteGraph(getOperation(),
                              Configurer(getOperation(), plain, winograd))))
        return signalPassFailure();
  }
};

} // namespace
} // namespace onnxc::cpu
