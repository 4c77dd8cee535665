//===- Expand.cpp - Decompresses weights once for a block -----------------===//
//
// Quantized or half-precision weights of a float product are computed as they
// are read. This staging computes them once, and keeps the floats.
//
//===----------------------------------------------------------------------===//

#include "codegen/cpu/kernels/staging/Staging.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {
namespace {

class Expand : public Staging {
public:
  explicit Expand(const Contraction &product)
      : Staging(product),
        floats(
            reserve(weightWords() * (byteWidth(product.operands.sums) / 4))) {}

  void stageWeights(Tile &tile) override {
    auto expandStep = [&](const Extent &k) {
      for (int64_t j = 0; j < tile.vectors; ++j)
        at(floats, product.operands.sums)
            .store(k * product.tileColumns + j * tile.lanes(),
                   tile.weightsAt(k, j));
    };
    // Neighbouring steps may share bytes and scales, so they share a trip.
    constexpr int64_t kUnroll = 4;
    Extent steps = product.steps();
    code.loop(floorDiv(steps, kUnroll), [&](const Extent &trip) {
      for (int64_t i = 0; i < kUnroll; ++i)
        expandStep(trip * kUnroll + i);
    });
    code.loop(mod(steps, kUnroll),
              [&](const Extent &i) { expandStep(steps - 1 - i); });
    readWeightsFrom(tile, floats);
  }

private:
  Area floats;
};

} // namespace

std::unique_ptr<Staging> createExpand(const Contraction &product) {
  return std::make_unique<Expand>(product);
}

} // namespace onnxc::cpu
