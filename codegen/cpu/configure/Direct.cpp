//===- Direct.cpp - Configures products in register tiles -----------------===//
//
// The usual algorithm for matmuls and dense convolutions, which
// kernels/Direct.cpp emits. A candidate is a register tile and a staging.
//
//===----------------------------------------------------------------------===//

#include "codegen/cpu/configure/Packing.h"
#include "codegen/cpu/configure/RegisterTiles.h"
#include "codegen/cpu/configure/Saturation.h"
#include "codegen/cpu/kernels/Contraction.h"
#include "dialects/nn/Compressed.h"
#include "dialects/nn/Indexing.h"
#include "dialects/nn/Rewriting.h"

#include <cmath>

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {
namespace {

/// What the microkernel will have to multiply, once `factors` are packed.
Operands foreseeOperands(const Product &product, const Factors &factors) {
  Operands operands{factors.input.elementType(), factors.weights.elementType(),
                    elementTypeOf(product.op->getResult(0)), 1};
  if (isKnownEarly(factors.weights.value()) && !isCompressed(factors.weights) &&
      hasAdjacentLastAxis(factors.input) && product.channels != 0)
    operands.adjacentDepth = commonFactor(product.channels);
  return operands;
}

class Direct : public Algorithm {
public:
  explicit Direct(const Workload &workload)
      : workload(workload), target(workload.target), product(workload.op),
        packing(packingOf(workload.op)),
        factors(packing ? Factors() : factorsOf(workload)),
        operands(packing ? operandsOf(product)
                         : foreseeOperands(product, factors)),
        tiles(workload, operands, product.rows, product.columns),
        isDecompressed(packing ? hasComputedWeights(product)
                               : operands.input == operands.sums &&
                                     isCompressed(factors.weights)),
        isPackedAtRunTime(!packing && !isKnownEarly(factors.weights.value())) {
    if (packing && maySaturate())
      saturation = forecastSaturation(workload.op);
  }

  SmallVector<ConfigAttr> candidates() const override {
    SmallVector<ConfigAttr> all;
    for (Choices tile : tiles.list(AlgorithmKind::Direct)) {
      const Microkernel::Traits &traits =
          tiles.microkernel(tile.microkernel).traits;
      if (traits.saturates && !saturation.isImpossible)
        continue;
      tile.packing =
          packing ? packing
                  : PackingAttr::get(workload.op->getContext(),
                                     WeightLayout::Panels,
                                     tiles.panelFor(tile, isMemoryBound()),
                                     traits.group, /*edge=*/0);
      for (StagingKind staging : stagingsFor(tile, traits)) {
        tile.staging = staging;
        chooseBlock(tile);
        all.push_back(workload.configure(tile));
      }
    }
    return all;
  }

  double cost(ConfigAttr config, const Sample &sample) const override {
    const Microkernel::Traits &traits =
        tiles.microkernel(config.getMicrokernel()).traits;
    double rows = sample(product.rows), columns = sample(product.columns),
           channels = sample(product.channels), taps = double(product.taps);
    double steps = taps * std::ceil(channels / double(traits.depth));
    double cycles = tiles.cycles(config, rows, columns, steps);

    // Decompressing or staging is a pass over the registers of the weights.
    constexpr double kDecompressCycles = 2, kStageCycles = 2.5;
    double registers = steps * std::ceil(columns / double(traits.columns));
    double rowTiles = std::ceil(rows / double(config.getRows()));
    if (config.getStaging() != StagingKind::None && rowTiles > 1)
      cycles = cycles * timeWhenStaged(config.getStaging()) +
               std::ceil(rowTiles / double(config.getBlock())) * registers *
                   kStageCycles;
    else if (isDecompressed)
      cycles += rowTiles * registers * kDecompressCycles;

    constexpr double kPackCycles = 0.5;
    double weights = taps * channels * columns;
    if (isPackedAtRunTime)
      cycles += weights * kPackCycles;
    if (isa<ConvOp>(workload.op))
      cycles = withWeightsFromMemory(cycles, weights);
    return cycles * double(product.leastBatch()) + paddingCycles(sample);
  }

  Tensor apply(ConfigAttr config) const override {
    return packProduct(workload, factors, config);
  }

private:
  /// Tiles test for no borders, so they need a padded copy of the input.
  double paddingCycles(const Sample &sample) const {
    auto conv = dyn_cast<ConvOp>(workload.op);
    if (!conv || packing || !isPadded(conv))
      return 0;
    // A picture's planes are copied with a test for each lane, unless their
    // width is known.
    Tensor x = factors.input;
    bool testsLanes = !hasAdjacentLastAxis(x) && !x.dim(-2).isConstant();
    return sample(byteSize(x.value().getType())) * (testsLanes ? 0.6 : 0.12);
  }

  /// Whether the quickest way to multiply here is x86's pmaddubsw.
  bool maySaturate() const {
    return operands.input.isUnsignedInteger(8) &&
           operands.input != operands.sums && target.integersPerDot == 2;
  }

  /// Whether weights that do not fit the cache serve a single row. A core
  /// fetches several streams faster than one, so narrow panels are then better.
  bool isMemoryBound() const {
    return product.rows == 1 && isa<MatmulOp>(workload.op) &&
           operands.input == operands.sums && !isPackedAtRunTime &&
           !isDecompressed &&
           provesLess(2 * target.l2Bytes,
                      byteSize(factors.weights.value().getType()));
  }

  SmallVector<StagingKind>
  stagingsFor(const Choices &tile, const Microkernel::Traits &traits) const {
    using enum StagingKind;
    constexpr int64_t kFewestLanes = 4;
    if (workload.isChained || traits.lanes < kFewestLanes || traits.saturates ||
        provesLessEqual(product.rows, tile.rows))
      return {None};
    if (isDecompressed)
      return {None, Expand};
    if (maySaturate() && target.has("ssse3"))
      return {None, Widen, DeferWeights, DeferInputs, DeferCenteredInputs};
    if (maySaturate() || (operands.input.isBF16() && target.halvesPerDot == 1))
      return {None, Widen};
    return {None};
  }

  /// The time of a tile on staged operands, over its time without.
  double timeWhenStaged(StagingKind staging) const {
    if (staging == StagingKind::Expand)
      return 1;
    if (staging == StagingKind::Widen)
      return 0.7;
    return staging == saturation.remedy ? 0.6 : 1.1;
  }

  /// If all weights stay in the second-level cache, a block has as many rows as
  /// stay in the first. Weights that come from further away, or are staged,
  /// must serve more rows each time: as many as fit the second level.
  void chooseBlock(Choices &tile) const {
    constexpr double kMostSmallBlock = 8, kLeastLargeBlock = 24,
                     kMostLargeBlock = 48;
    Sample largest;
    auto l1 = double(target.l1Bytes), l2 = double(target.l2Bytes);
    double rowBytes = std::max(largest(product.depth()), 1.0) *
                      double(byteWidth(operands.input));
    double tileBytes = rowBytes * double(tile.rows);
    double growth = tile.staging == StagingKind::Widen ? 2 : 1;
    tile.prefetch = l2 > 0 && rowBytes * largest(product.columns) > l2 / 2;
    double fitting =
        !tile.prefetch && tile.staging == StagingKind::None
            ? std::clamp(l1 / 2 / tileBytes, 1.0, kMostSmallBlock)
            : std::clamp(l2 * 3 / 4 / (tileBytes * growth),
                         kLeastLargeBlock / growth, kMostLargeBlock);
    tile.block = RowTiles(product.rows, tile.rows).evenBlocks(int64_t(fitting));
  }

  Workload workload;
  const Target &target;
  Product product;
  /// Just one of these is set: the op has been packed, or it is about to be.
  PackingAttr packing;
  Factors factors;
  Operands operands;
  RegisterTiles tiles;
  /// Whether the kernel computes its weights from fewer bits.
  bool isDecompressed;
  bool isPackedAtRunTime;
  Saturation saturation;
};

} // namespace

std::unique_ptr<Algorithm> createDirect(const Workload &workload) {
  auto conv = dyn_cast<ConvOp>(workload.op);
  if (conv ? isDepthwise(conv) || conv.isWinograd()
           : !isa<MatmulOp>(workload.op))
    return nullptr;
  if (!workload.builder && !packingOf(workload.op))
    return nullptr;
  return std::make_unique<Direct>(workload);
}

} // namespace onnxc::cpu
