//===- DeferWeights.cpp - Sets aside weights that could saturate ----------===//
//
// x86's pmaddubsw adds two neighbouring products of bytes in 16 bits, and
// saturates. One product alone always fits, and so do two whose weights sum to
// at most 128 in magnitude.
//
// This staging suits weights that are seldom larger. A step that has such a
// pair keeps only its even bytes, and the odd ones go into an extra step at the
// end.
//
//===----------------------------------------------------------------------===//

#include "codegen/cpu/kernels/staging/Staging.h"
#include "codegen/cpu/microkernels/WordDot.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {
namespace {

class DeferWeights : public Staging {
public:
  explicit DeferWeights(const Contraction &product)
      : Staging(product),
        dot{product.operands.input, product.operands.weights, /*bounded=*/true},
        kept(reserve(weightWords())), deferred(reserve(weightWords())),
        inputOffsets(reserve(product.steps() * 2)) {}

  void stageWeights(Tile &tile) override {
    kernel::Variable count(code.eval(0));
    code.loop(product.steps(), [&](const Extent &k) {
      Vals weights;
      for (int64_t j = 0; j < tile.vectors; ++j)
        weights.push_back(tile.weightsAt(k, j));
      storeStep(kept, k, weights, /*mask=*/-1);
      code.when(maySaturate(weights), [&] {
        Extent extra = code.name(count.get(), product.steps());
        storeStep(kept, k, weights, kEvenBytes);
        storeStep(deferred, extra, weights, ~kEvenBytes);
        offsets().store(extra, offsetAlong(product.stepAxes(), k));
        count.set(extra + 1);
      });
    });
    extraSteps = code.name(count.get());
    tile.microkernel = wordDot(dot, tile.lanes());
    readWeightsFrom(tile, kept);
  }

  Vals sum(const Tile &tile) const override {
    auto extraStep = [&](const Extent &i, ValsRef sums) {
      Vals weights;
      for (int64_t j = 0; j < tile.vectors; ++j)
        weights.push_back(at(deferred).load(
            i * product.tileColumns + j * tile.lanes(), tile.lanes()));
      return tile.step(Vals(sums), weights, code.name(offsets().load(i)));
    };
    return code.loop(extraSteps, Staging::sum(tile), extraStep);
  }

private:
  Buffer offsets() const { return at(inputOffsets, code.getI64Type()); }

  void storeStep(const Area &area, const Extent &k, ValsRef weights,
                 int32_t mask) const {
    for (auto [j, words] : llvm::enumerate(weights))
      at(area).store(k * product.tileColumns + int64_t(j) * words.lanes(),
                     words & mask);
  }

  /// Whether any pair of weights sums to more than 128 in magnitude. A dot
  /// product with two ones gives that sum; plus 128, it must be from 0 to 256.
  Val maySaturate(ValsRef weights) const {
    Type words = weights.front().type();
    Val worst = code.get(0, words);
    for (Val word : weights)
      for (int32_t ones : {0x00000101, 0x01010000}) {
        Val sum = dot(code.get(ones, words), word, code.get(128, words));
        worst = code.make<arith::MaxUIOp>(worst.value(), sum.value());
      }
    return anyLane(code.make<arith::CmpIOp>(arith::CmpIPredicate::ugt,
                                            worst.value(),
                                            code.get(256, words).value()));
  }

  Dot dot;
  /// The weights of the ordinary steps, those of the extra steps, and for each
  /// extra step where its input is in a row.
  Area kept, deferred, inputOffsets;
  Extent extraSteps;
};

} // namespace

std::unique_ptr<Staging> createDeferWeights(const Contraction &product) {
  return std::make_unique<DeferWeights>(product);
}

} // namespace onnxc::cpu
