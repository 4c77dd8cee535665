//===- Attention.cpp - Configures flash attention -------------------------===//
//
// See kernels/Attention.cpp. The candidates differ in the queries of a block,
// and in the number of blocks among which the keys are split.
//
//===----------------------------------------------------------------------===//

#include "codegen/gpu/configure/CostModel.h"
#include "codegen/gpu/configure/Tiles.h"
#include "codegen/gpu/kernels/BlockLayout.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {
namespace {

class Attention : public Algorithm {
public:
  explicit Attention(const Workload &workload)
      : workload(workload), gpu(workload.gpu), shape(workload.stages) {}

  SmallVector<ConfigAttr> candidates() const override {
    SmallVector<ConfigAttr> all;
    for (int64_t split : splits())
      for (const AttentionTile &tile : attentionTiles(shape, gpu))
        all.push_back(configure(tile, split));
    return all;
  }

  double cost(ConfigAttr config, const Sample &sample) const override {
    // Each step has a barrier, finds its largest scores and rescales the sums.
    constexpr double kFillAndDrain = 1500, kPerStep = 300;
    // A cache's length tells no variants apart, so this one stands for all.
    constexpr double kUsualCache = 4096;
    auto split = double(config.getSplit());
    if (split > 1 && fillsGpu(sample))
      return INFINITY;
    double keys = sizeAt(sample, shape.keys);
    keys = shape.keys.isConstant() ? keys : std::min(keys, kUsualCache);
    double piece =
        std::max<double>(keys / split, AttentionLayout::kShortestPiece);
    double steps =
        std::ceil(std::min(piece, keys) / double(config.getColumns()));
    AttentionLayout layout(config, shape);
    double blocks =
        blocksAt(sample, config.getRows()) * std::ceil(keys / piece);
    Grid grid(gpu, blocks, layout.threads, layout.sharedBytes);
    double loads = double(layout.stageBytes()) / double(gpu.loadRate);
    double cycles = grid.cycles(
        steps * (std::max(arithmeticOfStep(config), loads) + kPerStep),
        kFillAndDrain + steps * kLoadLatency / grid.residentBlocks());
    if (split == 1)
      return cycles;
    double sums = split * sizeAt(sample, product(shape.batch) * shape.queries);
    return cycles + cyclesToMove(gpu, 2 * sums * double(shape.valueWidth) *
                                          double(layout.sums.sumBytes));
  }

private:
  double blocksAt(const Sample &sample, int64_t queries) const {
    return sizeAt(sample, product(shape.batch)) *
           std::ceil(sizeAt(sample, shape.queries) / double(queries));
  }

  bool fillsGpu(const Sample &sample) const {
    constexpr int64_t kMostQueries = 64;
    return blocksAt(sample, kMostQueries) >= double(gpu.multiprocessors);
  }

  /// The numbers of pieces that the keys may be cut into.
  SmallVector<int64_t> splits() const {
    SmallVector<int64_t> all = {1};
    if (workload.plain || shape.takesTwoPasses ||
        fillsGpu(Sample().withSmallest(product(shape.batch) * shape.queries)))
      return all;
    for (int64_t pieces : {4, 16, 64})
      if (all.back() * AttentionLayout::kShortestPiece < shape.keys.range().max)
        all.push_back(pieces);
    return all;
  }

  ConfigAttr configure(const AttentionTile &tile, int64_t split) const {
    Choices choices{.algorithm = AlgorithmKind::Attention,
                    .multiplier = shape.operand.isF32() ? MultiplierKind::Fma
                                                        : MultiplierKind::Mma,
                    .rows = tile.queries,
                    .columns = tile.keys,
                    .slices = tile.slices,
                    .stages = AttentionLayout::kStages,
                    .split = split};
    // A warp joins the pieces for a few neighbouring vectors.
    if (split > 1) {
      choices.team = std::min<int64_t>(split, 8);
      choices.interleave = kWarpSize / choices.team;
    }
    AttentionLayout layout(tile, shape);
    chooseEpilogue(choices, workload, shape.valueWidth, layout.sums.columns,
                   layout.threads);
    return workload.configure(choices);
  }

  double arithmeticOfStep(ConfigAttr config) const {
    // Shared memory feeds about half of a multiprocessor's fma units.
    constexpr double kFmaRate = 64, kPerScore = 0.1;
    double rate = shape.operand.isF32() ? kFmaRate : double(gpu.tensorRate);
    return double(config.getRows() * config.getColumns()) *
           (double(shape.keyWidth + shape.valueWidth) / rate + kPerScore);
  }

  const Workload &workload;
  const Gpu &gpu;
  AttentionShape shape;
};

} // namespace

std::unique_ptr<Algorithm> createAttention(const Workload &workload) {
  bool serves = workload.stages.size() == 3 || isa<AttentionOp>(workload.op);
  return serves ? std::make_unique<Attention>(workload) : nullptr;
}

} // namespace onnxc::gpu
