//===- Tiles.cpp - Configures products that blocks compute in tiles -------===//
//
// See kernels/Contraction.cpp. The candidates differ in the block's tile and in
// the length of the pipeline, in the split of the depth, and in when compressed
// weights are expanded. All other fields follow from those.
//
//===----------------------------------------------------------------------===//

#include "codegen/gpu/configure/Tiles.h"

#include "codegen/elemental/Product.h"
#include "codegen/gpu/configure/CostModel.h"
#include "codegen/gpu/kernels/BlockLayout.h"
#include "codegen/gpu/kernels/Fragments.h"
#include "dialects/nn/Rewriting.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {
namespace {

class Tiles : public Algorithm {
public:
  explicit Tiles(const Workload &workload)
      : workload(workload), gpu(workload.gpu), product(workload.op),
        matrices(nn::product(product.batch)),
        operand(elementTypeOf(workload.op->getOperand(0))),
        bytes(byteWidth(operand)), depth(product.depth()),
        longestDepth(std::clamp<int64_t>(depth.range().max, 1, kUnbounded)),
        isCompressed(hasCompressedWeights(workload.op)) {}

  SmallVector<ConfigAttr> candidates() const override {
    SmallVector<ConfigAttr> all;
    for (int64_t split : splits())
      addEachTile({.algorithm = AlgorithmKind::Tiles, .split = split}, all);
    if (isCompressed)
      addEachTile({.algorithm = AlgorithmKind::Tiles, .expands = true}, all);
    return all;
  }

  double cost(ConfigAttr config, const Sample &sample) const override {
    constexpr double kSumBytes = 4;
    double cycles = cyclesOfTiles(config, sample);
    double columns = sizeAt(sample, matrices) * sizeAt(sample, product.columns);
    if (config.getExpands())
      return cycles + cyclesToMove(gpu, columns * sizeAt(sample, depth) *
                                            (kCompressedBytes + double(bytes)));
    if (config.getSplit() == 1)
      return cycles;
    double sums =
        double(config.getSplit()) * columns * sizeAt(sample, product.rows);
    return fillsGpu(sample) ? INFINITY
                            : cycles + cyclesToMove(gpu, 2 * sums * kSumBytes);
  }

private:
  void addEachTile(Choices choices, SmallVector<ConfigAttr> &all) const {
    for (int64_t rows : edgesFor(product.rows, 128))
      for (int64_t columns : edgesFor(product.columns, 256))
        // A block that has its multiprocessor to itself needs a longer
        // pipeline, since no other block works while it waits.
        for (int64_t mostStages : {4, 8}) {
          choices.rows = rows;
          choices.columns = columns;
          if (ConfigAttr config = configure(choices, mostStages); fits(config))
            all.push_back(config);
        }
  }

  bool expandsTiles(ConfigAttr config) const {
    return isCompressed && !config.getExpands();
  }

  double cyclesOfTiles(ConfigAttr config, const Sample &sample) const {
    constexpr double kFillAndDrain = 1500, kPerStep = 120, kPerResult = 0.15;
    auto split = double(config.getSplit()), step = double(config.getDepth());
    auto tileRows = double(config.getRows()),
         tileColumns = double(config.getColumns());
    double ownDepth = sizeAt(sample, depth) / split;
    double steps = std::ceil(ownDepth / step), area = tileRows * tileColumns;
    ProductLayout layout = layoutOf(config);
    Grid grid(gpu, split * blocksAt(sample, tileRows, tileColumns),
              layout.threads, layout.sharedBytes);

    double arithmetic = area * steps * step * cyclesPerMultiply(config);
    double copiesInFlight =
        double(config.getLookahead()) * grid.residentBlocks();
    auto weightBytes = double(bytes);
    // A thread waits for each tile that it expands.
    if (expandsTiles(config)) {
      arithmetic += tileColumns * steps * step * kInstructionsToExpand /
                    (kSchedulers * kWarpSize);
      copiesInFlight = 1;
      weightBytes = kCompressedBytes;
    }
    double loads =
        (std::min(tileRows, sizeAt(sample, product.rows)) * double(bytes) +
         std::min(tileColumns, sizeAt(sample, product.columns)) * weightBytes) *
        ownDepth / double(gpu.loadRate);
    double waiting = kFillAndDrain +
                     steps * std::max(kPerStep, kLoadLatency / copiesInFlight);
    return grid.cycles(std::max(arithmetic, loads) + area * kPerResult,
                       waiting);
  }

  /// The powers of two from 16 to `longest`, but none past the first that
  /// covers `extent`.
  static SmallVector<int64_t> edgesFor(const Extent &extent, int64_t longest) {
    SmallVector<int64_t> edges = {16};
    while (edges.back() < std::min(longest, extent.range().max))
      edges.push_back(edges.back() * 2);
    return edges;
  }

  double blocksAt(const Sample &sample, double rows, double columns) const {
    return sizeAt(sample, matrices) *
           std::ceil(sizeAt(sample, product.rows) / rows) *
           std::ceil(sizeAt(sample, product.columns) / columns);
  }

  /// Where large tiles fill the GPU, the partial sums of a split would cost
  /// more than a better balance gains.
  bool fillsGpu(const Sample &sample) const {
    return blocksAt(sample, 128, 128) >= double(gpu.multiprocessors);
  }

  /// The numbers of parts that the depth may be cut into.
  SmallVector<int64_t> splits() const {
    constexpr int64_t kShortestPartBytes = 1024;
    SmallVector<int64_t> all = {1};
    Extent results = matrices * product.rows * product.columns;
    if (workload.plain || !depth.isConstant() ||
        fillsGpu(Sample().withSmallest(results)))
      return all;
    for (int64_t parts : {2, 3, 4, 6, 8})
      if (depth.value() * bytes >= parts * kShortestPartBytes)
        all.push_back(parts);
    return all;
  }

  /// Completes `choices`, which has the tile and the launches.
  ConfigAttr configure(Choices choices, int64_t mostStages) const {
    int64_t rows = choices.rows, columns = choices.columns;
    choices.multiplier = multiplierFor(rows);
    choices.stages = 2;
    chooseDepth(choices);
    if (choices.multiplier == MultiplierKind::Mma)
      chooseWarps(choices);
    chooseStages(choices, isCompressed && !choices.expands ? 2 : mostStages);
    ProductLayout layout = layoutOf(workload.configure(choices));
    if (choices.multiplier == MultiplierKind::Wgmma && layout.threads == 256 &&
        rows * columns <= 128 * 128 && (!isCompressed || choices.expands) &&
        layout.sharedBytes <= halfOfShared())
      choices.residentBlocks = 2;
    chooseEpilogue(choices, workload, product.columns, columns, layout.threads);
    return workload.configure(choices);
  }

  MultiplierKind multiplierFor(int64_t rows) const {
    if (!tensorCoreFormat(gpu, operand) || (operand.isF32() && !workload.tf32))
      return MultiplierKind::Fma;
    // wgmma would truncate to tf32, where mma.sync's operands can be rounded.
    return gpu.hasGroupMma() && rows >= ProductLayout::kWarpGroupRows &&
                   !operand.isF32()
               ? MultiplierKind::Wgmma
               : MultiplierKind::Mma;
  }

  /// Small tiles take deeper steps, so that a barrier always serves much work.
  void chooseDepth(Choices &choices) const {
    constexpr int64_t kStepBytes = 16 << 10;
    constexpr int64_t kShortest = Fragments::kChunks * kChunkBytes;
    int64_t longest =
        std::clamp<int64_t>(llvm::bit_floor<uint64_t>(
                                kStepBytes / (choices.rows + choices.columns)),
                            SharedTile::kRowBytes, 4 * SharedTile::kRowBytes);
    int64_t whole = llvm::PowerOf2Ceil(longestDepth / choices.split * bytes);
    choices.depth = std::clamp(whole, kShortest, longest) / bytes;
  }

  /// A tile that is too small for four warps gets them by slicing the depth.
  void chooseWarps(Choices &choices) const {
    int64_t area = choices.rows * choices.columns;
    choices.warpRows =
        std::min<int64_t>(choices.rows, area > 64 * 64 ? 64 : 32);
    choices.warpColumns =
        std::min<int64_t>(choices.columns, area > 128 * 64 ? 64 : 32);
    int64_t warps = area / (choices.warpRows * choices.warpColumns);
    int64_t mmasInStep =
        choices.depth * bytes / (Fragments::kChunks * kChunkBytes);
    choices.slices = std::clamp<int64_t>(4 / warps, 1, mmasInStep);
  }

  /// Takes only half of the shared memory if three stages fit there. The rest
  /// is for a second block, of this kernel or of the next.
  void chooseStages(Choices &choices, int64_t mostStages) const {
    ProductLayout layout = layoutOf(workload.configure(choices));
    bool fitsTwice = std::max(3 * layout.stageBytes(), layout.sums.bytes()) <=
                     halfOfShared();
    int64_t room = fitsTwice ? halfOfShared() : gpu.sharedBytes;
    choices.stages = std::clamp<int64_t>(room / layout.stageBytes(), 2,
                                         gpu.hasAsyncCopies() ? mostStages : 2);
    // With a spare stage, wgmma can go on with one step during the next.
    bool sparesOne =
        choices.multiplier == MultiplierKind::Wgmma && choices.stages > 3;
    choices.lookahead = choices.stages - (sparesOne ? 2 : 1);
    // If all steps fit, all are copied at the start. Stages that no step uses
    // take no memory.
    if (layout.mostSteps <= choices.stages) {
      choices.lookahead = layout.mostSteps;
      choices.stages = layout.mostSteps + 2;
    }
  }

  int64_t halfOfShared() const { return gpu.sharedBytes / 2 - 1024; }

  ProductLayout layoutOf(ConfigAttr config) const {
    return {config, operand, longestDepth};
  }

  /// Whether a block needs no more shared memory or registers than there are.
  bool fits(ConfigAttr config) const {
    // Wider operands take more of the registers themselves, and so do copies
    // that pass through registers.
    int64_t mostSums = 128;
    if (bytes >= 4 || !gpu.hasAsyncCopies() || expandsTiles(config))
      mostSums = bytes > 4 ? 16 : 64;
    ProductLayout layout = layoutOf(config);
    return layout.sharedBytes <= gpu.sharedBytes &&
           config.getRows() * config.getColumns() <=
               mostSums * layout.threads &&
           (config.getColumns() <= 128 ||
            config.getMultiplier() == MultiplierKind::Wgmma);
  }

  /// The time of one multiply-add. Its bound is the arithmetic unit or else the
  /// bandwidth of shared memory.
  double cyclesPerMultiply(ConfigAttr config) const {
    // An outer product moves rows + columns operands for rows * columns.
    auto traffic = [&](int64_t rows, int64_t columns) {
      return double(bytes) * (1 / double(rows) + 1 / double(columns)) /
             kSharedBytesPerCycle;
    };
    constexpr double kFmaBytesPerCycle = 400;
    double staging = traffic(config.getRows(), config.getColumns());
    double peak = double(bytes) / 2 / double(gpu.tensorRate);
    switch (config.getMultiplier()) {
    case MultiplierKind::Fma:
      return std::max(double(bytes) / kFmaBytesPerCycle,
                      traffic(config.getRows() / 4, config.getColumns() / 8));
    case MultiplierKind::Mma:
      // From Hopper on, only wgmma comes near the peak.
      return std::max(peak * (gpu.capability >= 90 ? 1.6 : 1.1),
                      traffic(config.getWarpRows(), config.getWarpColumns()) +
                          staging);
    case MultiplierKind::Wgmma:
      return std::max(
          peak, traffic(ProductLayout::kWarpGroupRows, config.getColumns()) +
                    staging);
    }
    llvm_unreachable("every multiplier has a cost");
  }

  const Workload &workload;
  const Gpu &gpu;
  elemental::Product product;
  Extent matrices;
  Type operand;
  int64_t bytes;
  Extent depth;
  int64_t longestDepth;
  bool isCompressed;
};

} // namespace

std::unique_ptr<Algorithm> createTiles(const Workload &workload) {
  bool serves = workload.stages.size() == 1 && packingOf(workload.op);
  return serves ? std::make_unique<Tiles>(workload) : nullptr;
}

void chooseEpilogue(Choices &choices, const Workload &workload,
                    const Extent &columns, int64_t tileColumns,
                    int64_t threads) {
  constexpr int64_t kMostAtOnce = 4;
  int64_t area = choices.rows * tileColumns;
  choices.width = std::gcd(workload.widthFor(columns), tileColumns);
  // A thread stores one chunk at most, so that a warp's stores have no gaps.
  Operation *stored =
      choices.split > 1 ? workload.stages.back() : workload.op->getParentOp();
  choices.width =
      std::min(choices.width,
               kChunkBytes / byteWidth(elementTypeOf(stored->getResult(0))));
  // In a small tile, narrower vectors give more threads something to do.
  while (choices.width > 2 && area < choices.width * threads)
    choices.width /= 2;
  choices.unroll = std::min<int64_t>(
      llvm::divideCeil(area / choices.width, threads), kMostAtOnce);
}

} // namespace onnxc::gpu
