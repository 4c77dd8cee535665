//===- BlockLayout.cpp - A block's threads and shared memory --------------===//

#include "codegen/gpu/kernels/BlockLayout.h"

#include "codegen/gpu/kernels/Fragments.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {

static int64_t threadsOf(ConfigAttr config) {
  switch (config.getMultiplier()) {
  case MultiplierKind::Fma:
    return ProductLayout::kThreadsAlongEdge * ProductLayout::kThreadsAlongEdge;
  case MultiplierKind::Mma:
    return (config.getRows() / config.getWarpRows()) *
           (config.getColumns() / config.getWarpColumns()) *
           config.getSlices() * kWarpSize;
  case MultiplierKind::Wgmma:
    return config.getRows() / Fragments::kRows * kWarpSize;
  }
  llvm_unreachable("every multiplier has threads");
}

ProductLayout::ProductLayout(ConfigAttr config, Type operand,
                             int64_t longestDepth)
    : mostSteps(std::max<int64_t>(
          llvm::divideCeilSigned(longestDepth,
                                 config.getDepth() * config.getSplit()),
          1)),
      threads(threadsOf(config)) {
  int64_t chunks = config.getDepth() * byteWidth(operand) / kChunkBytes;
  left = {config.getRows(), chunks};
  right = {config.getColumns(), chunks, left.bytes()};
  sums = {config.getRows(), config.getColumns(), config.getSlices(),
          std::max<int64_t>(byteWidth(operand), 4)};
  sharedBytes = std::max(std::min(mostSteps, config.getStages()) * stageBytes(),
                         sums.bytes());
}

AttentionLayout::AttentionLayout(ConfigAttr config, int64_t keyWidth,
                                 int64_t valueWidth)
    : threads(config.getRows() / Fragments::kRows * kWarpSize) {
  auto chunksOf = [](int64_t width) {
    return llvm::divideCeilSigned(width, kMmaDepth) * Fragments::kChunks;
  };
  queries = {config.getRows(), chunksOf(keyWidth)};
  keys = {config.getColumns(), chunksOf(keyWidth), queries.bytes()};
  values = {config.getColumns(), chunksOf(valueWidth),
            keys.start + keys.bytes()};
  sums = {config.getRows(), roundUp(valueWidth, kMmaDepth).value()};
  sharedBytes = std::max(queries.bytes() + config.getStages() * stageBytes(),
                         sums.bytes());
}

} // namespace onnxc::gpu
