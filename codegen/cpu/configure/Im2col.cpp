//===- Im2col.cpp - Configures products of bytes on a microcontroller -----===//
//
// See kernels/Im2col.cpp. A candidate is a microkernel and a tile whose sums
// fit the general registers. Its `block` is the steps that a loop's trip takes.
//
//===----------------------------------------------------------------------===//

#include "codegen/cpu/kernels/Im2col.h"

#include "codegen/cpu/configure/Packing.h"
#include "codegen/target/Microcontroller.h"
#include "dialects/nn/BuilderSupport.h"
#include "dialects/nn/Compressed.h"
#include "dialects/nn/Indexing.h"
#include "dialects/nn/Rewriting.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

#include <cmath>

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {
namespace {

struct TileShape {
  llvm::StringLiteral microkernel;
  int64_t rows, columns;
  /// The general registers that its loop over the depth needs.
  int64_t registers;
  /// The instructions that fetch one step of a row, and one of a column.
  double rowCost, columnCost;
  StagingKind staging = StagingKind::None;
};

// A vmladava sums into even registers only, and four sums make one vector for
// the epilogue. An ldrd fetches both of smlad's widened pairs, or the words of
// two columns.
constexpr TileShape kTiles[] = {
    {"vmladav", 1, 4, 8, 1, 1},
    {"smlad", 2, 2, 13, 1, 2.5, StagingKind::Widen},
    {"smlad", 5, 1, 12, 1, 3, StagingKind::Widen},
    {"smlad", 1, 4, 13, 3, 2.5},
    {"byte_mla", 4, 4, 25, 1, 1},
    {"byte_mla", 1, 8, 13, 1, 1},
    {"byte_mla", 2, 3, 12, 1, 1},
    {"byte_mla", 1, 1, 6, 1, 1},
};

/// Whether `pad` adds to nothing but the spatial axes of an image.
bool padsSpace(PadOp pad) {
  Shape inner = shapeOf(pad.getInput()), outer = shapeOf(pad.getType());
  return pad.getLow().front() == 0 && pad.getLow().back() == 0 &&
         inner.front() == outer.front() && inner.back() == outer.back();
}

class Im2col : public Algorithm {
public:
  Im2col(const Workload &workload, Factors factors, Value input)
      : workload(workload), product(workload.op), factors(factors),
        input(input), windows(product, input),
        isSmall(wantsSmallKernels(workload.op)) {}

  SmallVector<ConfigAttr> candidates() const override {
    SmallVector<ConfigAttr> all;
    for (const TileShape &tile : kTiles) {
      std::shared_ptr<Microkernel> microkernel = create(tile.microkernel);
      if (!microkernel || !fits(tile))
        continue;
      const Microkernel::Traits &traits = microkernel->traits;
      auto packing =
          PackingAttr::get(workload.op->getContext(), WeightLayout::Panels,
                           tile.columns, traits.group, /*edge=*/0);
      if (!workload.builder && packing != packingOf(workload.op))
        continue;
      all.push_back(workload.configure({.algorithm = AlgorithmKind::Im2col,
                                        .rows = tile.rows,
                                        .columns = tile.columns,
                                        .microkernel = tile.microkernel,
                                        .packing = packing,
                                        .staging = tile.staging,
                                        .block = stepsPerTrip(tile, traits)}));
    }
    return all;
  }

  double cost(ConfigAttr config, const Sample &sample) const override {
    constexpr double kLoopCost = 3, kTileCost = 12, kWidenCost = 4;
    const TileShape &tile = *llvm::find_if(kTiles, [&](const TileShape &shape) {
      return shape.microkernel == config.getMicrokernel() &&
             shape.rows == config.getRows() &&
             shape.columns == config.getColumns();
    });
    Microkernel::Traits traits = create(tile.microkernel)->traits;
    double steps = std::ceil(double(windows.depth) / double(traits.depth));
    auto width = double(tile.columns);
    auto blockCost = [&](double height) {
      double step = height * width * traits.cost + height * tile.rowCost +
                    width * tile.columnCost +
                    kLoopCost / double(config.getBlock());
      double widening = tile.staging == StagingKind::Widen ? kWidenCost : 0;
      return sample(product.columns) / width * (steps * step + kTileCost) +
             height * steps * widening;
    };
    double rows = sample(product.rows), height = double(tile.rows);
    return std::floor(rows / height) * blockCost(height) +
           std::fmod(rows, height) * blockCost(1);
  }

  Tensor apply(ConfigAttr config) const override {
    PackingAttr packing = config.getPacking();
    if (auto conv = dyn_cast<ConvOp>(workload.op))
      return rewrite(conv, packing);
    return rewrite(llvm::cast<MatmulOp>(workload.op), packing);
  }

private:
  std::shared_ptr<Microkernel> create(StringRef name) const {
    return Microkernel::create(
        name, {.input = elementTypeOf(input), .hasScalarSums = true},
        workload.target);
  }

  bool fits(const TileShape &tile) const {
    return tile.registers <= Microcontroller::of(workload.target)->registers &&
           (tile.rows == 1 ||
            (!isSmall && !provesLess(product.rows, tile.rows)));
  }

  /// As many steps as make a trip of about 64 products' instructions, or
  /// somewhat fewer if that leaves no steps over.
  int64_t stepsPerTrip(const TileShape &tile,
                       const Microkernel::Traits &traits) const {
    constexpr double kInstructions = 64;
    int64_t steps = llvm::divideCeilSigned(windows.depth, traits.depth);
    auto most =
        int64_t(kInstructions / traits.cost) / (tile.rows * tile.columns);
    most = isSmall ? 1 : std::clamp<int64_t>(most, 1, 8);
    // A depth without a loop would have its rows hoisted, and then spilled.
    constexpr int64_t kVectorsKept = 4;
    if (tile.microkernel != "vmladav" || steps > kVectorsKept)
      most = std::clamp<int64_t>(steps / 2, 1, most);
    for (int64_t count = most; 2 * count > most; --count)
      if (steps % count == 0)
        return count;
    return most;
  }

  /// The input, with its padding left for the kernel to add.
  Value paddedInKernel(Tensor x) const {
    auto pad = x.value().getDefiningOp<PadOp>();
    Tensor source = pad ? x.builder().wrap(pad.getInput()) : x;
    // A few channels are gathered byte by byte in any case.
    constexpr int64_t kFewChannels = 4;
    if (!provesLess(source.dim(-1), kFewChannels))
      withAdjacentLastAxis(source);
    if (!pad)
      return x.value();
    Value own = x.builder().clone(*pad)->getResult(0);
    own.getDefiningOp()->removeAttr(kStoredAttr);
    markRecomputed(own);
    return own;
  }

  static Tensor pack(Tensor matrices, PackingAttr packing) {
    Tensor panels = toInterleavedPanels(matrices, packing);
    markStored(panels.value());
    return panels;
  }

  Tensor rewrite(MatmulOp op, PackingAttr packing) const {
    nn::Builder &builder = *workload.builder;
    // Where the batch repeats a matrix, that is packed only once.
    Tensor panels = besideWeights(factors.weights, [&](Tensor weights) {
      Tensor distinct = unbroadcast(weights);
      Shape shape = distinct.shape();
      llvm::copy(ShapeRef(weights.shape()).take_back(2), shape.end() - 2);
      return pack(broadcastTo(distinct, shape), packing);
    });
    Shape shape = product.batch;
    shape.append({panels.dim(-3), panels.dim(-2), panels.dim(-1)});
    Value x = paddedInKernel(
        padToMultiple(builder.wrap(input), -1, packing.getGroup()));
    return builder.wrap(MatmulOp::create(
        builder, op.getType(), x, broadcastTo(panels, shape).value(), packing));
  }

  Tensor rewrite(ConvOp op, PackingAttr packing) const {
    nn::Builder &builder = *workload.builder;
    Tensor panels = besideWeights(factors.weights, [&](Tensor filters) {
      Tensor matrix = mergeAxes(filters, 0, -2);
      Shape byGroup = {product.batch[0], product.columns};
      return pack(moveAxis(splitAxis(matrix, 1, byGroup), 1, 0), packing);
    });
    return builder.wrap(ConvOp::create(
        builder, op.getType(), paddedInKernel(builder.wrap(input)),
        panels.value(), op.getWindow(), op.getStrides(), op.getDilations(),
        Shape(op.getWindow().size()), op.getGroups(), packing));
  }

  Workload workload;
  Product product;
  /// Set before fusion.
  Factors factors;
  Value input;
  Windows windows;
  bool isSmall;
};

/// transpose(pad(x)) as pad(transpose(x)). A channels-first input comes so.
Tensor withPadLast(Tensor x) {
  auto view = x.value().getDefiningOp<TransposeOp>();
  auto padded = view ? view.getInput().getDefiningOp<PadOp>() : nullptr;
  if (!padded || isMarkedStored(view))
    return x;
  nn::Builder &builder = x.builder();
  Tensor inner = transpose(builder.wrap(padded.getInput()), view.getOrder());
  return builder.wrap(PadOp::create(
      builder, x.value().getType(), inner.value(), padded.getFill(),
      Shape(applyPermutation(padded.getLow(), view.getOrder()))));
}

/// The bytes that an unpacked product reads: a tensor, or a pad of one that is
/// the kernel's to add. Any other pad is hidden behind a view, and so stored.
Value inputOf(Operation *op, Tensor x) {
  if (isa<ConvOp>(op)) {
    Window window = windowOf(op);
    x = pad(withPadLast(x), aroundSpace(window.low), aroundSpace(window.high));
  }
  auto pad = x.value().getDefiningOp<PadOp>();
  if (!pad || (isa<ConvOp>(op) && padsSpace(pad)))
    return x.value();
  return ReshapeOp::create(x.builder(), x.value().getType(), x.value());
}

} // namespace

std::unique_ptr<Algorithm> createIm2col(const Workload &workload) {
  Operation *op = workload.op;
  auto conv = dyn_cast<ConvOp>(op);
  if (workload.plain || (conv ? isDepthwise(conv) : !isa<MatmulOp>(op)) ||
      !elementTypeOf(op->getResult(0)).isInteger(32) ||
      !Microcontroller::of(workload.target))
    return nullptr;
  Product product(op);
  if (product.channels.constant().value_or(0) == 0 ||
      product.columns.constant().value_or(0) == 0)
    return nullptr;
  Factors factors = workload.builder ? factorsOf(workload) : Factors();
  Value input = workload.builder ? factors.input.value() : op->getOperand(0);
  if (!elementTypeOf(input).isInteger(8))
    return nullptr;
  return std::make_unique<Im2col>(
      workload, factors, workload.builder ? inputOf(op, factors.input) : input);
}

} // namespace onnxc::cpu
