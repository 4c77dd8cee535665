//===- RowChain.cpp - Products and row ops over the same rows -------------===//
//
// A matmul, a softmax or a normalization computes each row of its result from
// one row of its input. So an item takes one tile of rows through a whole chain
// of those, and the rows between two stages stay in the first-level cache:
//
//     for stage in stages:
//       scratch[stage] = stage(scratch[stage - 1])
//
// Attention is the chain of a matmul, a softmax and a matmul.
//
//===----------------------------------------------------------------------===//

#include "codegen/cpu/kernels/Contraction.h"
#include "codegen/cpu/kernels/Link.h"
#include "codegen/cpu/kernels/Rows.h"
#include "dialects/nn/Indexing.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {
namespace {

class RowChain {
public:
  RowChain(const KernelContext &context, ArrayRef<Operation *> anchors,
           ArrayRef<ConfigAttr> configs)
      : context(context), code(context.code), first(anchors.front()),
        element(elementTypeOf(anchors.front()->getResult(0))),
        height(leastHeight(anchors, configs)), tiles(first.rows, height) {
    for (auto [op, config] : llvm::zip(anchors, configs))
      stages.push_back({op, config});
    layOutScratch();
  }

  Work work() const {
    Shape grid = first.batch;
    grid.push_back(tiles.size());
    Extent cycles = 0;
    for (const Stage &stage : stages)
      if (stage.isProduct())
        cycles += Contraction(context, stage.op, stage.config).cycles();
    auto emitItem = [*this, grid](const Extent &item) {
      Shape batch = delinearize(item, grid);
      Extent tile = batch.pop_back_val();
      Rows rows{tile, tiles.begin(tile), tiles.rowsIn(tile), batch};
      for (size_t i = 0; i < stages.size(); ++i)
        stages[i].isProduct() ? multiply(i, rows) : passOverRows(i, rows);
    };
    return {product(grid), cycles, emitItem,
            scratchElements * byteWidth(element)};
  }

private:
  struct Stage {
    bool isProduct() const { return isa<MatmulOp>(op); }

    Operation *op;
    ConfigAttr config;
    /// Where its rows of results start in the scratch memory, and how far
    /// apart.
    Extent start = 0, stride = 0;
  };
  /// The rows of one item.
  struct Rows {
    Extent tile, first, count;
    Shape batch;
  };

  static int64_t leastHeight(ArrayRef<Operation *> anchors,
                             ArrayRef<ConfigAttr> configs) {
    int64_t least = configs.front().getRows();
    for (auto [op, config] : llvm::zip(anchors, configs))
      if (isa<MatmulOp>(op))
        least = std::min(least, config.getRows());
    return least;
  }

  /// A product has rows of its own, and the row ops after it work on those in
  /// place. They are padded to whole tiles and vectors for all of them.
  void layOutScratch() {
    for (size_t i = 0, end = 1; i + 1 < stages.size(); i = end++) {
      int64_t multiple = stages[i].config.getColumns();
      for (; end < stages.size() && !stages[end].isProduct(); ++end)
        multiple = std::lcm(multiple, stages[end].config.getColumns());
      Extent stride =
          roundUp(shapeOf(stages[i].op->getResult(0)).back(), multiple);
      for (Stage &stage : MutableArrayRef(stages).slice(i, end - i))
        std::tie(stage.start, stage.stride) = std::tie(scratchElements, stride);
      scratchElements += stride * height;
    }
  }

  /// Stage i's results for the item's `number`th row.
  Buffer rowOf(size_t i, const Extent &number) const {
    return Buffer(context.scratch, element)
        .advance(stages[i].start + number * stages[i].stride);
  }

  /// From stage i to the next, for one row. A product reads its input where it
  /// lies, so before one the elementwise ops have to be applied first.
  Link linkAfter(size_t i, const Extent &number) const {
    return {context.tensors,
            stages[i].op->getResult(0),
            stages[i + 1].op->getOperand(0),
            rowOf(i, number),
            [](ShapeRef index) { return index.back(); },
            /*holdsGiven=*/!stages[i + 1].isProduct()};
  }

  Sink sinkOf(size_t i, const Extent &number) const {
    return i + 1 == stages.size() ? context.tensors.sink()
                                  : linkAfter(i, number).sink();
  }

  void multiply(size_t i, const Rows &rows) const {
    Contraction product(context, stages[i].op, stages[i].config);
    int64_t width = product.tileColumns;
    // A row op after it takes the sums as they are, straight from the tile.
    bool storesSums = i + 1 < stages.size() && !stages[i + 1].isProduct();
    Buffer sums = storesSums ? Buffer() : code.stack(height * width, element);
    code.loop(ceilDiv(product.columns, width), [&](const Extent &block) {
      Tile tile = product.tileAt(rows.batch, block * width);
      tiles.emit(code, rows.tile, [&](ShapeRef numbers) {
        tile.rows.clear();
        if (i == 0)
          product.selectRows(tile, rows.batch, numbers);
        else
          for (const Extent &row : numbers)
            tile.rows.push_back(rowOf(i - 1, row - rows.first));
        if (storesSums)
          tile.emit(rowOf(i, 0).advance(block * width), stages[i].stride);
        else
          tile.emit(sums, width);
      });
      auto sink = [&](ShapeRef index, Val sum, const Lanes &lanes) {
        sinkOf(i, index.end()[-2] - rows.first)(index, sum, lanes);
      };
      if (!storesSums)
        product.drain(sums, rows.batch, rows.first, rows.count, block * width,
                      sink);
    });
  }

  void passOverRows(size_t i, const Rows &rows) const {
    Shape shape = shapeOf(stages[i].op->getResult(0));
    Extent length = shape.pop_back_val();
    Shape ownRows = first.batch;
    ownRows.push_back(first.rows);
    bool feedsProduct = i + 1 < stages.size() && stages[i + 1].isProduct();
    auto passOver = [&](const Extent &row) {
      Shape index = rows.batch;
      index.push_back(row);
      Extent number = row - rows.first;
      RowPasses passes(rowOf(i, number), length, stages[i].config.getColumns(),
                       /*flushesSubnormals=*/feedsProduct);
      passes.emit(stages[i].op, reshapeIndex(index, ownRows, shape),
                  linkAfter(i - 1, number).reader(), sinkOf(i, number));
    };
    code.loopFrom(rows.first, rows.first + rows.count, first.rows, passOver);
  }

  const KernelContext &context;
  Code &code;
  /// The first stage, whose rows are those of all.
  Product first;
  Type element;
  int64_t height;
  RowTiles tiles;
  SmallVector<Stage> stages;
  Extent scratchElements;
};

} // namespace

Work rowChain(const KernelContext &context, ArrayRef<Operation *> anchors,
              ArrayRef<ConfigAttr> configs) {
  return RowChain(context, anchors, configs).work();
}

} // namespace onnxc::cpu
