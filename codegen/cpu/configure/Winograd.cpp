//===- Winograd.cpp - Configures Winograd's convolution -------------------===//
//
// For convolutions of unit stride with constant f32 weights, whose window is
// 3x3 or a line of 3 to 7 taps; see kernels/Winograd.h. A candidate is a
// patch size and a register tile, whose rows are patches.
//
//===----------------------------------------------------------------------===//

#include "codegen/cpu/configure/RegisterTiles.h"
#include "codegen/cpu/configure/WinogradLimits.h"
#include "codegen/cpu/kernels/Patches.h"
#include "codegen/cpu/microkernels/RowTiles.h"
#include "codegen/schedule/Conclusions.h"
#include "dialects/nn/Compressed.h"
#include "dialects/nn/Evaluate.h"
#include "dialects/nn/Rewriting.h"

#include <cmath>
#include <map>

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {
namespace {

/// Weights of [panels, taps, C, panel] as [panels, points, C, panel].
Tensor transformWeights(Tensor taps, const Patches &patches) {
  int64_t length = patches.across.size();
  SmallVector<double> factors;
  for (int64_t point = 0; point < patches.points(); ++point)
    for (double down : patches.down.scheme.filterRow(point / length))
      for (double across : patches.across.scheme.filterRow(point % length))
        factors.push_back(down * across);
  Tensor matrix = taps.builder().floats(
      factors, {patches.points(), patches.taps()}, taps.elementType());
  return splitAxis(matmul(matrix, mergeAxes(taps, 2, 3)), 2,
                   {taps.dim(2), taps.dim(3)});
}

/// One size of patch, and the tiles for so many patches.
struct Layout {
  Patches patches;
  RegisterTiles tiles;
};

class Winograd : public Algorithm {
public:
  /// `filters` are those of an op that has not been packed yet.
  Winograd(const Workload &workload, std::optional<Filters> filters)
      : workload(workload), op(llvm::cast<ConvOp>(workload.op)),
        packing(packingOf(op)), filters(std::move(filters)),
        groups(int64_t(op.getGroups())),
        outputs(shapeOf(op.getType()).back().value() / groups),
        channels(shapeOf(op.getInput()).back().value() / groups),
        lanes(lanesOf(workload.target, 4)) {
    Type f32 = elementTypeOf(op);
    Operands operands{f32, f32, f32, packing ? packing.getPanel() : 1};
    for (int64_t edge : Patches::edgesFor(op))
      if (Patches patches(op, edge); !packing || packing.getEdge() == edge)
        layouts.try_emplace(
            edge,
            Layout{patches, {workload, operands, patches.count(), outputs}});
  }

  SmallVector<ConfigAttr> candidates() const override {
    SmallVector<ConfigAttr> all;
    for (const auto &[edge, layout] : layouts)
      for (Choices tile : layout.tiles.list(AlgorithmKind::Winograd)) {
        tile.packing =
            packing ? packing
                    : PackingAttr::get(op->getContext(), WeightLayout::Winograd,
                                       layout.tiles.panelFor(tile),
                                       /*group=*/1, edge);
        chooseBlock(tile, layout.patches);
        all.push_back(workload.configure(tile));
        // The plain weights are there as well, and are far fewer to fetch for
        // a tiny image.
        tile.algorithm = AlgorithmKind::DirectPatches;
        if (packing && !layout.patches.count().isConstant() &&
            tile.rows >= edge)
          all.push_back(workload.configure(tile));
      }
    return all;
  }

  double cost(ConfigAttr config, const Sample &sample) const override {
    const auto &[patches, tiles] = layouts.at(config.getPacking().getEdge());
    double count = sample(patches.count());
    auto columns = double(outputs), points = double(patches.points());
    if (config.getAlgorithm() == AlgorithmKind::DirectPatches) {
      auto depth = double(patches.taps() * channels);
      double perRow = tiles.cycles(config, double(patches.across.scheme.edge),
                                   columns, depth);
      return double(groups) *
             withWeightsFromMemory(count * double(patches.down.scheme.edge) *
                                       perRow,
                                   depth * columns);
    }
    // The transforms take so long for each point and register. Each patch is
    // measured too.
    constexpr double kTransformCycles = 5, kMeterCycles = 30;
    double registers = std::ceil(double(channels) / double(lanes)) +
                       std::ceil(columns / double(lanes));
    double depth = points * double(channels);
    double cycles =
        withWeightsFromMemory(tiles.cycles(config, count, columns, depth),
                              depth * columns) +
        count * (points * registers * kTransformCycles + kMeterCycles);
    // A small gain is not worth larger weights and rounding errors, and those
    // grow with the number of points.
    double leastSpeedup = patches.across.size() > 6 ? 1.35 : 1.18;
    return double(groups) * (packing ? cycles : cycles * leastSpeedup);
  }

  Tensor apply(ConfigAttr config) const override {
    nn::Builder &builder = *workload.builder;
    PackingAttr chosen = config.getPacking();
    ConvOp conv = op;
    Tensor taps, gains;
    Tensor points = besideWeights(builder.wrap(conv.getWeights()), [&](Tensor) {
      taps = mergeAxes(builder.constant(filters->array().toAttr()), 0, -3);
      // From [taps, C, groups, outputs] to [groups * panels, taps, C, panel].
      taps = cut(splitAxis(taps, -1, {groups, outputs}), -1, chosen.getPanel());
      taps = moveAxis(mergeAxes(taps, 2, 3), 2, 0);
      gains = builder.floats(filters->gains(), groups * channels,
                             taps.elementType());
      return transformWeights(taps, layouts.at(chosen.getEdge()).patches);
    });
    taps = mergeAxes(taps, 1, 2);
    withAdjacentLastAxis(builder.wrap(conv.getInput()));
    return builder.wrap(ConvOp::create(
        builder, conv.getType(), conv.getInput(), points.value(),
        conv.getWindow(), conv.getStrides(), conv.getDilations(), conv.getLow(),
        groups, chosen, ValueRange{taps.value(), gains.value()}));
  }

private:
  void chooseBlock(Choices &tile, const Patches &patches) const {
    constexpr int64_t kLeastBlock = 3, kMostBlock = 8;
    int64_t points = patches.points(), l2Floats = workload.target.l2Bytes / 4;
    RowTiles tiles(patches.count(), tile.rows);
    // Weights that do not stay in the cache must serve many patches each time:
    // as many as fit there beside them.
    tile.prefetch = groups * points * channels * outputs > l2Floats / 2;
    int64_t tileFloats =
        points * tile.rows * roundUp(channels, 2 * lanes).value();
    tile.block = tiles.evenBlocks(
        tile.prefetch
            ? std::clamp(l2Floats * 3 / 4 / tileFloats, kLeastBlock, kMostBlock)
            : 1);
    tile.parts = partsOfColumns(
        max(ceilDiv(tiles.size(), tile.block), 1) * groups, outputs);
  }

  Workload workload;
  ConvOp op;
  PackingAttr packing;
  std::optional<Filters> filters;
  /// The outputs and channels are those of one group.
  int64_t groups, outputs, channels, lanes;
  /// By their edges.
  std::map<int64_t, Layout> layouts;
};

} // namespace

std::unique_ptr<Algorithm> createWinograd(const Workload &workload) {
  auto op = dyn_cast<ConvOp>(workload.op);
  if (op && op.isWinograd())
    return std::make_unique<Winograd>(workload, std::nullopt);
  if (!op || !workload.builder || !workload.mayUseWinograd || workload.plain ||
      isDepthwise(op))
    return nullptr;
  bool applies = !Patches::edgesFor(op).empty() && elementTypeOf(op).isF32() &&
                 isKnownEarly(op.getWeights()) &&
                 !isCompressed(workload.builder->wrap(op.getWeights()));
  // A group of a few channels fills no vector, and its transforms cost more
  // than they save.
  constexpr int64_t kFewestInGroup = 8;
  bool isNarrow =
      op.getGroups() > 1 &&
      provesLess(shapeOf(op.getWeights()).end()[-2], kFewestInGroup);
  if (!applies || isNarrow)
    return nullptr;
  Filters filters(evaluate(op.getWeights()), int64_t(op.getGroups()));
  if (!schedule::mayRelyOn(op, "suit Winograd's algorithm (see --no-winograd)",
                           filters.suitWinograd()))
    return nullptr;
  return std::make_unique<Winograd>(workload, std::move(filters));
}

} // namespace onnxc::cpu
