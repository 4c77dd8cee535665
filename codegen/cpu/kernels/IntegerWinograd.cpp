//===- IntegerWinograd.cpp - Winograd's convolution of bytes --------------===//
//
// With the points 0, 1, -1, 2 and -2, both transforms have whole factors. A
// transformed pixel is at most 100 * 255 and a weight 49 * 128, so both fit 16
// bits, and nothing is rounded. The sums are computed modulo 2^32, and come out
// as a multiple of the direct sums: 576 times for F(4, 3) along two axes.
// Dividing by that leaves 26 bits, which configure/IntegerWinograd.cpp has
// proved to be enough.
//
// The weights stay bytes in the direct product's panels, so all CPU levels can
// share them. An item transforms those that it needs, which takes less time
// than fetching eight times as many bytes would.
//
//===----------------------------------------------------------------------===//

#include "codegen/cpu/kernels/Contraction.h"
#include "codegen/cpu/kernels/Winograd.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {
namespace {

class IntegerWinograd : public WinogradGenerator {
public:
  IntegerWinograd(const KernelContext &context, ConvOp op, ConfigAttr config)
      : WinogradGenerator(context, op, config, context.code.getI16Type(),
                          context.lanesOf(elementTypeOf(op), 2)),
        bytes(context, op, config),
        microkernel(Microkernel::create(
            config.getMicrokernel(),
            {pointType, pointType, sumType, bytes.operands.columns},
            context.target)),
        weightStride(strideOfPoints(channels * columns, pointType)) {}

private:
  /// [points of one row][pairs of channels][columns][2]
  Buffer transformedWeights() const { return {ownScratch(), pointType}; }
  int64_t ownBytes() const override {
    return length * weightStride * byteWidth(pointType);
  }

  /// A word of weights splits quickest into its even and its odd bytes, so each
  /// four channels are multiplied in the order 0, 2, 1, 3.
  Val toPoint(Val pixel) const override {
    SmallVector<int64_t> order;
    for (int64_t first = 0; first < pixel.lanes(); first += 4)
      order.append({first, first + 2, first + 1, first + 3});
    Val wide = pixel.to(pointType, /*isUnsigned=*/true);
    return kernel::shuffle(wide, wide, order);
  }

  void transformInputs(const Block &block) const override {
    forEachPatch(block, [&](const Extent &patch, ShapeRef place) {
      VectorLoop{code, channels, width}.run([&](const Extent &start,
                                                const Lanes &lanes) {
        transformPatch(transformed().advance(patch * rowLength + start), place,
                       block.group * channels + start + lanes.lane, lanes);
      });
    });
  }

  /// From a vector for each tap, the points in row `y`.
  Vals transformFilter(ValsRef taps, int64_t y) const {
    int64_t across = patches.across.scheme.taps;
    Vals row;
    for (int64_t x = 0; x < across; ++x) {
      Vals line;
      for (size_t tap = x; tap < taps.size(); tap += across)
        line.push_back(taps[tap]);
      row.push_back(patches.down.scheme.transformFilter(line)[y]);
    }
    return patches.across.scheme.transformFilter(row);
  }

  /// Fills `transformedWeights()` for the points in row `y`.
  void transformWeights(const Tile &source, int64_t y) const {
    int64_t words = channels / 4, lanes = source.lanes();
    Extent nextColumns =
        bytes.steps() * roundUp(columns, bytes.operands.columns);
    auto transformWord = [&](const Extent &word, int64_t j) {
      Vals even, odd;
      for (int64_t tap = 0; tap < patches.taps(); ++tap) {
        Extent offset = (tap * words + word) * source.weightStride;
        // The rows share out the fetching of the next columns' weights.
        if (tap % height == y && j * lanes % kLineWords == 0)
          source.weights[j].prefetch(offset + nextColumns);
        Val pairs = Buffer(source.weights[j].advance(offset).base, pointType)
                        .load(0, lanes * 2);
        even.push_back((pairs << 8) >> 8);
        odd.push_back(pairs >> 8);
      }
      Buffer target =
          transformedWeights().advance((word * 2 * columns + j * lanes) * 2);
      storeLine(target, weightStride, transformFilter(even, y));
      storeLine(target.advance(columns * 2), weightStride,
                transformFilter(odd, y));
    };
    code.loop(words, [&](const Extent &word) {
      for (int64_t j = 0; j < source.vectors; ++j)
        transformWord(word, j);
    });
  }

  /// One row of points at a time, so that its weights stay in the cache.
  void computeProducts(const Block &block,
                       const Extent &column) const override {
    Tile source = bytes.tileAt({block.group}, column);
    code.loop(height, [&](const Extent &y) {
      for (int64_t row = 0; row < height; ++row)
        code.when(equal(code.eval(y), row),
                  [&] { transformWeights(source, row); });
      code.loop(length, [&](const Extent &x) {
        Buffer words(transformedWeights().advance(x * weightStride).base,
                     sumType);
        Panels panel{words, 1, columns, {0, columns, 1}};
        multiplyAt(block, y * length + x, Tile(microkernel, panel, 0, columns));
      });
    });
  }

  /// Multiplying by its inverse modulo 2^32 divides by an odd number.
  Val toResult(Val output) const override {
    APInt factor(32, patches.denominator());
    unsigned twos = factor.countr_zero();
    return (output *
            factor.lshr(twos).multiplicativeInverse().getSExtValue()) >>
           twos;
  }

  /// The op as a direct product, which finds the weights.
  Contraction bytes;
  std::shared_ptr<Microkernel> microkernel;
  int64_t weightStride;
};

} // namespace

Work integerWinograd(const KernelContext &context, ConvOp op,
                     ConfigAttr config) {
  return std::make_shared<IntegerWinograd>(context, op, config)->work();
}

} // namespace onnxc::cpu
