//===- Direct.cpp - Matrix products and dense convolution -----------------===//
//
// An item is a block of rows times one tile's worth of columns:
//
//     for tile in block:
//       sums = the tile's rows times the columns, over the whole depth
//       store epilogue(sums)
//
//===----------------------------------------------------------------------===//

#include "codegen/cpu/kernels/Addresses.h"
#include "codegen/cpu/kernels/staging/Staging.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {
namespace {

class DirectGenerator {
public:
  DirectGenerator(const KernelContext &context, Operation *op,
                  ConfigAttr config)
      : context(context), code(context.code), product(context, op, config),
        tiles(product.rows, product.tileRows), blockTiles(config.getBlock()),
        prefetches(config.getPrefetch()), staging(Staging::create(product)),
        grid(product.batch),
        // All groups of a convolution read the same lines of the input.
        blockAxis(isa<ConvOp>(op) && !prefetches ? 0 : grid.size()) {
    grid.insert(grid.begin() + blockAxis, ceilDiv(tiles.size(), blockTiles));
    grid.push_back(ceilDiv(product.columns, product.tileColumns));
  }

  Work work() const {
    return {nn::product(grid), product.cycles(), nullptr,
            staging ? staging->scratchBytes() : 0,
            staging && staging->copiesRows()};
  }

  void emitItem(const Extent &item) const {
    Block block = blockOf(item);
    Buffer sums = code.stack(product.tileRows * product.tileColumns,
                             product.operands.sums);
    Staging inPlace(product);
    if (!staging)
      return multiply(block, inPlace, sums);
    // A single tile uses each weight once, so a copy would gain nothing.
    Val isStaged = code.lessEqual(2, tiles.size());
    if (staging->copiesRows())
      code.when(isStaged & context.startsRun(item, grid.back()), [&] {
        staging->stageRows(block.batch, block.firstRow, block.endRow);
      });
    code.when(
        staging->isUsable(isStaged, block.endRow - block.firstRow),
        [&] { multiply(block, *staging, sums); },
        [&] { multiply(block, inPlace, sums); });
  }

private:
  struct Block {
    Shape batch;
    Extent firstTile, endTile, firstRow, endRow, column;
  };

  Block blockOf(const Extent &item) const {
    Shape batch = delinearize(item, grid);
    Extent column = batch.pop_back_val() * product.tileColumns;
    Extent first = batch[blockAxis] * blockTiles;
    Extent end = min(first + blockTiles, tiles.size());
    batch.erase(batch.begin() + blockAxis);
    return {batch,
            first,
            end,
            tiles.begin(first),
            min(tiles.begin(end), product.rows),
            column};
  }

  /// The tiles of a block share out the weights of the next item's columns.
  void prefetchNextColumns(Tile &tile, const Extent &numberInBlock,
                           int64_t stepsPerWord) const {
    const Microkernel::Traits &traits = product.microkernel->traits;
    int64_t panel = product.operands.columns;
    int64_t perColumn = traits.lanes / traits.columns;
    if (!prefetches || blockTiles == 1 ||
        tile.weightStride != panel * perColumn)
      return;
    int64_t shares = tiles.shares(blockTiles);
    tile.prefetchShare(product.steps() * perColumn *
                           roundUp(product.tileColumns, panel),
                       mod(numberInBlock, shares), shares * stepsPerWord);
  }

  /// Expanding compressed weights fills the processor's queue with arithmetic,
  /// so that it would not reach the next loads in time. This fetches the codes
  /// and scales of the next item's columns, which lie panel after panel.
  void prefetchCompressed(Tile &tile, const Extent &column) const {
    int64_t panel = product.operands.columns,
            count = llvm::divideCeilSigned(product.tileColumns, panel);
    Extent panels = ceilDiv(product.columns, panel);
    for (Value part : inputsBehind(product.op->getOperand(1))) {
      Shape shape = shapeOf(part);
      Extent panelBytes = floorDiv(byteSize(part.getType()), max(panels, 1)),
             stepBytes = floorDiv(panelBytes, max(product.steps(), 1));
      if (shape.empty() || shape[0] != panels || panels == 1 ||
          !stepBytes.isConstant())
        continue;
      Buffer memory(context.tensors.locate(part).buffer.base, code.getI8Type());
      for (int64_t i = count; i < 2 * count; ++i)
        tile.ahead.push_back(
            {memory.advance((floorDiv(column, panel) + i) * panelBytes),
             stepBytes.value()});
    }
  }

  void multiply(const Block &block, Staging &operands, Buffer sums) const {
    Tile tile = product.tileAt(block.batch, block.column);
    operands.stageWeights(tile);
    auto multiplyTile = [&](const Extent &number) {
      tiles.emit(code, number, [&](ShapeRef rows) {
        operands.selectRows(tile, block.batch, rows, block.firstRow);
        tile.ahead.clear();
        // With weights as they are, a single row has no time to spare.
        if (tile.weights.empty() && context.target.l2Bytes > 0)
          prefetchCompressed(tile, block.column);
        else if (rows.size() > 1)
          prefetchNextColumns(tile, number - block.firstTile,
                              operands.stepsPerWord());
        tile.store(operands.sum(tile), sums, product.tileColumns);
      });
      Extent row = tiles.begin(number), count = tiles.rowsIn(number);
      operands.complete(tile, sums, row - block.firstRow, count);
      product.drain(sums, block.batch, row, count, block.column,
                    context.tensors.sink());
    };
    code.loopFrom(block.firstTile, block.endTile, tiles.size(), multiplyTile);
  }

  const KernelContext &context;
  Code &code;
  Contraction product;
  RowTiles tiles;
  int64_t blockTiles;
  bool prefetches;
  /// Null if the operands are read where they are.
  std::unique_ptr<Staging> staging;
  /// The items: the batch with the blocks at `blockAxis`, then the columns.
  Shape grid;
  size_t blockAxis;
};

} // namespace

Work directProduct(const KernelContext &context, Operation *op,
                   ConfigAttr config) {
  auto generator = std::make_shared<DirectGenerator>(context, op, config);
  Work work = generator->work();
  work.emitItem = [generator](const Extent &item) {
    generator->emitItem(item);
  };
  return work;
}

} // namespace onnxc::cpu
