//===- IntegerWinograd.cpp - Configures Winograd's convolution of bytes ---===//
//
// See kernels/IntegerWinograd.cpp. It reads the weights that were packed for
// the direct product, so it is chosen after fusion, for each CPU level and
// size. A candidate's `packing` describes the copy that its kernel makes of
// them.
//
//===----------------------------------------------------------------------===//

#include "codegen/cpu/configure/RegisterTiles.h"
#include "codegen/cpu/configure/Saturation.h"
#include "codegen/cpu/kernels/Patches.h"
#include "codegen/cpu/microkernels/RowTiles.h"
#include "codegen/schedule/Conclusions.h"

#include <cmath>
#include <map>

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {
namespace {

/// One size of patch, and the tiles for so many patches.
struct Layout {
  Patches patches;
  RegisterTiles tiles;
};

class IntegerWinograd : public Algorithm {
public:
  IntegerWinograd(const Workload &workload, ConvOp op)
      : workload(workload), groups(int64_t(op.getGroups())),
        outputs(shapeOf(op.getType()).back().value() / groups),
        channels(shapeOf(op.getInput()).back().value() / groups),
        lanes(lanesOf(workload.target, 4)) {
    Type i16 = IntegerType::get(op.getContext(), 16);
    Operands operands{i16, i16, elementTypeOf(op), packingOf(op).getPanel()};
    int64_t largest = largestSum(op);
    for (int64_t edge : Patches::edgesFor(op)) {
      Patches patches(op, edge);
      // Each factor of 2 in the denominator costs the sums one of their bits.
      int lost = llvm::countr_zero<uint64_t>(patches.denominator());
      if (schedule::mayRelyOn(op,
                              "keep sums within " + std::to_string(31 - lost) +
                                  " bits (see --no-winograd)",
                              largest <= INT32_MAX >> lost))
        layouts.try_emplace(
            edge, patches,
            RegisterTiles(workload, operands, patches.count(), outputs));
    }
  }

  SmallVector<ConfigAttr> candidates() const override {
    SmallVector<ConfigAttr> all;
    for (const auto &[edge, layout] : layouts)
      for (Choices tile : layout.tiles.list(AlgorithmKind::Winograd)) {
        // Wider tiles have too few rows, and a larger copy of the weights.
        constexpr int64_t kMostVectors = 4;
        if (tile.microkernel != "word_dot" ||
            tile.columns > kMostVectors * lanes)
          continue;
        tile.packing =
            PackingAttr::get(workload.op->getContext(), WeightLayout::Winograd,
                             tile.columns, /*group=*/2, edge);
        chooseBlock(tile, layout.patches);
        all.push_back(workload.configure(tile));
      }
    return all;
  }

  double cost(ConfigAttr config, const Sample &sample) const override {
    // The transforms take so long for each point and register.
    constexpr double kInputCycles = 4, kOutputCycles = 3, kWeightCycles = 2.6;
    const auto &[patches, tiles] = layouts.at(config.getPacking().getEdge());
    double count = sample(patches.count()), points = double(patches.points());
    double blocks =
        std::ceil(count / double(config.getBlock() * config.getRows()));
    double pairs = double(channels) / 2,
           inputs = std::ceil(pairs / double(lanes)),
           vectors = std::ceil(double(outputs) / double(lanes));
    double cycles =
        points * (tiles.cycles(config, count, double(outputs), pairs) +
                  count * (inputs * kInputCycles + vectors * kOutputCycles) +
                  blocks * pairs * vectors * kWeightCycles);
    return double(groups) *
           withWeightsFromMemory(cycles,
                                 double(patches.taps() * channels * outputs));
  }

private:
  /// The weights are transformed again for each block, so it has as many
  /// patches as fit half of the second-level cache.
  void chooseBlock(Choices &tile, const Patches &patches) const {
    constexpr int64_t kFewestPatches = 24, kMostPatches = 64;
    int64_t patchBytes = patches.points() * (channels * 2 + tile.columns * 4);
    int64_t fitting = std::clamp(workload.target.l2Bytes / 2 / patchBytes,
                                 kFewestPatches, kMostPatches);
    RowTiles tiles(patches.count(), tile.rows);
    tile.block = tiles.evenBlocks(llvm::divideCeilSigned(fitting, tile.rows));
    tile.parts = partsOfColumns(
        max(ceilDiv(tiles.size(), tile.block), 1) * groups, outputs);
  }

  Workload workload;
  /// The outputs and channels are those of one group.
  int64_t groups, outputs, channels, lanes;
  /// By their edges.
  std::map<int64_t, Layout> layouts;
};

} // namespace

std::unique_ptr<Algorithm> createIntegerWinograd(const Workload &workload) {
  constexpr int64_t kFewestLanes = 4;
  auto op = dyn_cast<ConvOp>(workload.op);
  const Target &target = workload.target;
  // These have an instruction that sums two products of 16 bits in each lane.
  bool hasPairs = target.isX86() || target.has("simd128");
  if (!op || workload.builder || !workload.mayUseWinograd || workload.plain ||
      workload.isChained || !hasPairs || !packingOf(op) ||
      packingOf(op).getGroup() != 4 ||
      std::min(packingOf(op).getPanel(), lanesOf(target, 4)) < kFewestLanes ||
      !elementTypeOf(op.getInput()).isUnsignedInteger(8) ||
      !shapeOf(op.getType()).back().isConstant() ||
      !shapeOf(op.getInput()).back().isConstant() ||
      shapeOf(op.getInput()).back() == 0 || Patches::edgesFor(op).empty())
    return nullptr;
  return std::make_unique<IntegerWinograd>(workload, op);
}

} // namespace onnxc::cpu
