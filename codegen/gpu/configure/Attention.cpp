//===- Attention.cpp - Configures flash attention -------------------------===//
//
// See kernels/Attention.cpp. A block has four warps, and the candidates differ
// in the number of keys that a step takes.
//
//===----------------------------------------------------------------------===//

#include "codegen/elemental/Product.h"
#include "codegen/gpu/configure/CostModel.h"
#include "codegen/gpu/configure/Tiles.h"
#include "codegen/gpu/kernels/BlockLayout.h"
#include "codegen/gpu/kernels/Fragments.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {
namespace {

class Attention : public Algorithm {
public:
  explicit Attention(const Workload &workload)
      : workload(workload), scores(workload.stages.front()),
        results(workload.stages.back()) {}

  SmallVector<ConfigAttr> candidates() const override {
    constexpr int64_t kWarps = 4, kMostKeys = 64,
                      kFewestKeys = AttentionLayout::kMmaDepth;
    Choices choices{.algorithm = AlgorithmKind::Attention,
                    .multiplier = MultiplierKind::Mma,
                    .rows = kWarps * Fragments::kRows,
                    .stages = 2};
    chooseEpilogue(choices, workload, results.columns,
                   roundUp(results.columns, kFewestKeys).value(),
                   kWarps * kWarpSize);
    SmallVector<ConfigAttr> all;
    for (choices.columns =
             std::clamp(roundUp(scores.columns, kFewestKeys).range().max,
                        kFewestKeys, kMostKeys);
         choices.columns >= kFewestKeys;
         choices.columns = (choices.columns / kFewestKeys / 2) * kFewestKeys)
      if (ConfigAttr config = workload.configure(choices);
          layoutOf(config).sharedBytes <= workload.gpu.sharedBytes)
        all.push_back(config);
    return all;
  }

  double cost(ConfigAttr config, const Sample &sample) const override {
    // Each step has a barrier, finds its largest scores and rescales the sums.
    constexpr double kFillAndDrain = 1500, kPerStep = 300, kPerScore = 0.1;
    auto queries = double(config.getRows()), keys = double(config.getColumns());
    double steps = std::ceil(sizeAt(sample, scores.columns) / keys);
    double perScore = sample(scores.depth() + results.columns) /
                          double(workload.gpu.tensorRate) +
                      kPerScore;
    AttentionLayout layout = layoutOf(config);
    Grid grid(workload.gpu,
              sizeAt(sample, product(scores.batch)) *
                  std::ceil(sizeAt(sample, scores.rows) / queries),
              layout.threads, layout.sharedBytes);
    return grid.cycles(steps * (queries * keys * perScore + kPerStep),
                       kFillAndDrain +
                           steps * kLoadLatency / grid.residentBlocks());
  }

private:
  AttentionLayout layoutOf(ConfigAttr config) const {
    return {config, scores.depth().value(), results.columns.value()};
  }

  const Workload &workload;
  elemental::Product scores, results;
};

} // namespace

std::unique_ptr<Algorithm> createAttention(const Workload &workload) {
  return workload.stages.size() == 3 ? std::make_unique<Attention>(workload)
                                     : nullptr;
}

} // namespace onnxc::gpu
