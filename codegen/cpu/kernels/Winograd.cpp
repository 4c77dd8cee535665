//===- Winograd.cpp - Convolution with fewer products ---------------------===//
//
// An item takes a block of patches through all three steps while they are in
// the cache: transform the input, multiply at each point, transform back. Each
// group of a grouped convolution has items of its own.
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
#include "codegen/cpu/microkernels/RowTiles.h"
#include "codegen/cpu/microkernels/Tile.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {
namespace {

Vals loadLine(Buffer buffer, const Extent &stride, int64_t count,
              int64_t lanes) {
  Vals values;
  for (int64_t i = 0; i < count; ++i)
    values.push_back(buffer.load(i * stride, lanes));
  return values;
}

void storeLine(Buffer buffer, const Extent &stride, ValsRef values) {
  for (auto [i, value] : llvm::enumerate(values))
    buffer.store(int64_t(i) * stride, value);
}

class WinogradGenerator {
public:
  WinogradGenerator(const KernelContext &context, ConvOp op, ConfigAttr config)
      : context(context), code(context.code), config(config),
        input(op.getInput()), weights(op.getWeights()),
        taps(op.getFallback()[0]), gains(op.getFallback()[1]),
        element(elementTypeOf(op)), patches(op, packingOf(op).getEdge()),
        height(patches.down.size()), length(patches.across.size()),
        groups(int64_t(op.getGroups())),
        channels(shapeOf(input).back().value() / groups),
        filters(shapeOf(op.getType()).back().value() / groups),
        columns(config.getColumns()), panel(packingOf(op).getPanel()),
        microkernel(Microkernel::create(config.getMicrokernel(),
                                        {element, element, element, panel},
                                        context.target)),
        tiles(patches.count(), config.getRows()),
        blockPatches(config.getBlock() * config.getRows()),
        width(std::min(context.lanesOf(element, 2),
                       std::min(std::max(context.lanesOf(element), kLineWords),
                                int64_t(llvm::PowerOf2Ceil(channels))))),
        rowLength(roundUp(channels, width).value()),
        // One more line keeps the points out of each other's cache sets.
        inStride(blockPatches * rowLength + kLineWords),
        outStride(roundUp(blockPatches * columns, kLineWords).value() +
                  kLineWords) {}

  Work work() const {
    int64_t columnTiles = llvm::divideCeilSigned(filters, columns);
    int64_t perPart = llvm::divideCeilSigned(columnTiles, config.getParts());
    Shape grid = {ceilDiv(tiles.size(), config.getBlock()), groups,
                  llvm::divideCeilSigned(columnTiles, perPart)};

    auto emitItem = [=, *this](const Extent &item) {
      Shape at = delinearize(item, grid);
      Block block = blockAt(at[0], at[1]);
      code.when(grid[2] == 1 ? code.lessEqual(0, 0)
                             : context.startsRun(item, grid[2]),
                [&] { transformInputs(block); });
      code.loopFrom(at[2] * perPart, min((at[2] + 1) * perPart, columnTiles),
                    columnTiles, [&](const Extent &columnTile) {
                      if (transforms())
                        multiply(block, columnTile * columns);
                      convolveUnevenPatches(block, columnTile * columns);
                      transformOutputs(block, columnTile * columns);
                    });
    };
    Extent vectors =
        patches.count() * groups * ceilDiv(filters, context.lanesOf(element));
    return {product(grid), vectors * patches.points() * (channels / 2 + 8),
            emitItem,
            patches.points() * (inStride + outStride) * byteWidth(element) +
                blockPatches,
            /*reusesScratch=*/grid[2] != 1};
  }

private:
  struct Block {
    Extent firstTile, endTile, firstPatch, endPatch, group;
  };

  Block blockAt(const Extent &number, const Extent &group) const {
    Extent first = number * config.getBlock();
    Extent end = min(first + config.getBlock(), tiles.size());
    return {first, end, tiles.begin(first),
            tiles.begin(end - 1) + tiles.rowsIn(end - 1), group};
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
    return transformed().advance(patches.points() * inStride);
  }
  Buffer unevenFlags() const {
    return {products().advance(patches.points() * outStride).base,
            code.getI1Type()};
  }

  /// Calls `body` with a patch's number in the block, and its place in the
  /// grid.
  void forEachPatch(const Block &block,
                    function_ref<void(const Extent &, ShapeRef)> body) const {
    code.loopFrom(block.firstPatch, block.endPatch, patches.count(),
                  [&](const Extent &patch) {
                    body(patch - block.firstPatch,
                         delinearize(patch, patches.grid));
                  });
  }

  /// What `read` gives if the patch's `i`th input along an axis is in the
  /// image, and otherwise so many zeros.
  Vals unlessPadding(const PatchAxis &along, ShapeRef place, const Extent &i,
                     int64_t count, const Lanes &lanes,
                     function_ref<Vals()> read) const {
    if (along.size() == 1)
      return read();
    Extent position = along.inputAt(place[along.axis], i);
    return code.choose(
        code.lessEqual(0, position) &
            code.lessEqual(position + 1, along.inputs),
        read, [&] {
          return Vals(count,
                      code.get(0, kernel::withLanes(element, lanes.count)));
        });
  }

  /// A pixel of a patch, in a row that is inside the image.
  Val readPixel(ShapeRef place, const Extent &row, const Extent &column,
                const Extent &channel, const Lanes &lanes) const {
    const auto &[down, across, grid] = patches;
    Shape index =
        patches.indexOf(place, down.inputAt(place[down.axis], row),
                        across.inputAt(place[across.axis], column), channel);
    return unlessPadding(across, place, column, 1, lanes, [&] {
      return Vals{
          context.tensors.read(input, index, lanes).spread(lanes.count)};
    })[0];
  }

  /// Transforms some channels of a patch, first each row and then each column.
  void transformPatch(Buffer target, ShapeRef place, const Extent &channel,
                      const Lanes &lanes, const PatchMeter &meter) const {
    Val gain = context.tensors.read(gains, channel, lanes);
    auto transformRow = [&](const Extent &row) {
      return unlessPadding(patches.down, place, row, length, lanes, [&] {
        Vals pixels = llvm::map_to_vector<4>(llvm::seq(length), [&](int64_t i) {
          return readPixel(place, row, i, channel, lanes);
        });
        meter.add(row, pixels, gain, lanes);
        return patches.across.scheme.transformInput(pixels);
      });
    };
    if (height == 1)
      return storeLine(target, inStride, transformRow(0));
    Buffer rows = code.stack(height * length * width, element);
    code.loop(height, [&](const Extent &row) {
      storeLine(rows.advance(row * length * width), width, transformRow(row));
    });
    code.loop(length, [&](const Extent &column) {
      Vals line = loadLine(rows.advance(column * width), length * width, height,
                           lanes.count);
      storeLine(target.advance(column * inStride), length * inStride,
                patches.down.scheme.transformInput(line));
    });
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

  void transformInputs(const Block &block) const {
    PatchMeter meter(code, patches, width);
    Extent firstChannel = block.group * channels;
    forEachPatch(block, [&](const Extent &patch, ShapeRef place) {
      Buffer target = transformed().advance(patch * rowLength);
      if (!transforms())
        return copyPatch(target, place, firstChannel);
      meter.clear();
      VectorLoop{code, channels, width}.run(
          [&](const Extent &start, const Lanes &lanes) {
            transformPatch(target.advance(start), place,
                           firstChannel + start + lanes.lane, lanes, meter);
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
      code.when(isUneven(patch), [&] {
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

  /// At each point, [patches, channels] times [channels, columns].
  void multiply(const Block &block, const Extent &column) const {
    auto [packed, strides] = panelsOf(weights, block.group);
    code.loop(patches.points(), [&](const Extent &point) {
      Panels panels{packed.advance(point * strides[1]),
                    ceilDiv(filters, panel),
                    panel,
                    {strides[0], strides[2], strides[3]}};
      Tile tile(microkernel, panels, column, columns);
      tile.depth = {{channels, 1}};
      auto multiplyTile = [&](const Extent &number) {
        if (config.getPrefetch())
          tile.prefetchShare(channels * panel, number - block.firstTile,
                             config.getBlock());
        Extent offset = (tiles.begin(number) - block.firstPatch) * columns;
        tiles.emit(code, number, [&](ShapeRef rows) {
          tile.rows.clear();
          for (const Extent &patch : rows)
            tile.rows.push_back(transformed().advance(
                point * inStride + (patch - block.firstPatch) * rowLength));
          tile.emit(products().advance(point * outStride + offset), columns);
        });
      };
      code.loopFrom(block.firstTile, block.endTile, tiles.size(), multiplyTile);
    });
  }

  void transformOutputs(const Block &block, const Extent &column) const {
    auto finishColumns = [&](const Extent &first, const Extent &count) {
      forEachPatch(block, [&](const Extent &patch, ShapeRef place) {
        VectorLoop{code, count,
                   std::gcd(columns, std::max(context.lanesOf(element), width))}
            .run([&](const Extent &start, const Lanes &lanes) {
              finishPatch(products().advance(patch * columns + start),
                          isUneven(patch), place,
                          block.group * filters + first + start + lanes.lane,
                          lanes);
            });
      });
    };
    forEachColumnRun(code, column, columns, filters, finishColumns);
  }

  /// Transforms some channels of a patch back, first each column and then each
  /// row, and takes the outputs through the epilogue.
  void finishPatch(Buffer sums, Val isUneven, ShapeRef place,
                   const Extent &channel, const Lanes &lanes) const {
    const auto &[down, across, grid] = patches;
    int64_t step = lanes.count;
    Buffer rows = sums;
    Extent stride = outStride;
    if (height > 1 && transforms()) {
      rows = code.stack(down.scheme.edge * length * step, element);
      stride = step;
      code.loop(length, [&](const Extent &column) {
        Vals line = loadLine(sums.advance(column * outStride),
                             length * outStride, height, step);
        storeLine(rows.advance(column * step), length * step,
                  down.scheme.transformOutput(line));
      });
    }
    Extent count = min(down.outputsFrom(place[down.axis]), down.scheme.edge);
    code.loop(height == 1 ? 1 : count, [&](const Extent &row) {
      auto asTheyAre = [&] {
        return loadLine(sums.advance(row * length * outStride), outStride,
                        across.scheme.edge, step);
      };
      Vals outputs = code.choose(isUneven, asTheyAre, [&] {
        return across.scheme.transformOutput(loadLine(
            rows.advance(row * length * stride), stride, length, step));
      });
      for (auto [i, output] : llvm::enumerate(outputs)) {
        Extent x = across.outputAt(place[across.axis], int64_t(i));
        Shape index = patches.indexOf(
            place, down.outputAt(place[down.axis], row), x, channel);
        code.when(code.lessEqual(x + 1, across.outputs),
                  [&] { context.tensors.finish(index, output, lanes); });
      }
    });
  }

  const KernelContext &context;
  Code &code;
  ConfigAttr config;
  Value input, weights, taps, gains;
  Type element;
  Patches patches;
  /// The points of a patch, down and across.
  int64_t height, length;
  /// The channels and filters are those of one group.
  int64_t groups, channels, filters, columns, panel;
  std::shared_ptr<Microkernel> microkernel;
  RowTiles tiles;
  int64_t blockPatches, width, rowLength, inStride, outStride;
};

} // namespace

Work patchwiseConv(const KernelContext &context, ConvOp op, ConfigAttr config) {
  return WinogradGenerator(context, op, config).work();
}

} // namespace onnxc::cpu
