//===- Contraction.cpp - Matrix products and dense convolution ------------===//
//
// A convolution is a product whose rows are pixels and whose depth walks over a
// window of the padded input. An item is a block of rows times one tile's worth
// of columns. Tiles sum the whole depth, so the epilogue follows at once.
//
//===----------------------------------------------------------------------===//

#include "codegen/cpu/Generators.h"
#include "codegen/cpu/Tile.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {
namespace {

struct Contraction {
  Shape batch;
  Extent rowCount, columnCount;
  Value input, weights;
  /// The tile attribute.
  int64_t height, columns, panel;
  /// Given the input's strides, how the batch, the rows and the depth walk it.
  std::function<void(ShapeRef strides, Shape &batch, Axes &rows, Axes &depth)>
      walkInput;
  std::function<Shape(ShapeRef batch, Extent row, Extent column)> resultIndex;
};

Extent dot(ShapeRef index, ShapeRef strides) {
  Extent offset = 0;
  for (auto [position, stride] : llvm::zip(index, strides))
    offset += position * stride;
  return offset;
}

class ContractionGenerator {
public:
  ContractionGenerator(const Stage &stage, Contraction product)
      : stage(stage), code(stage.code), op(std::move(product)),
        element(elementTypeOf(op.input)), tiles(op.rowCount, op.height),
        depth(shapeOf(op.weights).end()[-2]) {
    // Small weights stay in the second-level cache, so a few rows can stay in
    // the first. Large ones come from afar, and must serve many rows each time.
    constexpr int64_t kTypicalExtent = 256;
    int64_t rowBytes =
        depth.constant().value_or(kTypicalExtent) * byteWidth(element);
    int64_t weightBytes =
        rowBytes * op.columnCount.constant().value_or(kTypicalExtent);
    streams = weightBytes > stage.target.l2Bytes / 2;
    int64_t blockBytes =
        streams ? stage.target.l2Bytes * 3 / 4 : stage.target.l1Bytes / 2;
    tilesPerBlock = std::clamp<int64_t>(
        blockBytes / std::max<int64_t>(rowBytes * op.height, 1),
        streams ? 24 : 1, streams ? 48 : 8);
    if (tiles.size().isConstant() && tiles.size() != 0)
      tilesPerBlock =
          ceilDiv(tiles.size(), ceilDiv(tiles.size(), tilesPerBlock)).value();
  }

  Work work() const {
    Shape grid = op.batch;
    grid.append({ceilDiv(tiles.size(), tilesPerBlock),
                 ceilDiv(op.columnCount, op.columns)});
    Extent vectors = product(op.batch) * op.rowCount *
                     ceilDiv(op.columnCount, stage.lanesOf(element));
    // With few rows, each load of weights serves little arithmetic.
    Extent loads = product(shapeOf(op.weights));
    return {product(grid),
            vectors * (ceilDiv(depth, 2) + stage.elementalCycles) +
                floorDiv(loads, 4),
            [*this, grid](const Extent &item) {
              Shape batch = delinearize(item, grid);
              Extent columnBlock = batch.pop_back_val();
              Extent rowBlock = batch.pop_back_val();
              emitBlock(batch, rowBlock, columnBlock * op.columns);
            }};
  }

private:
  /// The tile for the columns from `column`, but for its rows.
  Tile tileAt(ShapeRef batch, const Extent &column) const {
    auto [packed, strides] = stage.tensors.locate(op.weights);
    Shape index(batch);
    index.append({floorDiv(column, op.panel), 0, mod(column, op.panel)});
    Tile tile;
    tile.weights = packed.advance(dot(index, strides));
    tile.weightStride = strides.end()[-2];
    tile.columnStride = strides.back();
    tile.columns = op.columns;
    tile.lanes = stage.lanesOf(element);
    return tile;
  }

  void emitBlock(ShapeRef batch, const Extent &rowBlock,
                 const Extent &column) const {
    auto [input, strides] = stage.tensors.locate(op.input);
    Tile tile = tileAt(batch, column);
    Shape batchStrides;
    Axes rowAxes;
    op.walkInput(strides, batchStrides, rowAxes, tile.depth);
    rowAxes = mergeAxes(rowAxes);
    input = input.advance(dot(batch, batchStrides));

    Buffer sums = code.stack(op.height * op.columns, element);
    Extent first = rowBlock * tilesPerBlock;
    Extent end = min(first + tilesPerBlock, tiles.size());
    code.loopFrom(first, end, tiles.size(), [&](const Extent &number) {
      if (streams && tilesPerBlock > 1 && tile.weightStride == op.panel)
        tile.prefetchShare(number - first, tilesPerBlock);
      tiles.emit(code, number, [&](ShapeRef rows) {
        tile.rows.clear();
        for (const Extent &row : rows)
          tile.rows.push_back(input.advance(offsetAlong(rowAxes, row)));
        tile.emit(sums, op.columns);
      });
      emitEpilogue(sums, batch, number, column);
    });
  }

  /// Goes through the stack, so that one copy of the epilogue serves all rows
  /// and heights, and takes no register from the sums.
  void emitEpilogue(Buffer sums, ShapeRef batch, const Extent &tile,
                    const Extent &column) const {
    auto finishColumns = [&](const Extent &start, const Extent &count) {
      Extent begin = tiles.begin(tile);
      code.loopFrom(
          begin, begin + tiles.rowsIn(tile), op.rowCount,
          [&](const Extent &row) {
            Buffer line = sums.advance((row - begin) * op.columns);
            int64_t width = std::gcd(stage.lanesOf(element, 4), op.columns);
            VectorLoop{code, count, width}.run(
                [&](const Extent &j, const Lanes &lanes) {
                  stage.tensors.finish(
                      op.resultIndex(batch, row, start + j + lanes.lane),
                      line.load(j, lanes.count), lanes);
                });
          });
    };
    forEachColumnRun(code, column, op.columns, op.columnCount, finishColumns);
  }

  const Stage &stage;
  Code &code;
  Contraction op;
  Type element;
  RowTiles tiles;
  Extent depth;
  bool streams;
  int64_t tilesPerBlock;
};

template <typename Op>
Contraction describe(Op op) {
  Contraction product;
  product.input = op.getInput();
  product.weights = op.getWeights();
  ArrayRef<int64_t> tile = *op.getTile();
  product.height = tile[0];
  product.columns = tile[1];
  product.panel = tile[2];
  return product;
}

} // namespace

Work generate(const Stage &stage, MatmulOp op) {
  Contraction product = describe(op);
  product.batch = shapeOf(op.getType());
  product.columnCount = product.batch.pop_back_val();
  product.rowCount = product.batch.pop_back_val();
  product.walkInput = [shape = shapeOf(op.getInput())](ShapeRef strides,
                                                       Shape &batch, Axes &rows,
                                                       Axes &depth) {
    batch.assign(strides.drop_back(2));
    rows = {{shape.end()[-2], strides.end()[-2]}};
    depth = {{shape.back(), strides.back()}};
  };
  product.resultIndex = [](ShapeRef batch, const Extent &row,
                           const Extent &column) {
    Shape index(batch);
    index.append({row, column});
    return index;
  };
  return ContractionGenerator(stage, product).work();
}

Work denseConv(const Stage &stage, ConvOp op) {
  Contraction product = describe(op);
  auto groups = int64_t(op.getGroups());
  Shape pixels = shapeOf(op.getType());
  Extent inputs = floorDiv(shapeOf(op.getInput()).back(), groups);
  Extent outputs = floorDiv(pixels.pop_back_val(), groups);
  product.batch = {groups};
  product.rowCount = nn::product(pixels);
  product.columnCount = outputs;
  product.walkInput = [=](ShapeRef strides, Shape &batch, Axes &rows,
                          Axes &depth) mutable {
    batch = {inputs * strides.back()};
    rows = {{pixels[0], strides[0]}};
    for (auto [i, size] : llvm::enumerate(op.getWindow())) {
      rows.push_back({pixels[i + 1], strides[i + 1] * op.getStrides()[i]});
      depth.push_back({size, strides[i + 1] * op.getDilations()[i]});
    }
    depth.push_back({inputs, strides.back()});
  };
  product.resultIndex = [=](ShapeRef group, const Extent &row,
                            const Extent &column) {
    Shape index = delinearize(row, pixels);
    index.push_back(group[0] * outputs + column);
    return index;
  };
  return ContractionGenerator(stage, product).work();
}

} // namespace onnxc::cpu
