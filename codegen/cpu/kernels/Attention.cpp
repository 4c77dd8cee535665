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
  AttentionGenerator(const KernelContext &context, MatmulOp first,
                     SoftmaxOp softmax, MatmulOp second,
                     ArrayRef<ConfigAttr> configs)
      : context(context), code(context.code), products(first),
        softmaxInput(softmax.getInput()), probabilities(softmax),
        weights(second.getInput()), scores(context, first, configs[0]),
        values(context, second, configs[2]),
        height(std::min(scores.tileRows, values.tileRows)),
        tiles(scores.rows, height), width(configs[1].getColumns()),
        rowLength(
            roundUp(scores.columns, std::lcm(scores.tileColumns, width))) {}

  Work work() const {
    Shape grid = scores.batch;
    grid.push_back(tiles.size());
    auto emitItem = [*this, grid](const Extent &item) {
      Shape batch = delinearize(item, grid);
      Extent number = batch.pop_back_val();
      score(batch, number);
      Extent first = tiles.begin(number);
      code.loopFrom(first, first + tiles.rowsIn(number), scores.rows,
                    [&](const Extent &query) {
                      weigh(batch, query, rowOf(query - first));
                    });
      mix(batch, number);
    };
    return {product(grid), scores.cycles() + values.cycles(), emitItem,
            rowLength * height * byteWidth(scores.operands.sums)};
  }

private:
  Buffer rowOf(const Extent &row) const {
    return Buffer(context.scratch, scores.operands.sums)
        .advance(row * rowLength);
  }

  void score(ShapeRef batch, const Extent &number) const {
    tiles.emit(code, number, [&](ShapeRef queries) {
      code.loop(ceilDiv(scores.columns, scores.tileColumns),
                [&](const Extent &block) {
                  Tile tile = scores.tileAt(batch, block * scores.tileColumns);
                  scores.selectRows(tile, batch, queries);
                  tile.emit(rowOf(0).advance(block * scores.tileColumns),
                            rowLength);
                });
    });
  }

  /// Turns one query's scores into its weights, in place.
  void weigh(ShapeRef batch, const Extent &query, Buffer buffer) const {
    ScratchRow row(buffer, scores.columns, width);
    auto indexOf = [&](const Extent &key) {
      Shape index(batch);
      index.append({query, key});
      return index;
    };
    auto source = [&](const Extent &start, const Lanes &lanes) {
      Shape index = reshapeIndex(indexOf(start + lanes.lane), shapeOf(products),
                                 shapeOf(softmaxInput));
      return context.tensors.read(softmaxInput, index, lanes,
                                  {products, row.at(start)});
    };
    Val scale = 1 / row.exponentiate(source, ScratchRow::Use::Attention).sum;
    row.loop.run([&](const Extent &start, const Lanes &lanes) {
      buffer.store(start, context.tensors.read(
                              weights, indexOf(start + lanes.lane), lanes,
                              {probabilities, row.at(start) * scale}));
    });
  }

  void mix(ShapeRef batch, const Extent &number) const {
    Buffer sums = code.stack(height * values.tileColumns, values.operands.sums);
    code.loop(ceilDiv(values.columns, values.tileColumns),
              [&](const Extent &block) {
                Tile tile = values.tileAt(batch, block * values.tileColumns);
                tiles.emit(code, number, [&](ShapeRef queries) {
                  tile.rows.clear();
                  for (const Extent &query : queries)
                    tile.rows.push_back(rowOf(query - tiles.begin(number)));
                  tile.emit(sums, values.tileColumns);
                });
                values.finish(sums, batch, tiles.begin(number),
                              tiles.rowsIn(number), block * values.tileColumns);
              });
  }

  const KernelContext &context;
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

Work attention(const KernelContext &context, ArrayRef<Operation *> anchors,
               ArrayRef<ConfigAttr> configs) {
  return AttentionGenerator(context, cast<MatmulOp>(anchors[0]),
                            cast<SoftmaxOp>(anchors[1]),
                            cast<MatmulOp>(anchors[2]), configs)
      .work();
}

} // namespace onnxc::cpu
