//===- Winograd.cpp - Configures Winograd's convolution -------------------===//
//
// For 3x3 convolutions of unit stride with constant f32 weights; see
// kernels/Winograd.cpp. A candidate is a patch size and a register tile, whose
// rows are patches.
//
//===----------------------------------------------------------------------===//

#include "codegen/cpu/configure/Packing.h"
#include "codegen/cpu/configure/RegisterTiles.h"
#include "codegen/cpu/configure/WinogradLimits.h"
#include "codegen/cpu/kernels/WinogradScheme.h"
#include "codegen/cpu/microkernels/RowTiles.h"
#include "dialects/nn/Compressed.h"
#include "dialects/nn/Evaluate.h"
#include "dialects/nn/Rewriting.h"

#include <cmath>
#include <map>

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {
namespace {

constexpr int64_t kTaps = 9;

/// Weights of [panels, 9, C, panel] as [panels, points, C, panel].
Tensor transformWeights(Tensor taps, const WinogradScheme &scheme) {
  int64_t points = scheme.size() * scheme.size();
  SmallVector<double> factors;
  for (int64_t point = 0; point < points; ++point)
    for (double down : scheme.filterRow(point / scheme.size()))
      for (double across : scheme.filterRow(point % scheme.size()))
        factors.push_back(down * across);
  Tensor matrix =
      taps.builder().floats(factors, {points, kTaps}, taps.elementType());
  return splitAxis(matmul(matrix, mergeAxes(taps, 2, 3)), 2,
                   {taps.dim(2), taps.dim(3)});
}

class Winograd : public Algorithm {
public:
  /// `filters` are those of an op that has not been packed yet.
  Winograd(const Workload &workload, std::optional<Filters> filters)
      : workload(workload), op(llvm::cast<ConvOp>(workload.op)),
        packing(packingOf(op)), filters(std::move(filters)),
        result(shapeOf(op.getType())),
        channels(shapeOf(op.getInput()).back().value()),
        lanes(lanesOf(workload.target, 4)) {
    Type f32 = elementTypeOf(op);
    for (int64_t edge : {2, 4})
      if (!packing || packing.getEdge() == edge)
        tilesByEdge.try_emplace(
            edge, workload,
            Operands{f32, f32, f32, packing ? packing.getPanel() : 1},
            patches(edge), result[3]);
  }

  SmallVector<ConfigAttr> candidates() const override {
    SmallVector<ConfigAttr> all;
    for (const auto &[edge, tiles] : tilesByEdge)
      for (Choices tile : tiles.list(AlgorithmKind::Winograd)) {
        tile.packing =
            packing ? packing
                    : PackingAttr::get(op->getContext(), WeightLayout::Winograd,
                                       tiles.panelFor(tile),
                                       /*group=*/1, edge);
        chooseBlock(tile);
        all.push_back(workload.configure(tile));
        // The plain weights are there as well, and are far fewer to fetch for
        // a tiny image.
        tile.algorithm = AlgorithmKind::DirectPatches;
        if (packing && !patches(edge).isConstant() && tile.rows >= edge)
          all.push_back(workload.configure(tile));
      }
    return all;
  }

  double cost(ConfigAttr config, const Sample &sample) const override {
    // For each point, and each register of either transform.
    constexpr double kTransformCycles = 5;
    // A smaller gain is not worth larger weights and rounding errors.
    constexpr double kLeastSpeedup = 1.18;
    int64_t edge = config.getPacking().getEdge();
    const RegisterTiles &tiles = tilesByEdge.at(edge);
    double count = sample(patches(edge)), outputs = sample(result[3]);
    auto points = double((edge + 2) * (edge + 2));
    if (config.getAlgorithm() == AlgorithmKind::DirectPatches) {
      auto depth = double(kTaps * channels);
      double perRow = tiles.cycles(config, double(edge), outputs, depth);
      return withWeightsFromMemory(count * double(edge) * perRow,
                                   depth * outputs);
    }
    double depth = points * double(channels);
    double registers = std::ceil(double(channels) / double(lanes)) +
                       std::ceil(outputs / double(lanes));
    double cycles =
        withWeightsFromMemory(tiles.cycles(config, count, outputs, depth),
                              depth * outputs) +
        count * points * registers * kTransformCycles;
    return packing ? cycles : cycles * kLeastSpeedup;
  }

  Tensor apply(ConfigAttr config) const override {
    nn::Builder &builder = *workload.builder;
    PackingAttr chosen = config.getPacking();
    ConvOp conv = op;
    Tensor taps, gains;
    Tensor points = besideWeights(builder.wrap(conv.getWeights()), [&](Tensor) {
      taps = mergeAxes(builder.constant(filters->array().toAttr()), 0, 1);
      taps = moveAxis(toPanels(taps, chosen.getPanel()), 1, 0);
      gains = builder.floats(filters->gains(), channels, taps.elementType());
      return transformWeights(taps, WinogradScheme(chosen.getEdge()));
    });
    taps = mergeAxes(taps, 1, 2);
    withAdjacentLastAxis(builder.wrap(conv.getInput()));
    return builder.wrap(ConvOp::create(
        builder, conv.getType(), conv.getInput(), points.value(),
        conv.getWindow(), conv.getStrides(), conv.getDilations(), conv.getLow(),
        /*groups=*/1, chosen, ValueRange{taps.value(), gains.value()}));
  }

private:
  Extent patches(int64_t edge) const {
    return result[0] * ceilDiv(result[1], edge) * ceilDiv(result[2], edge);
  }

  void chooseBlock(Choices &tile) const {
    constexpr int64_t kLeastBlock = 3, kMostBlock = 8, kEnoughItems = 8,
                      kFewestColumns = 64;
    int64_t edge = tile.packing.getEdge(), points = (edge + 2) * (edge + 2);
    int64_t outputs = result[3].value(), l2Floats = workload.target.l2Bytes / 4;
    RowTiles tiles(patches(edge), tile.rows);
    // Weights that do not stay in the cache must serve many patches each time:
    // as many as fit there beside them.
    tile.prefetch = points * channels * outputs > l2Floats / 2;
    int64_t tileFloats =
        points * tile.rows * roundUp(channels, 2 * lanes).value();
    tile.block = tiles.evenBlocks(
        tile.prefetch
            ? std::clamp(l2Floats * 3 / 4 / tileFloats, kLeastBlock, kMostBlock)
            : 1);
    // With few blocks, threads share the columns of each.
    int64_t fewestBlocks =
        std::max<int64_t>(ceilDiv(tiles.size(), tile.block).range().min, 1);
    tile.parts = int64_t(llvm::bit_floor<uint64_t>(std::max<int64_t>(
        std::min(kEnoughItems / fewestBlocks, outputs / kFewestColumns), 1)));
  }

  Workload workload;
  ConvOp op;
  PackingAttr packing;
  std::optional<Filters> filters;
  /// [N, H, W, M].
  Shape result;
  int64_t channels, lanes;
  std::map<int64_t, RegisterTiles> tilesByEdge;
};

} // namespace

std::unique_ptr<Algorithm> createWinograd(const Workload &workload) {
  auto op = dyn_cast<ConvOp>(workload.op);
  if (op && op.isWinograd())
    return std::make_unique<Winograd>(workload, std::nullopt);
  if (!op || !workload.builder || !workload.mayUseWinograd || workload.plain ||
      isDepthwise(op))
    return nullptr;
  bool applies = op.getWindow() == IntsRef{3, 3} &&
                 op.getStrides() == IntsRef{1, 1} &&
                 op.getDilations() == IntsRef{1, 1} && op.getGroups() == 1 &&
                 elementTypeOf(op).isF32() && isKnownEarly(op.getWeights()) &&
                 !isCompressed(workload.builder->wrap(op.getWeights()));
  if (!applies)
    return nullptr;
  Filters filters(evaluate(op.getWeights()));
  if (!filters.suitWinograd())
    return nullptr;
  return std::make_unique<Winograd>(workload, std::move(filters));
}

} // namespace onnxc::cpu
