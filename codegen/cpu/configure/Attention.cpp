//===- Attention.cpp - Configures a decoder's attention -------------------===//
//
// See kernels/Attention.cpp. There are two candidates. A token's few rows take
// dot products with the keys where they lie, and a prompt's many rows repay
// transposing the keys for the usual register tile.
//
//===----------------------------------------------------------------------===//

#include "dialects/nn/Attention.h"
#include "codegen/cpu/configure/Algorithm.h"
#include "codegen/cpu/kernels/AttentionTiles.h"
#include "dialects/nn/BuilderSupport.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {
namespace {

/// If all heads share a mask, this narrows each query's range to the keys that
/// the mask does not hide. All layers share that work.
void narrowToMask(Attention &attention) {
  Tensor mask = attention.bias;
  if (!mask || mask.dim(1) != 1 || mask.dim(3) != attention.key.dim(2))
    return;
  // A row that hides every key attends to them all alike.
  Tensor peak = reduce(Fn::Max, attention.hide(mask), 3);
  Tensor isHidden = (mask <= kHidingBias) & (peak > kHidingBias / 2);
  nn::Builder &builder = mask.builder();
  Tensor keys = cast(builder.arange(mask.dim(3)), builder.getI32Type());
  auto bound = [&](Fn combine, Tensor candidates) {
    return cast(reduce(combine, candidates, 3), builder.getI64Type());
  };
  attention.hideBefore(bound(Fn::Min, where(isHidden, mask.dim(3), keys)));
  attention.hideFrom(bound(Fn::Max, where(isHidden, 0, keys + 1)));
}

/// A few queries are too little work to share out by rows, so their keys are
/// cut into pieces. As all items do, the pieces depend on shapes alone.
Extent piecesFor(const Extent &queries, const Extent &keys) {
  constexpr int64_t kMostPieces = 16;
  return max(min(floorDiv(keys, kKeysPerStep), kMostPieces + 1 - queries), 1);
}

class CachedAttention : public Algorithm {
public:
  explicit CachedAttention(const Workload &workload)
      : workload(workload), op(cast<AttentionOp>(workload.op)),
        queries(shapeOf(op.getQuery())), keys(shapeOf(op.getKey())),
        group(queries[1].value() / keys[1].value()),
        lanes(lanesOf(workload.target, sizeof(float))) {}

  SmallVector<ConfigAttr> candidates() const override {
    constexpr int64_t kMostDotRows = 4, kMostTileRows = 6, kBlockRows = 96;
    int64_t registers = workload.target.vectorRegisters;
    int64_t vectors = registers >= 32 ? 4 : 2;
    // The tiles of one token's rows are as high as one another.
    int64_t few = llvm::divideCeilSigned(
        group, llvm::divideCeilSigned(group, kMostDotRows));
    auto configure = [&](StringRef microkernel, int64_t height, int64_t vectors,
                         int64_t rows) {
      return workload.configure(
          {.algorithm = AlgorithmKind::Attention,
           .rows = height,
           .columns = vectors * lanes,
           .microkernel = microkernel,
           .block = llvm::divideCeilSigned(rows, height)});
    };
    return {
        configure("fma_along_depth", few, few <= 2 ? 4 : vectors, 2 * group),
        configure("fma", kMostTileRows - !workload.target.hasFma, vectors,
                  kBlockRows)};
  }

  double cost(ConfigAttr config, const Sample &sample) const override {
    constexpr double kCyclesToTranspose = 4;
    auto height = double(config.getRows());
    double tiles = std::ceil(sample(queries[2] * group) / height);
    double vectors = std::ceil(sample(keys[3]) / double(lanes));
    double perKey = config.getMicrokernel() == "fma"
                        ? tiles * height * vectors +
                              std::ceil(tiles / double(config.getBlock())) *
                                  vectors * kCyclesToTranspose
                        : tiles * (height + 1) * (vectors + 2);
    return sample(keys[1] * keys[2]) * perKey;
  }

  Tensor apply(ConfigAttr) const override {
    Attention attention = Attention::of(*workload.builder, op);
    narrowToMask(attention);
    return attention.join(attention.primitive(piecesFor(queries[2], keys[2])));
  }

private:
  Workload workload;
  mutable AttentionOp op;
  Shape queries, keys;
  int64_t group, lanes;
};

} // namespace

std::unique_ptr<Algorithm> createAttention(const Workload &workload) {
  auto op = dyn_cast<AttentionOp>(workload.op);
  if (!op || (!workload.builder && !op.getPartial()))
    return nullptr;
  return std::make_unique<CachedAttention>(workload);
}

} // namespace onnxc::cpu
