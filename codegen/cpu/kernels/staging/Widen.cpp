//===- Widen.cpp - Copies both operands twice as wide ---------------------===//
//
// For a CPU that has no exact dot product of the narrow type: bytes become i16,
// and bf16 becomes f32. Masks and shifts are quicker than shuffles, so the even
// elements of all words come first, and then the odd ones:
//
//     [a b c d] [e f g h]   becomes   [a c] [e g] [b d] [f h]
//
// Both operands are reordered alike, so the sum stays the same.
//
//===----------------------------------------------------------------------===//

#include "codegen/cpu/kernels/staging/Staging.h"
#include "codegen/cpu/microkernels/WordDot.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {
namespace {

class Widen : public RowStaging {
public:
  explicit Widen(const Contraction &product)
      : RowStaging(product, product.steps() * 2),
        wideWeights(reserve(weightWords() * 2)),
        areHalves(product.operands.input.isBF16()) {}

  int64_t stepsPerWord() const override { return 2; }

  void stageRows(ShapeRef batch, const Extent &first,
                 const Extent &end) const override {
    code.loopFrom(first, end, product.rows, [&](const Extent &row) {
      Buffer copy = copyOfRow(row - first);
      forEachWord(batch, row, [&](const Extent &k, Val words) {
        Val even = areHalves ? words << 16 : words & kEvenBytes;
        Val odd = areHalves ? words & -0x10000 : (words >> 8) & kEvenBytes;
        copy.store(k, even.bitcast(copy.element));
        copy.store(k + product.steps(), odd.bitcast(copy.element));
      });
    });
  }

  void stageWeights(Tile &tile) override {
    code.loop(product.steps(), [&](const Extent &k) {
      for (int64_t j = 0; j < tile.vectors; ++j)
        widenWeights(tile.weights[j].advance(k * tile.weightStride),
                     k * product.tileColumns + j * tile.lanes(), tile.lanes());
    });
    Type f32 = code.getF32Type(), i16 = code.getI16Type();
    tile.microkernel = areHalves ? createFma({f32, f32, f32, tile.lanes()},
                                             product.context.target)
                                 : wordDot({i16, i16}, tile.lanes());
    readWeightsFrom(tile, wideWeights);
  }

private:
  /// Takes `words` words from `source` to `place` in both halves of the copy.
  /// Each lane holds a pair of elements, so that shifts extend a byte's sign.
  void widenWeights(Buffer source, const Extent &place, int64_t words) const {
    Type pair = areHalves ? code.getI32Type() : code.getI16Type();
    Val pairs =
        Buffer(source.base, pair).load(0, areHalves ? words : words * 2);
    auto store = [&](const Extent &word, Val wide) {
      Buffer(at(wideWeights).advance(word).base, pair).store(0, wide);
    };
    store(place, areHalves ? pairs << 16 : (pairs << 8) >> 8);
    store(place + weightWords(), areHalves ? pairs & -0x10000 : pairs >> 8);
  }

  Area wideWeights;
  bool areHalves;
};

} // namespace

std::unique_ptr<Staging> createWiden(const Contraction &product) {
  return std::make_unique<Widen>(product);
}

} // namespace onnxc::cpu
