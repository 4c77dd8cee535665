//===- Winograd.cpp - 3x3 convolution with fewer products -----------------===//
//
// An item takes a block of patches through all three steps while they are in
// the cache: transform the input, multiply at each point, transform back.
//
// The transforms mix a patch's pixels, so a NaN or a huge value would reach
// outputs whose windows do not hold it, and a window of zeros would not give
// zero. The input transform therefore measures each patch as it reads it. An
// uneven patch is kept as it is, and convolved directly.
//
//===----------------------------------------------------------------------===//

#include "codegen/cpu/kernels/Winograd.h"

#include "codegen/cpu/configure/WinogradLimits.h"
#include "codegen/cpu/kernels/Generators.h"
#include "codegen/cpu/microkernels/Tile.h"

#include <cmath>

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {

WinogradScheme::WinogradScheme(int64_t edge)
    : edge(edge),
      // Near reciprocals lose several times less to rounding than 1 and 2.
      points(edge == 2 ? Row{0, 1, -1} : Row{0, 0.625, -0.625, 1.5, -1.5}) {}

WinogradScheme::Row WinogradScheme::filterRow(int64_t point) const {
  if (point + 1 == size())
    return {0, 0, 1};
  double x = points[point], scale = 1;
  for (double other : points)
    scale /= other == x ? 1 : x - other;
  return {scale, scale * x, scale * x * x};
}

WinogradScheme::Row WinogradScheme::inputRow(int64_t point) const {
  // The polynomial whose roots are the other points.
  Row row(size());
  row[0] = 1;
  for (auto [number, root] : llvm::enumerate(points))
    if (int64_t(number) != point)
      for (int64_t power = size() - 1; power >= 0; --power)
        row[power] = (power ? row[power - 1] : 0) - root * row[power];
  return row;
}

namespace {

/// The sum of factors[i] * values[i] for i = last, last - step and so on.
Val combine(ArrayRef<double> factors, ValsRef values, int64_t last,
            int64_t step) {
  Val sum;
  for (int64_t i = last; i >= 0; i -= step) {
    if (factors[i] == 0)
      continue;
    if (!sum)
      sum = factors[i] == 1 ? values[i] : values[i] * factors[i];
    else
      sum = factors[i] == 1 ? sum + values[i] : fma(values[i], factors[i], sum);
  }
  return sum;
}

/// Opposite points share the even and the odd part of their rows.
Vals transformInput(const WinogradScheme &scheme, ValsRef x) {
  int64_t last = scheme.size() - 1;
  Vals y = {combine(scheme.inputRow(0), x, last, 1)};
  for (int64_t point = 1; point < last; point += 2) {
    WinogradScheme::Row row = scheme.inputRow(point);
    Val even = combine(row, x, last - 1, 2);
    double scale = scheme.points[point];
    for (double &factor : row)
      factor /= scale;
    Val odd = combine(row, x, last, 2);
    y.append({fma(odd, scale, even), fma(odd, -scale, even)});
  }
  y.push_back(combine(scheme.inputRow(last), x, last, 1));
  return y;
}

Vals transformOutput(const WinogradScheme &scheme, ValsRef x) {
  std::array<Vals, 2> pairs; // Their sums serve even powers, differences odd.
  for (int64_t point = 1; point + 1 < scheme.size(); point += 2) {
    pairs[0].push_back(x[point] + x[point + 1]);
    pairs[1].push_back(x[point] - x[point + 1]);
  }
  Vals y;
  for (int64_t power = 0; power < scheme.edge; ++power) {
    Vals terms = pairs[power % 2];
    WinogradScheme::Row factors;
    for (size_t pair = 0; pair < terms.size(); ++pair)
      factors.push_back(std::pow(scheme.points[2 * pair + 1], power));
    terms.push_back(power == 0 ? x.front() : x.back());
    factors.push_back(power == 0 || power + 1 == scheme.edge);
    y.push_back(combine(factors, terms, int64_t(terms.size()) - 1, 1));
  }
  return y;
}

class WinogradGenerator {
public:
  WinogradGenerator(const Stage &stage, ConvOp op)
      : stage(stage), code(stage.code), input(op.getInput()),
        weights(op.getWeights()), taps(op.getFallback()[0]),
        gains(op.getFallback()[1]), low(op.getLow()),
        element(elementTypeOf(op)), scheme(int64_t(*op.getWinograd())),
        size(scheme.size()), inShape(shapeOf(input)),
        outShape(shapeOf(op.getType())),
        patchGrid{outShape[0], ceilDiv(outShape[1], scheme.edge),
                  ceilDiv(outShape[2], scheme.edge)},
        height((*op.getTile())[0]), columns((*op.getTile())[1]),
        panel((*op.getTile())[2]), tiles(product(patchGrid), height),
        channels(inShape[3].value()), width(stage.lanesOf(element, 2)),
        rowLength(roundUp(channels, width).value()) {
    width = std::min(width, std::max(stage.lanesOf(element), kLineWords));
    int64_t weightBytes = byteSize(weights.getType()).value();
    streams = weightBytes > stage.target.l2Bytes / 2;
    // As many patches as fit beside the weights that pass through the cache.
    int64_t tileBytes = size * size * height * rowLength * byteWidth(element);
    tilesPerBlock =
        streams ? std::clamp<int64_t>(stage.target.l2Bytes * 3 / 4 / tileBytes,
                                      3, 8)
                : 1;
    tilesPerBlock = tiles.evenBlocks(tilesPerBlock);
    // One more line keeps the points out of each other's cache sets.
    inStride = tilesPerBlock * height * rowLength + kLineWords;
    outStride = roundUp(tilesPerBlock * height * columns, kLineWords).value() +
                kLineWords;
  }

  Work work() const {
    // With few blocks, threads share the columns, and each transforms the
    // input.
    Extent blocks = ceilDiv(tiles.size(), tilesPerBlock);
    int64_t columnTiles = ceilDiv(outShape[3], columns).value();
    int64_t groups = std::clamp<int64_t>(
        8 / std::max<int64_t>(blocks.constant().value_or(2), 1), 1,
        std::max<int64_t>(outShape[3].value() / 64, 1));
    groups = int64_t(llvm::bit_floor<uint64_t>(groups));
    int64_t perGroup = llvm::divideCeilSigned(columnTiles, groups);
    Shape grid = {blocks, llvm::divideCeilSigned(columnTiles, perGroup)};

    auto emitItem = [=, *this](const Extent &item) {
      Shape at = delinearize(item, grid);
      Extent first = at[0] * tilesPerBlock;
      Extent end = min(first + tilesPerBlock, tiles.size());
      Block block{first, end, tiles.begin(first),
                  tiles.begin(end - 1) + tiles.rowsIn(end - 1)};
      code.when(grid[1] == 1 ? code.lessEqual(0, 0)
                             : stage.startsRun(item, grid[1]),
                [&] { transformInputs(block); });
      code.loopFrom(at[1] * perGroup, min((at[1] + 1) * perGroup, columnTiles),
                    columnTiles, [&](const Extent &columnTile) {
                      multiply(block, columnTile * columns);
                      convolveUnevenPatches(block, columnTile * columns);
                      transformOutputs(block, columnTile * columns);
                    });
    };
    Extent vectors =
        product(patchGrid) * ceilDiv(outShape[3], stage.lanesOf(element));
    return {product(grid), vectors * size * size * (channels / 2 + 8), emitItem,
            size * size * (inStride + outStride) * byteWidth(element) +
                tilesPerBlock * height,
            /*remembers=*/grid[1] != 1};
  }

private:
  struct Block {
    Extent firstTile, endTile, firstPatch, endPatch;
  };

  /// Scratch memory: [points][patches][channels], then
  /// [points][patches][columns], then a flag for each patch. An uneven patch
  /// has its input and output pixels in the places of the points.
  Buffer transformed() const { return {stage.scratch, element}; }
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
      return Vals{stage.tensors.read(input, index, lanes).spread(lanes.count)};
    };
    return code.choose(isInside(2, x), read,
                       [&] { return Vals{zeros(lanes)}; })[0];
  }

  /// Transforms some channels of a patch, first each row and then each column.
  void transformPatch(Buffer target, ShapeRef place, const Extent &channel,
                      const Lanes &lanes, const PatchMeter &meter) const {
    Buffer rows = code.stack(size * size * width, element);
    Val gain = stage.tensors.read(gains, channel, lanes);
    code.loop(size, [&](const Extent &row) {
      auto transformRow = [&] {
        Vals pixels = llvm::map_to_vector<4>(llvm::seq(size), [&](int64_t i) {
          return readPixel(place, row, i, channel, lanes);
        });
        meter.add(row, pixels, gain, lanes);
        return transformInput(scheme, pixels);
      };
      storeLine(rows.advance(row * size * width), width,
                code.choose(isInside(1, inputRow(place, row)), transformRow,
                            [&] { return Vals(size, zeros(lanes)); }));
    });
    code.loop(size, [&](const Extent &column) {
      Vals line =
          loadLine(rows.advance(column * width), size * width, lanes.count);
      storeLine(target.advance(column * inStride), size * inStride,
                transformInput(scheme, line));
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
    auto [packed, strides] = stage.tensors.locate(taps);
    Tile tile(
        {packed, ceilDiv(outShape[3], panel), 9 * channels, panel, strides},
        column, columns, stage.lanesOf(element));
    tile.depth = {{3, size * inStride}, {3, inStride}, {channels, 1}};
    forEachPatch(block, [&](const Extent &patch, ShapeRef) {
      code.when(unevenFlags().load(patch), [&] {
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
    auto [packed, strides] = stage.tensors.locate(weights);
    code.loop(size * size, [&](const Extent &point) {
      Panels panels{packed.advance(point * strides[1]),
                    ceilDiv(outShape[3], panel),
                    channels,
                    panel,
                    {strides[0], strides[2], strides[3]}};
      Tile tile(panels, column, columns, stage.lanesOf(element));
      code.loopFrom(
          block.firstTile, block.endTile, tiles.size(),
          [&](const Extent &number) {
            if (streams)
              tile.prefetchShare(channels * panel, number - block.firstTile,
                                 tilesPerBlock);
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
                              unevenFlags().load(patch), place,
                              first + start + lanes.lane, lanes);
                });
          });
        });
  }

  void finishPatch(Buffer sums, Val isUneven, ShapeRef place,
                   const Extent &channel, const Lanes &lanes) const {
    int64_t edge = scheme.edge, step = lanes.count;
    Buffer half = code.stack(edge * size * step, element);
    code.loop(size, [&](const Extent &column) {
      Vals line =
          loadLine(sums.advance(column * outStride), size * outStride, step);
      storeLine(half.advance(column * step), size * step,
                transformOutput(scheme, line));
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
        return transformOutput(
            scheme, loadLine(half.advance(row * size * step), step, step));
      });
      for (int64_t i = 0; i < edge; ++i)
        code.when(code.lessEqual(left + i + 1, outShape[2]), [&] {
          stage.tensors.finish({place[0], top + row, left + i, channel},
                               line[i], lanes);
        });
    });
  }

  const Stage &stage;
  Code &code;
  Value input, weights, taps, gains;
  ShapeRef low;
  Type element;
  WinogradScheme scheme;
  int64_t size;
  Shape inShape, outShape, patchGrid;
  int64_t height, columns, panel;
  RowTiles tiles;
  int64_t channels, width, rowLength, tilesPerBlock, inStride, outStride;
  bool streams;
};

} // namespace

Work winogradConv(const Stage &stage, ConvOp op) {
  return WinogradGenerator(stage, op).work();
}

} // namespace onnxc::cpu
