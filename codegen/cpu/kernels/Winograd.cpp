//===- Winograd.cpp - 3x3 convolution with fewer products -----------------===//
//
// An item takes a block of patches through all three steps while they are in
// the cache: transform the input, multiply at each point, transform back.
//
// The transforms mix a patch's pixels, so a NaN or a huge value would reach
// outputs whose windows do not hold it, and a window of zeros would not give
// zero. The input transform therefore measures each patch as it reads it. An
// uneven patch is kept as it is, and convolved directly. The algorithm
// `direct_patches` takes every patch for uneven.
//
//===----------------------------------------------------------------------===//

#include "codegen/cpu/kernels/Generators.h"
#include "codegen/cpu/kernels/PatchMeter.h"
#include "codegen/cpu/kernels/WinogradScheme.h"
#include "codegen/cpu/microkernels/RowTiles.h"
#include "codegen/cpu/microkernels/Tile.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {

namespace {

class WinogradGenerator {
public:
  WinogradGenerator(const KernelContext &context, ConvOp op, ConfigAttr config)
      : context(context), code(context.code), config(config),
        input(op.getInput()), weights(op.getWeights()),
        taps(op.getFallback()[0]), gains(op.getFallback()[1]), low(op.getLow()),
        element(elementTypeOf(op)), scheme(packingOf(op).getEdge()),
        size(scheme.size()), inShape(shapeOf(input)),
        outShape(shapeOf(op.getType())),
        patchGrid{outShape[0], ceilDiv(outShape[1], scheme.edge),
                  ceilDiv(outShape[2], scheme.edge)},
        columns(config.getColumns()), panel(packingOf(op).getPanel()),
        microkernel(Microkernel::create(config.getMicrokernel(),
                                        {element, element, element, panel},
                                        context.target)),
        tiles(product(patchGrid), config.getRows()),
        blockPatches(config.getBlock() * config.getRows()),
        channels(inShape[3].value()),
        width(std::min(context.lanesOf(element, 2),
                       std::max(context.lanesOf(element), kLineWords))),
        rowLength(roundUp(channels, context.lanesOf(element, 2)).value()),
        // One more line keeps the points out of each other's cache sets.
        inStride(blockPatches * rowLength + kLineWords),
        outStride(roundUp(blockPatches * columns, kLineWords).value() +
                  kLineWords) {}

  Work work() const {
    int64_t columnTiles = ceilDiv(outShape[3], columns).value();
    int64_t perPart = llvm::divideCeilSigned(columnTiles, config.getParts());
    Shape grid = {ceilDiv(tiles.size(), config.getBlock()),
                  llvm::divideCeilSigned(columnTiles, perPart)};

    auto emitItem = [=, *this](const Extent &item) {
      Shape at = delinearize(item, grid);
      Block block = blockAt(at[0]);
      code.when(grid[1] == 1 ? code.lessEqual(0, 0)
                             : context.startsRun(item, grid[1]),
                [&] { transformInputs(block); });
      code.loopFrom(at[1] * perPart, min((at[1] + 1) * perPart, columnTiles),
                    columnTiles, [&](const Extent &columnTile) {
                      if (transforms())
                        multiply(block, columnTile * columns);
                      convolveUnevenPatches(block, columnTile * columns);
                      transformOutputs(block, columnTile * columns);
                    });
    };
    Extent vectors =
        product(patchGrid) * ceilDiv(outShape[3], context.lanesOf(element));
    return {product(grid), vectors * size * size * (channels / 2 + 8), emitItem,
            size * size * (inStride + outStride) * byteWidth(element) +
                blockPatches,
            /*reusesScratch=*/grid[1] != 1};
  }

private:
  struct Block {
    Extent firstTile, endTile, firstPatch, endPatch;
  };

  Block blockAt(const Extent &number) const {
    Extent first = number * config.getBlock();
    Extent end = min(first + config.getBlock(), tiles.size());
    return {first, end, tiles.begin(first),
            tiles.begin(end - 1) + tiles.rowsIn(end - 1)};
  }

  bool transforms() const {
    return config.getAlgorithm() == AlgorithmKind::Winograd;
  }
  Val isUneven(const Extent &patch) const {
    return transforms() ? unevenFlags().load(patch) : code.lessEqual(0, 0);
  }

  /// Scratch memory: [points][patches][channels], then
  /// [points][patches][columns], then a flag for each patch. An uneven patch
  /// has its input and output pixels in the places of the points.
  Buffer transformed() const { return {context.scratch, element}; }
  Buffer products() const {
    return transformed().advance(size * size * inStride);
  }
  Buffer unevenFlags() const {
    return {products().advance(size * size * outStride).base, code.getI1Type()};
  }

  /// Calls `body` with a patch's number in the block, and its place.
  void forEachPatch(const Block &block,
                    function_ref<void(const Extent &, ShapeRef)> body) const {
    code.loopFrom(block.firstPatch, block.endPatch, product(patchGrid),
                  [&](const Extent &patch) {
                    body(patch - block.firstPatch,
                         delinearize(patch, patchGrid));
                  });
  }

  Vals loadLine(Buffer buffer, const Extent &stride, int64_t lanes) const {
    Vals values;
    for (int64_t i = 0; i < size; ++i)
      values.push_back(buffer.load(i * stride, lanes));
    return values;
  }

  static void storeLine(Buffer buffer, const Extent &stride, ValsRef values) {
    for (auto [i, value] : llvm::enumerate(values))
      buffer.store(int64_t(i) * stride, value);
  }

  Val isInside(int axis, const Extent &position) const {
    return code.lessEqual(0, position) &
           code.lessEqual(position + 1, inShape[axis]);
  }

  Extent inputRow(ShapeRef place, const Extent &row) const {
    return place[1] * scheme.edge + row - low[0];
  }

  Val zeros(const Lanes &lanes) const {
    return code.get(0, kernel::withLanes(element, lanes.count));
  }

  /// A pixel of a patch, in a row that is inside the image.
  Val readPixel(ShapeRef place, const Extent &row, const Extent &column,
                const Extent &channel, const Lanes &lanes) const {
    Extent x = place[2] * scheme.edge + column - low[1];
    auto read = [&] {
      Shape index = {place[0], inputRow(place, row), x, channel};
      return Vals{
          context.tensors.read(input, index, lanes).spread(lanes.count)};
    };
    return code.choose(isInside(2, x), read,
                       [&] { return Vals{zeros(lanes)}; })[0];
  }

  /// Transforms some channels of a patch, first each row and then each column.
  void transformPatch(Buffer target, ShapeRef place, const Extent &channel,
                      const Lanes &lanes, const PatchMeter &meter) const {
    Buffer rows = code.stack(size * size * width, element);
    Val gain = context.tensors.read(gains, channel, lanes);
    code.loop(size, [&](const Extent &row) {
      auto transformRow = [&] {
        Vals pixels = llvm::map_to_vector<4>(llvm::seq(size), [&](int64_t i) {
          return readPixel(place, row, i, channel, lanes);
        });
        meter.add(row, pixels, gain, lanes);
        return scheme.transformInput(pixels);
      };
      storeLine(rows.advance(row * size * width), width,
                code.choose(isInside(1, inputRow(place, row)), transformRow,
                            [&] { return Vals(size, zeros(lanes)); }));
    });
    code.loop(size, [&](const Extent &column) {
      Vals line =
          loadLine(rows.advance(column * width), size * width, lanes.count);
      storeLine(target.advance(column * inStride), size * inStride,
                scheme.transformInput(line));
    });
  }

  void copyPatch(Buffer target, ShapeRef place) const {
    code.loop(size * size, [&](const Extent &pixel) {
      Extent row = floorDiv(pixel, size), column = mod(pixel, size);
      VectorLoop{code, channels, width}.run([&](const Extent &start,
                                                const Lanes &lanes) {
        auto read = [&] {
          return Vals{readPixel(place, row, column, start + lanes.lane, lanes)};
        };
        target.store(pixel * inStride + start,
                     code.choose(isInside(1, inputRow(place, row)), read,
                                 [&] { return Vals{zeros(lanes)}; })[0]);
      });
    });
  }

  void transformInputs(const Block &block) const {
    PatchMeter meter(code, size, width);
    forEachPatch(block, [&](const Extent &patch, ShapeRef place) {
      Buffer target = transformed().advance(patch * rowLength);
      if (!transforms())
        return copyPatch(target, place);
      meter.clear();
      VectorLoop{code, channels, width}.run(
          [&](const Extent &start, const Lanes &lanes) {
            transformPatch(target.advance(start), place, start + lanes.lane,
                           lanes, meter);
          });
      Val isUneven = ~meter.isEven(outShape[1] - place[1] * scheme.edge,
                                   outShape[2] - place[2] * scheme.edge);
      unevenFlags().store(patch, isUneven);
      code.when(isUneven, [&] { copyPatch(target, place); });
    });
  }

  /// Overwrites the products of those patches. A tile is a row of outputs.
  void convolveUnevenPatches(const Block &block, const Extent &column) const {
    auto [packed, strides] = context.tensors.locate(taps);
    Tile tile(microkernel,
              {packed, ceilDiv(outShape[3], panel), panel, strides}, column,
              columns);
    tile.depth = {{3, size * inStride}, {3, inStride}, {channels, 1}};
    forEachPatch(block, [&](const Extent &patch, ShapeRef) {
      code.when(isUneven(patch), [&] {
        code.loop(scheme.edge, [&](const Extent &row) {
          for (int64_t i = 0; i < scheme.edge; ++i)
            tile.rows.push_back(transformed().advance(
                (row * size + i) * inStride + patch * rowLength));
          tile.emit(
              products().advance(row * size * outStride + patch * columns),
              outStride);
        });
      });
    });
  }

  void multiply(const Block &block, const Extent &column) const {
    auto [packed, strides] = context.tensors.locate(weights);
    code.loop(size * size, [&](const Extent &point) {
      Panels panels{packed.advance(point * strides[1]),
                    ceilDiv(outShape[3], panel),
                    panel,
                    {strides[0], strides[2], strides[3]}};
      Tile tile(microkernel, panels, column, columns);
      tile.depth = {{channels, 1}};
      code.loopFrom(
          block.firstTile, block.endTile, tiles.size(),
          [&](const Extent &number) {
            if (config.getPrefetch())
              tile.prefetchShare(channels * panel, number - block.firstTile,
                                 config.getBlock());
            Extent offset = (tiles.begin(number) - block.firstPatch) * columns;
            tiles.emit(code, number, [&](ShapeRef patches) {
              tile.rows.clear();
              for (const Extent &patch : patches)
                tile.rows.push_back(transformed().advance(
                    point * inStride + (patch - block.firstPatch) * rowLength));
              tile.emit(products().advance(point * outStride + offset),
                        columns);
            });
          });
    });
  }

  void transformOutputs(const Block &block, const Extent &column) const {
    int64_t step = std::gcd(columns, width);
    forEachColumnRun(
        code, column, columns, outShape[3],
        [&](const Extent &first, const Extent &count) {
          forEachPatch(block, [&](const Extent &patch, ShapeRef place) {
            VectorLoop{code, count, step}.run(
                [&](const Extent &start, const Lanes &lanes) {
                  finishPatch(products().advance(patch * columns + start),
                              isUneven(patch), place,
                              first + start + lanes.lane, lanes);
                });
          });
        });
  }

  void finishPatch(Buffer sums, Val isUneven, ShapeRef place,
                   const Extent &channel, const Lanes &lanes) const {
    int64_t edge = scheme.edge, step = lanes.count;
    Buffer half = code.stack(edge * size * step, element);
    code.loop(transforms() ? size : 0, [&](const Extent &column) {
      Vals line =
          loadLine(sums.advance(column * outStride), size * outStride, step);
      storeLine(half.advance(column * step), size * step,
                scheme.transformOutput(line));
    });
    Extent top = place[1] * edge, left = place[2] * edge;
    code.loop(min(outShape[1] - top, edge), [&](const Extent &row) {
      auto load = [&] {
        Vals outputs =
            loadLine(sums.advance(row * size * outStride), outStride, step);
        outputs.truncate(edge);
        return outputs;
      };
      Vals line = code.choose(isUneven, load, [&] {
        return scheme.transformOutput(
            loadLine(half.advance(row * size * step), step, step));
      });
      for (int64_t i = 0; i < edge; ++i)
        code.when(code.lessEqual(left + i + 1, outShape[2]), [&] {
          context.tensors.finish({place[0], top + row, left + i, channel},
                                 line[i], lanes);
        });
    });
  }

  const KernelContext &context;
  Code &code;
  ConfigAttr config;
  Value input, weights, taps, gains;
  ShapeRef low;
  Type element;
  WinogradScheme scheme;
  int64_t size;
  Shape inShape, outShape, patchGrid;
  int64_t columns, panel;
  std::shared_ptr<Microkernel> microkernel;
  RowTiles tiles;
  int64_t blockPatches, channels, width, rowLength, inStride, outStride;
};

} // namespace

Work patchwiseConv(const KernelContext &context, ConvOp op, ConfigAttr config) {
  return WinogradGenerator(context, op, config).work();
}

} // namespace onnxc::cpu
