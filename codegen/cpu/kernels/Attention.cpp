//===- Attention.cpp - A product, a softmax and a product in one ----------===//
//
// An item is one tile of queries. Their scores are all that is ever stored of
// the score matrix, and stay in the first-level cache.
//
//===----------------------------------------------------------------------===//

#include "codegen/cpu/kernels/Contraction.h"
#include "codegen/cpu/kernels/Rows.h"
#include "dialects/nn/Indexing.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {
namespace {

class AttentionGenerator {
public:
  AttentionGenerator(const Stage &stage, MatmulOp first, SoftmaxOp softmax,
                     MatmulOp second)
      : stage(stage), code(stage.code), products(first),
        softmaxInput(softmax.getInput()), probabilities(softmax),
        weights(second.getInput()), scores(stage, first), values(stage, second),
        height(std::min(scores.height, values.height)),
        tiles(scores.rowCount, height), width(stage.lanesOf(scores.element, 2)),
        rowLength(
            roundUp(scores.columnCount, std::lcm(scores.columns, width))) {}

  Work work() const {
    Shape grid = scores.batch;
    grid.push_back(tiles.size());
    auto emitItem = [*this, grid](const Extent &item) {
      Shape batch = delinearize(item, grid);
      Extent number = batch.pop_back_val();
      score(batch, number);
      Extent first = tiles.begin(number);
      code.loopFrom(first, first + tiles.rowsIn(number), scores.rowCount,
                    [&](const Extent &query) {
                      weigh(batch, query, rowOf(query - first));
                    });
      mix(batch, number);
    };
    return {product(grid), scores.cycles() + values.cycles(), emitItem,
            rowLength * height * byteWidth(scores.element)};
  }

private:
  Buffer rowOf(const Extent &row) const {
    return Buffer(stage.scratch, scores.element).advance(row * rowLength);
  }

  void score(ShapeRef batch, const Extent &number) const {
    tiles.emit(code, number, [&](ShapeRef queries) {
      code.loop(ceilDiv(scores.columnCount, scores.columns),
                [&](const Extent &block) {
                  Tile tile = scores.tileAt(batch, block * scores.columns);
                  scores.selectRows(tile, batch, queries);
                  tile.emit(rowOf(0).advance(block * scores.columns),
                            rowLength);
                });
    });
  }

  /// Turns one query's scores into its weights, in place.
  void weigh(ShapeRef batch, const Extent &query, Buffer buffer) const {
    ScratchRow row(buffer, scores.columnCount, width);
    auto indexOf = [&](const Extent &key) {
      Shape index(batch);
      index.append({query, key});
      return index;
    };
    auto source = [&](const Extent &start, const Lanes &lanes) {
      Shape index = reshapeIndex(indexOf(start + lanes.lane), shapeOf(products),
                                 shapeOf(softmaxInput));
      return stage.tensors.read(softmaxInput, index, lanes,
                                {products, row.at(start)});
    };
    Val scale = 1 / row.exponentiate(source, ScratchRow::Use::Attention).sum;
    row.loop.run([&](const Extent &start, const Lanes &lanes) {
      buffer.store(
          start, stage.tensors.read(weights, indexOf(start + lanes.lane), lanes,
                                    {probabilities, row.at(start) * scale}));
    });
  }

  void mix(ShapeRef batch, const Extent &number) const {
    Buffer sums = code.stack(height * values.columns, values.element);
    code.loop(ceilDiv(values.columnCount, values.columns),
              [&](const Extent &block) {
                Tile tile = values.tileAt(batch, block * values.columns);
                tiles.emit(code, number, [&](ShapeRef queries) {
                  tile.rows.clear();
                  for (const Extent &query : queries)
                    tile.rows.push_back(rowOf(query - tiles.begin(number)));
                  tile.emit(sums, values.columns);
                });
                values.finish(sums, batch, tiles.begin(number),
                              tiles.rowsIn(number), block * values.columns);
              });
  }

  const Stage &stage;
  Code &code;
  /// What enters and leaves the elementwise work on either side of the softmax.
  Value products, softmaxInput, probabilities, weights;
  Contraction scores, values;
  int64_t height;
  RowTiles tiles;
  int64_t width;
  Extent rowLength;
};

} // namespace

Work attention(const Stage &stage, MatmulOp first, SoftmaxOp softmax,
               MatmulOp second) {
  return AttentionGenerator(stage, first, softmax, second).work();
}

} // namespace onnxc::cpu
