//===- FloatWinograd.cpp - Winograd's convolution of floats ---------------===//
//
// The weights were transformed at compile time.
//
// The transforms mix a patch's pixels, so a NaN or a huge value would reach
// outputs whose windows do not hold it, and a window of zeros would not give
// zero. The input transform therefore measures each patch as it reads it. An
// uneven patch keeps its pixels in the places of the points, and is convolved
// directly. The algorithm `direct_patches` takes every patch for uneven.
//
//===----------------------------------------------------------------------===//

#include "codegen/cpu/kernels/PatchMeter.h"
#include "codegen/cpu/kernels/Winograd.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {
namespace {

/// Two registers, unless one holds a whole cache line.
int64_t channelsAtOnce(const KernelContext &context, Type element) {
  return std::min(context.lanesOf(element, 2),
                  std::max(context.lanesOf(element), kLineWords));
}

class FloatWinograd : public WinogradGenerator {
public:
  FloatWinograd(const KernelContext &context, ConvOp op, ConfigAttr config)
      : WinogradGenerator(context, op, config, elementTypeOf(op),
                          channelsAtOnce(context, elementTypeOf(op))),
        weights(op.getWeights()), taps(op.getFallback()[0]),
        gains(op.getFallback()[1]), panel(packingOf(op).getPanel()),
        microkernel(Microkernel::create(config.getMicrokernel(),
                                        {sumType, sumType, sumType, panel},
                                        context.target)) {}

private:
  bool transforms() const {
    return config.getAlgorithm() == AlgorithmKind::Winograd;
  }
  int64_t ownBytes() const override { return blockPatches; }
  Buffer unevenFlags() const { return {ownScratch(), code.getI1Type()}; }
  Val isDirect(const Extent &patch) const override {
    return transforms() ? unevenFlags().load(patch) : code.lessEqual(0, 0);
  }

  void copyPatch(Buffer target, ShapeRef place,
                 const Extent &firstChannel) const {
    code.loop(patches.points(), [&](const Extent &pixel) {
      Extent row = floorDiv(pixel, length), column = mod(pixel, length);
      auto copy = [&](const Extent &start, const Lanes &lanes) {
        Vals value = unlessPadding(patches.down, place, row, 1, lanes, [&] {
          return Vals{readPixel(place, row, column,
                                firstChannel + start + lanes.lane, lanes)};
        });
        target.store(pixel * inStride + start, value[0]);
      };
      VectorLoop{code, channels, width}.run(copy);
    });
  }

  void transformInputs(const Block &block) const override {
    PatchMeter meter(code, patches, width);
    Extent firstChannel = block.group * channels;
    forEachPatch(block, [&](const Extent &patch, ShapeRef place) {
      Buffer target = transformed().advance(patch * rowLength);
      if (!transforms())
        return copyPatch(target, place, firstChannel);
      meter.clear();
      VectorLoop{code, channels, width}.run(
          [&](const Extent &start, const Lanes &lanes) {
            Extent channel = firstChannel + start + lanes.lane;
            Val gain = context.tensors.read(gains, channel, lanes);
            transformPatch(target.advance(start), place, channel, lanes,
                           [&](const Extent &row, ValsRef pixels) {
                             meter.add(row, pixels, gain, lanes);
                           });
          });
      Val isUneven = ~meter.isEven(place);
      unevenFlags().store(patch, isUneven);
      code.when(isUneven, [&] { copyPatch(target, place, firstChannel); });
    });
  }

  StridedBuffer panelsOf(Value packed, const Extent &group) const {
    auto [buffer, strides] = context.tensors.locate(packed);
    return {buffer.advance(group * ceilDiv(filters, panel) * strides[0]),
            strides};
  }

  /// Overwrites the products of those patches. A tile is a row of outputs.
  void convolveUnevenPatches(const Block &block, const Extent &column) const {
    auto [packed, strides] = panelsOf(taps, block.group);
    Tile tile(microkernel, {packed, ceilDiv(filters, panel), panel, strides},
              column, columns);
    tile.depth = {{patches.down.scheme.taps, length * inStride},
                  {patches.across.scheme.taps, inStride},
                  {channels, 1}};
    forEachPatch(block, [&](const Extent &patch, ShapeRef) {
      code.when(isDirect(patch), [&] {
        code.loop(patches.down.scheme.edge, [&](const Extent &row) {
          for (int64_t i = 0; i < patches.across.scheme.edge; ++i)
            tile.rows.push_back(transformed().advance(
                (row * length + i) * inStride + patch * rowLength));
          tile.emit(
              products().advance(row * length * outStride + patch * columns),
              outStride);
        });
      });
    });
  }

  void computeProducts(const Block &block,
                       const Extent &column) const override {
    auto [packed, strides] = panelsOf(weights, block.group);
    code.loop(transforms() ? patches.points() : 0, [&](const Extent &point) {
      Panels panels{packed.advance(point * strides[1]),
                    ceilDiv(filters, panel),
                    panel,
                    {strides[0], strides[2], strides[3]}};
      multiplyAt(block, point, Tile(microkernel, panels, column, columns));
    });
    convolveUnevenPatches(block, column);
  }

  Value weights, taps, gains;
  int64_t panel;
  std::shared_ptr<Microkernel> microkernel;
};

} // namespace

Work floatWinograd(const KernelContext &context, ConvOp op, ConfigAttr config) {
  return std::make_shared<FloatWinograd>(context, op, config)->work();
}

} // namespace onnxc::cpu
