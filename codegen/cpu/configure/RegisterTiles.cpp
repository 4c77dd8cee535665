//===- RegisterTiles.cpp - The tiles that fit a CPU -----------------------===//

#include "codegen/cpu/configure/RegisterTiles.h"

#include "codegen/cpu/microkernels/Tile.h"

#include <cmath>

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {

/// Each row may take a general register, and a way of the same cache set.
constexpr int64_t kMostRows = 8;
constexpr int64_t kMostVectors = 8;

RegisterTiles::RegisterTiles(const Workload &workload, Operands operands,
                             const Extent &rows, const Extent &columns)
    : workload(workload), sums(operands.sums), rows(rows), columns(columns) {
  PackingAttr packing = packingOf(workload.op);
  // Weights that the kernel converts to another type are laid out afresh.
  bool isLayoutFixed =
      packing && operands.weights == elementTypeOf(workload.op->getOperand(1));
  if (!packing)
    operands.columns = int64_t(llvm::PowerOf2Ceil(
        std::clamp<int64_t>(columns.range().max, 1, kUnbounded)));
  for (StringRef name : Microkernel::names())
    if (auto microkernel = Microkernel::create(name, operands, workload.target);
        microkernel &&
        (!isLayoutFixed || packing.getGroup() == microkernel->traits.group))
      microkernels[name] = microkernel;
}

SmallVector<Choices> RegisterTiles::list(AlgorithmKind algorithm) const {
  const Target &target = workload.target;
  int64_t mostRows =
      workload.plain ? 1 : std::clamp<int64_t>(rows.range().max, 1, kMostRows);
  SmallVector<Choices> tiles;
  for (const auto &[name, microkernel] : microkernels) {
    const Microkernel::Traits &traits = microkernel->traits;
    // One register holds the input. Without FMA, another holds each product.
    int64_t registers = target.vectorRegisters - (target.hasFma ? 1 : 2) -
                        traits.spareRegisters;
    int64_t mostVectors =
        std::clamp<int64_t>(ceilDiv(columns, traits.columns).range().max, 1,
                            workload.plain ? 1 : kMostVectors);
    for (int64_t vectors = 1; vectors <= mostVectors; ++vectors) {
      // The weights take a register for each vector. A single row needs none,
      // since it uses each weight once.
      int64_t height =
          std::min(std::max<int64_t>(registers / vectors - 1, 1) * traits.rows,
                   mostRows);
      if (rows.isConstant() && rows != 0)
        height = ceilDiv(rows, ceilDiv(rows, height)).value();
      tiles.push_back({.algorithm = algorithm,
                       .rows = height,
                       .columns = vectors * traits.columns,
                       .microkernel = name});
    }
  }
  return tiles;
}

int64_t RegisterTiles::panelFor(const Choices &tile,
                                bool lineIsPreferred) const {
  const Microkernel::Traits &traits = microkernel(tile.microkernel).traits;
  if (traits.depth != traits.group)
    return 1;
  if (!lineIsPreferred && workload.target.fallbacks.empty() &&
      rows.isConstant())
    return tile.columns;
  return std::gcd(tile.columns,
                  std::max(workload.target.vectorBytes, kCacheLine) /
                      byteWidth(sums));
}

double RegisterTiles::cycles(ConfigAttr tile, double rows, double columns,
                             double steps) const {
  const Microkernel &multiplier = microkernel(tile.getMicrokernel());
  const Microkernel::Traits &traits = multiplier.traits;
  double down = std::max(std::ceil(rows / double(tile.getRows())), 1.0),
         across = std::ceil(columns / double(tile.getColumns()));
  double inputs = std::max(rows / down / double(traits.rows), 1.0),
         vectors = double(tile.getColumns()) / double(traits.columns);
  double perStep = multiplier.cyclesPerStep(inputs, vectors);
  // Each further tile reads the weights again, from the second-level cache.
  if (down > 1)
    perStep = std::max(perStep, vectors);
  return down * across *
         (steps * perStep + inputs * vectors * traits.finishCycles);
}

int64_t partsOfColumns(const Extent &blocks, int64_t columns) {
  constexpr int64_t kEnoughItems = 8, kFewestColumns = 64;
  int64_t parts =
      std::min(kEnoughItems / std::max<int64_t>(blocks.range().min, 1),
               columns / kFewestColumns);
  return int64_t(llvm::bit_floor<uint64_t>(std::max<int64_t>(parts, 1)));
}

double withWeightsFromMemory(double arithmetic, double weights) {
  constexpr double kCyclesPerWeight = 0.55;
  // The shorter of the two hides behind the longer, but only in part.
  double memory = weights * kCyclesPerWeight;
  return std::max(arithmetic, memory) + std::min(arithmetic, memory) / 3;
}

} // namespace onnxc::cpu
