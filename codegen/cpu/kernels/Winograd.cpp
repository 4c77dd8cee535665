//===- Winograd.cpp - Convolution with fewer products ---------------------===//

#include "codegen/cpu/kernels/Winograd.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {

static Vals loadLine(Buffer buffer, const Extent &stride, int64_t count,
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

int64_t strideOfPoints(int64_t elements, Type element) {
  int64_t line = kCacheLine / byteWidth(element);
  return roundUp(elements, line).value() + line;
}

WinogradGenerator::WinogradGenerator(const KernelContext &context, ConvOp op,
                                     ConfigAttr config, Type point,
                                     int64_t width)
    : context(context), code(context.code), config(config),
      input(op.getInput()), pointType(point), sumType(elementTypeOf(op)),
      patches(op, config.getPacking().getEdge()), height(patches.down.size()),
      length(patches.across.size()), groups(int64_t(op.getGroups())),
      channels(shapeOf(input).back().value() / groups),
      filters(shapeOf(op.getType()).back().value() / groups),
      columns(config.getColumns()), tiles(patches.count(), config.getRows()),
      blockPatches(config.getBlock() * config.getRows()),
      width(std::min(width, int64_t(llvm::PowerOf2Ceil(channels)))),
      rowLength(roundUp(channels, this->width).value()),
      inStride(strideOfPoints(blockPatches * rowLength, pointType)),
      outStride(strideOfPoints(blockPatches * columns, sumType)) {}

Work WinogradGenerator::work() const {
  int64_t columnTiles = llvm::divideCeilSigned(filters, columns);
  int64_t perPart = llvm::divideCeilSigned(columnTiles, config.getParts());
  Shape grid = {ceilDiv(tiles.size(), config.getBlock()), groups,
                llvm::divideCeilSigned(columnTiles, perPart)};

  auto emitItem = [=, this, alive = shared_from_this()](const Extent &item) {
    Shape at = delinearize(item, grid);
    Block block = blockAt(at[0], at[1]);
    code.when(grid[2] == 1 ? code.lessEqual(0, 0)
                           : context.startsRun(item, grid[2]),
              [&] { transformInputs(block); });
    code.loopFrom(at[2] * perPart, min((at[2] + 1) * perPart, columnTiles),
                  columnTiles, [&](const Extent &columnTile) {
                    computeProducts(block, columnTile * columns);
                    transformOutputs(block, columnTile * columns);
                  });
  };
  Extent vectors =
      patches.count() * groups * ceilDiv(filters, context.lanesOf(sumType));
  // With few patches, each load of weights serves little arithmetic.
  Extent cycles = patches.points() * (vectors * (channels / 2 + 8) +
                                      groups * channels * filters / 4);
  int64_t pointBytes =
      inStride * byteWidth(pointType) + outStride * byteWidth(sumType);
  return {product(grid), cycles, emitItem,
          patches.points() * pointBytes + ownBytes(),
          /*reusesScratch=*/grid[2] != 1};
}

WinogradGenerator::Block WinogradGenerator::blockAt(const Extent &number,
                                                    const Extent &group) const {
  Extent first = number * config.getBlock();
  Extent end = min(first + config.getBlock(), tiles.size());
  return {first, end, tiles.begin(first),
          tiles.begin(end - 1) + tiles.rowsIn(end - 1), group};
}

Buffer WinogradGenerator::products() const {
  return {transformed().advance(patches.points() * inStride).base, sumType};
}

Val WinogradGenerator::ownScratch() const {
  return products().advance(patches.points() * outStride).base;
}

void WinogradGenerator::forEachPatch(
    const Block &block,
    function_ref<void(const Extent &, ShapeRef)> body) const {
  code.loopFrom(block.firstPatch, block.endPatch, patches.count(),
                [&](const Extent &patch) {
                  body(patch - block.firstPatch,
                       delinearize(patch, patches.grid));
                });
}

Vals WinogradGenerator::unlessPadding(const PatchAxis &along, ShapeRef place,
                                      const Extent &i, int64_t count,
                                      const Lanes &lanes,
                                      function_ref<Vals()> read) const {
  if (along.size() == 1)
    return read();
  Extent position = along.inputAt(place[along.axis], i);
  return code.choose(
      code.lessEqual(0, position) & code.lessEqual(position + 1, along.inputs),
      read, [&] {
        return Vals(count,
                    code.get(0, kernel::withLanes(pointType, lanes.count)));
      });
}

Val WinogradGenerator::readPixel(ShapeRef place, const Extent &row,
                                 const Extent &column, const Extent &channel,
                                 const Lanes &lanes) const {
  const auto &[down, across, grid] = patches;
  Shape index =
      patches.indexOf(place, down.inputAt(place[down.axis], row),
                      across.inputAt(place[across.axis], column), channel);
  return unlessPadding(across, place, column, 1, lanes, [&] {
    return Vals{
        toPoint(context.tensors.read(input, index, lanes).spread(lanes.count))};
  })[0];
}

/// First each row, and then each column.
void WinogradGenerator::transformPatch(Buffer target, ShapeRef place,
                                       const Extent &channel,
                                       const Lanes &lanes,
                                       WatchRow watch) const {
  auto transformRow = [&](const Extent &row) {
    return unlessPadding(patches.down, place, row, length, lanes, [&] {
      Vals pixels = llvm::map_to_vector<4>(llvm::seq(length), [&](int64_t i) {
        return readPixel(place, row, i, channel, lanes);
      });
      if (watch)
        watch(row, pixels);
      return patches.across.scheme.transformInput(pixels);
    });
  };
  if (height == 1)
    return storeLine(target, inStride, transformRow(0));
  Buffer rows = code.stack(height * length * width, pointType);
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

void WinogradGenerator::multiplyAt(const Block &block, const Extent &point,
                                   Tile tile) const {
  int64_t depth = tile.microkernel->traits.depth;
  tile.depth = {{channels / depth, depth}};
  auto multiplyTile = [&](const Extent &number) {
    if (config.getPrefetch())
      tile.prefetchShare(channels * config.getPacking().getPanel(),
                         number - block.firstTile, config.getBlock());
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
}

void WinogradGenerator::transformOutputs(const Block &block,
                                         const Extent &column) const {
  int64_t widest = std::max(context.lanesOf(sumType),
                            width * byteWidth(pointType) / byteWidth(sumType));
  auto finishColumns = [&](const Extent &first, const Extent &count) {
    forEachPatch(block, [&](const Extent &patch, ShapeRef place) {
      VectorLoop{code, count, std::gcd(columns, widest)}.run(
          [&](const Extent &start, const Lanes &lanes) {
            finishPatch(products().advance(patch * columns + start),
                        isDirect(patch), place,
                        block.group * filters + first + start + lanes.lane,
                        lanes);
          });
    });
  };
  forEachColumnRun(code, column, columns, filters, finishColumns);
}

/// Transforms some channels of a patch back, first each column and then each
/// row, and takes the outputs through the epilogue.
void WinogradGenerator::finishPatch(Buffer sums, Val isDirect, ShapeRef place,
                                    const Extent &channel,
                                    const Lanes &lanes) const {
  const auto &[down, across, grid] = patches;
  int64_t step = lanes.count;
  Buffer rows = sums;
  Extent stride = outStride;
  if (height > 1 && kernel::knownTruth(isDirect) != true) {
    rows = code.stack(down.scheme.edge * length * step, sumType);
    stride = step;
    code.loop(length, [&](const Extent &column) {
      Vals line = loadLine(sums.advance(column * outStride), length * outStride,
                           height, step);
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
    Vals outputs = code.choose(isDirect, asTheyAre, [&] {
      return across.scheme.transformOutput(
          loadLine(rows.advance(row * length * stride), stride, length, step));
    });
    for (auto [i, output] : llvm::enumerate(outputs)) {
      Extent x = across.outputAt(place[across.axis], int64_t(i));
      Shape index = patches.indexOf(place, down.outputAt(place[down.axis], row),
                                    x, channel);
      code.when(code.lessEqual(x + 1, across.outputs), [&] {
        context.tensors.finish(index, toResult(output), lanes);
      });
    }
  });
}

} // namespace onnxc::cpu
