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
  /// [points][pairs of channels][columns][2]
  Buffer transformedWeights() const { return {ownScratch(), pointType}; }
  int64_t ownBytes() const override {
    return patches.points() * weightStride * byteWidth(pointType);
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

  /// Takes a vector for each tap to one for each point: first each column of
  /// the window, and then each row.
  void transformFilter(ValsRef taps, Buffer target) const {
    int64_t across = patches.across.scheme.taps;
    SmallVector<Vals> rows(height);
    for (int64_t x = 0; x < across; ++x) {
      Vals line;
      for (size_t tap = x; tap < taps.size(); tap += across)
        line.push_back(taps[tap]);
      for (auto [row, point] :
           llvm::zip_equal(rows, patches.down.scheme.transformFilter(line)))
        row.push_back(point);
    }
    for (int64_t y = 0; y < height; ++y)
      storeLine(target.advance(y * length * weightStride), weightStride,
                patches.across.scheme.transformFilter(rows[y]));
  }

  void transformWeights(const Extent &group, const Extent &column) const {
    Tile source = bytes.tileAt({group}, column);
    int64_t words = channels / 4, lanes = source.lanes();
    code.loop(channels / 2, [&](const Extent &pair) {
      // Shifting each 16 bits left and back keeps the even or the odd byte.
      Val shift = code.get(8 - mod(pair, 2) * 8, pointType);
      for (int64_t j = 0; j < source.vectors; ++j) {
        Vals taps;
        for (int64_t tap = 0; tap < patches.taps(); ++tap) {
          Extent k = tap * words + floorDiv(pair, 2);
          Buffer halves(source.weights[j].advance(k * source.weightStride).base,
                        pointType);
          taps.push_back((halves.load(0, lanes * 2) << shift) >> 8);
        }
        transformFilter(taps, transformedWeights().advance(
                                  (pair * columns + j * lanes) * 2));
      }
    });
  }

  void computeProducts(const Block &block,
                       const Extent &column) const override {
    transformWeights(block.group, column);
    code.loop(patches.points(), [&](const Extent &point) {
      Buffer words(transformedWeights().advance(point * weightStride).base,
                   sumType);
      Panels panel{words, 1, columns, {0, columns, 1}};
      multiplyAt(block, point, Tile(microkernel, panel, 0, columns));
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
