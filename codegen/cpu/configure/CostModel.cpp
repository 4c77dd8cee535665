//===- CostModel.cpp - Chooses register tiles -----------------------------===//
//
// The model is a core that starts two FMAs and two loads a cycle, with four
// cycles from one FMA to the next on the same sum.
//
//===----------------------------------------------------------------------===//

#include "codegen/cpu/configure/CostModel.h"

namespace onnxc::cpu {

/// Each row may take a general register, and a way of the same cache set.
constexpr int64_t kMostRows = 8;

int64_t lanesOf(const Target &target, int64_t bytes) {
  // Narrow elements are mostly converted from or to 32 bits.
  return std::max<int64_t>(target.vectorBytes / std::max<int64_t>(bytes, 4), 1);
}

int64_t estimate(const nn::Extent &extent) {
  constexpr int64_t kTypicalExtent = 192;
  return std::max<int64_t>(
      extent.constant().value_or(std::min(extent.range().max, kTypicalExtent)),
      1);
}

static double stepCycles(double rows, double vectors) {
  // Loads cost a little even when hidden, and weights come from further away.
  return std::max({rows * vectors / 2, (rows + vectors) / 2, 4.0}) +
         0.03 * rows + 0.12 * vectors;
}

TileShape chooseTile(const Target &target, int64_t elementBytes,
                     const nn::Extent &rows, const nn::Extent &columns,
                     int64_t spareRegisters) {
  int64_t m = estimate(rows), n = estimate(columns);
  int64_t lanes = lanesOf(target, elementBytes);
  // Without FMA, each product needs a register before it is added.
  int64_t registers =
      target.vectorRegisters - (target.hasFma ? 1 : 2) - spareRegisters;

  TileShape best{1, lanes, lanes, INFINITY};
  for (int64_t vectors = 1; vectors <= 8; ++vectors) {
    // A single row uses each weight once, straight from memory.
    int64_t height =
        std::min({m, kMostRows, std::max<int64_t>(registers / vectors - 1, 1)});
    int64_t tiles = llvm::divideCeilSigned(m, height);
    double cycles = double(tiles * llvm::divideCeilSigned(n, vectors * lanes)) *
                    stepCycles(double(m) / double(tiles), double(vectors));
    if (cycles < best.cycles)
      best = {llvm::divideCeilSigned(m, tiles), vectors * lanes, lanes, cycles};
  }
  if (n < best.columns && best.columns == lanes)
    best.columns = int64_t(llvm::PowerOf2Ceil(n));
  if (target.fallbacks.empty() || best.columns < lanes)
    best.panel = best.columns;
  return best;
}

TileShape chooseDotTile(const Target &target, mlir::Type narrow,
                        const nn::Extent &rows, const nn::Extent &columns) {
  // Pairs take a register for the product and one of ones. With no dot product
  // at all, each word is unpacked into four.
  int64_t spare = narrow.isBF16() || target.integersPerDot == 4 ? 0
                  : target.integersPerDot == 2 ? 2
                                               : target.vectorRegisters * 3 / 8;
  return chooseTile(target, 4, rows, columns, spare);
}

TileShape turnedTile(const Target &target, int64_t columns) {
  return {std::clamp<int64_t>((target.vectorRegisters - 1) / columns - 1, 1,
                              kMostRows),
          columns, 1};
}

std::optional<TileShape> chooseTurnedTile(const Target &target, int64_t columns,
                                          int64_t depth, int64_t run) {
  constexpr int64_t kMostColumns = 5, kFewestLanes = 8;
  constexpr double kCyclesPerFold = 5, kLeastGain = 1.25;
  int64_t lanes = std::gcd(lanesOf(target, 4), run);
  if (lanes < std::min(lanesOf(target, 4), kFewestLanes) || columns == 0 ||
      columns > kMostColumns)
    return std::nullopt;
  TileShape tile = turnedTile(target, columns);
  double steps = double(depth) / double(lanes),
         turned = steps * stepCycles(double(tile.rows), double(columns)) /
                      double(tile.rows) +
                  kCyclesPerFold * double(columns),
         usual = double(depth) *
                 chooseTile(target, 4, kMostRows, columns).cycles / kMostRows;
  return turned * kLeastGain < usual ? std::optional(tile) : std::nullopt;
}

ConvPlan chooseWinograd(const Target &target, nn::ShapeRef result,
                        int64_t channels) {
  // Weights come from main memory, which hides behind arithmetic only in part.
  constexpr double kCyclesPerWeight = 0.8;
  // Per point and register of either transform.
  constexpr double kTransformCycles = 5;
  double lanes = double(lanesOf(target, 4)),
         outputs = double(estimate(result[3]));
  auto plan = [&](int64_t edge, double &cycles) {
    int64_t step = std::max<int64_t>(edge, 1);
    nn::Extent rows =
        result[0] * nn::ceilDiv(result[1], step) * nn::ceilDiv(result[2], step);
    // An unknown batch is often 1, and an unknown image is seldom tiny.
    double count = double(result[0].constant().value_or(1) *
                          estimate(nn::ceilDiv(result[1], step)) *
                          estimate(nn::ceilDiv(result[2], step)));
    TileShape tile = chooseTile(target, 4, rows, result[3]);
    double points = double((step + 2) * (step + 2)),
           depth = points * double(channels);
    double arithmetic = tile.cycles / double(estimate(rows)) * count * depth;
    double memory = depth * outputs * kCyclesPerWeight;
    cycles = std::max(arithmetic, memory) + std::min(arithmetic, memory) / 3;
    if (edge)
      cycles +=
          count * points * kTransformCycles *
          (std::ceil(double(channels) / lanes) + std::ceil(outputs / lanes));
    return ConvPlan{edge, tile};
  };
  double least = 0, cycles = 0;
  ConvPlan best = plan(0, least);
  least *=
      0.85; // A small gain is not worth larger weights and rounding errors.
  for (int64_t edge : {2, 4})
    if (ConvPlan candidate = plan(edge, cycles); cycles < least) {
      least = cycles;
      best = candidate;
    }
  return best;
}

} // namespace onnxc::cpu
