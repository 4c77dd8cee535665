//===- Contraction.cpp - Matrix products and dense convolution ------------===//
//
// An item is a block of rows times one tile's worth of columns. Tiles sum the
// whole depth, so the epilogue follows at once.
//
//===----------------------------------------------------------------------===//

#include "codegen/cpu/kernels/Contraction.h"

#include "codegen/cpu/kernels/Staging.h"
#include "dialects/nn/Indexing.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {

constexpr StringLiteral kSaturationAttr = "saturation";

constexpr StringLiteral kSaturations[] = {
    "often", "few low inputs", "few middle inputs", "few weights", "never"};

void setSaturation(Operation *product, Saturation saturation) {
  product->setAttr(
      kSaturationAttr,
      StringAttr::get(product->getContext(),
                      kSaturations[llvm::to_underlying(saturation)]));
}

Saturation Contraction::saturation() const {
  auto word = op->getAttrOfType<StringAttr>(kSaturationAttr);
  const auto *found = llvm::find(kSaturations, word ? word.getValue() : "");
  return Saturation((found - kSaturations) % std::ssize(kSaturations));
}

Contraction::Contraction(const Stage &stage, Operation *op,
                         ArrayRef<int64_t> tile)
    : depth(shapeOf(op->getOperand(1)).end()[-2]),
      element(elementTypeOf(op->getResult(0))), height(tile[0]),
      columns(tile[1]), panel(tile[2]), stage(stage), op(op) {
  if (Type input = elementTypeOf(op->getOperand(0)); input != element)
    dot = Dot{input, elementTypeOf(op->getOperand(1)),
              saturation() == Saturation::Never};
}

Contraction::Contraction(const Stage &stage, MatmulOp op)
    : Contraction(stage, op, *op.getTile()) {
  batch = shapeOf(op.getType());
  columnCount = batch.pop_back_val();
  rowCount = batch.pop_back_val();
}

Contraction::Contraction(const Stage &stage, ConvOp op)
    : Contraction(stage, op, *op.getTile()) {
  Shape pixels = shapeOf(op.getType());
  batch = {int64_t(op.getGroups())};
  columnCount = floorDiv(pixels.pop_back_val(), batch[0]);
  rowCount = product(pixels);
}

Extent Contraction::cycles() const {
  Extent vectors =
      product(batch) * rowCount * ceilDiv(columnCount, stage.lanesOf(element));
  // With few rows, each load of weights serves little arithmetic.
  Extent loads = product(shapeOf(op->getOperand(1)));
  return vectors * (ceilDiv(depth, 2) + stage.elementalCycles) +
         floorDiv(loads, 4);
}

bool Contraction::hasComputedWeights() const {
  return sourceOfViews(op->getOperand(1));
}

Tile Contraction::tileAt(ShapeRef batchIndex, const Extent &column) const {
  Value weights = op->getOperand(1);
  Panels panels{{}, ceilDiv(columnCount, panel), depth, panel, {}};
  if (hasComputedWeights()) {
    panels.compute = [&stage = stage, weights, batch = Shape(batchIndex)](
                         const Extent &number, const Extent &k,
                         const Extent &first, int64_t count) {
      Lanes lanes = Lanes::first(stage.code, count, count);
      Shape index = batch;
      index.append({number, k, first + lanes.lane});
      return stage.tensors.read(weights, index, lanes).spread(count);
    };
  } else {
    auto [packed, strides] = stage.tensors.locate(weights);
    panels.buffer = packed.advance(nn::dot(batchIndex, strides));
    panels.strides = Shape(ShapeRef(strides).take_back(3));
  }
  if (dot) {
    panels.buffer.element = stage.code.getI32Type();
    panels.strides = {depth * panel, panel, 1};
  }
  Tile tile(panels, column, columns, stage.lanesOf(element));
  tile.dot = dot;
  return tile;
}

Axes Contraction::depthAxes() const {
  Shape strides = asStrided(op->getOperand(0))->strides;
  Axes axes;
  Extent taps = 1;
  if (auto conv = dyn_cast<ConvOp>(op))
    for (auto [i, size] : llvm::enumerate(conv.getWindow())) {
      axes.push_back({size, strides[i + 1] * conv.getDilations()[i]});
      taps *= size;
    }
  int64_t perStep = dot ? 4 / byteWidth(dot->left) : 1;
  axes.push_back({floorDiv(depth, taps), strides.back() * perStep});
  return axes;
}

Buffer Contraction::rowAt(ShapeRef batchIndex, const Extent &row) const {
  auto [input, strides] = stage.tensors.locate(op->getOperand(0));
  Axes walk = {{rowCount, strides.end()[-2]}};
  Extent start = nn::dot(batchIndex, strides);
  if (auto conv = dyn_cast<ConvOp>(op)) {
    Shape pixels = shapeOf(conv.getType());
    Extent channels = floorDiv(shapeOf(conv.getInput()).back(), batch[0]);
    start = batchIndex[0] * channels * strides.back();
    walk = {{pixels[0], strides[0]}};
    for (auto [i, stride] : llvm::enumerate(conv.getStrides()))
      walk.push_back({pixels[i + 1], strides[i + 1] * stride});
  }
  return input.advance(start + offsetAlong(mergeAxes(walk), row));
}

void Contraction::selectRows(Tile &tile, ShapeRef batchIndex,
                             ShapeRef rows) const {
  tile.depth = mergeAxes(depthAxes());
  // Panels of one column are adjacent along the depth, as the rows may be.
  if (panel == 1 && !dot && !tile.weights.empty() && !tile.depth.empty() &&
      tile.depth.back().stride == 1 && tile.weightStride == 1)
    if (int64_t count = std::gcd(commonFactor(tile.depth.back().size),
                                 stage.lanesOf(element));
        count > 1)
      tile.turn(count);
  tile.rows.clear();
  for (const Extent &row : rows)
    tile.rows.push_back(rowAt(batchIndex, row));
}

Shape Contraction::resultIndex(ShapeRef batchIndex, const Extent &row,
                               const Extent &column) const {
  Shape index(batchIndex);
  if (isa<MatmulOp>(op)) {
    index.append({row, column});
    return index;
  }
  index = delinearize(row, ShapeRef(shapeOf(op->getResult(0))).drop_back());
  index.push_back(batchIndex[0] * columnCount + column);
  return index;
}

void Contraction::forEachResult(const Extent &firstRow, const Extent &count,
                                const Extent &limit, const Extent &column,
                                Visit visit) const {
  Code &code = stage.code;
  int64_t width = std::gcd(stage.lanesOf(element, 4), columns);
  auto visitColumns = [&](const Extent &start, const Extent &length) {
    code.loopFrom(firstRow, firstRow + count, limit, [&](const Extent &row) {
      VectorLoop{code, length, width}.run(
          [&](const Extent &j, const Lanes &lanes) {
            visit(row, start + j + lanes.lane, j, lanes);
          });
    });
  };
  forEachColumnRun(code, column, columns, columnCount, visitColumns);
}

/// The sums come through the stack, so that one copy of the epilogue serves all
/// rows and heights, and takes no register from them.
void Contraction::finish(Buffer sums, ShapeRef batchIndex,
                         const Extent &firstRow, const Extent &count,
                         const Extent &column) const {
  auto conclude = [&](const Extent &row, const Extent &at, const Extent &place,
                      const Lanes &lanes) {
    Val sum = sums.load((row - firstRow) * columns + place, lanes.count);
    stage.tensors.finish(resultIndex(batchIndex, row, at), sum, lanes);
  };
  forEachResult(firstRow, count, rowCount, column, conclude);
}

void Contraction::multiply(const RowTiles &tiles, const Blocking &block,
                           const Item &item, const Staging *staging,
                           Buffer sums) const {
  Code &code = stage.code;
  Extent top = tiles.begin(item.first);
  int64_t shares = tiles.shares(block.tiles);
  Tile tile = tileAt(item.batch, item.column);
  if (staging)
    staging->stageWeights(tile);
  code.loopFrom(item.first, item.end, tiles.size(), [&](const Extent &number) {
    Extent row = tiles.begin(number), count = tiles.rowsIn(number);
    tiles.emit(code, number, [&](ShapeRef rows) {
      if (staging)
        staging->selectRows(tile, item.batch, rows, top);
      else
        selectRows(tile, item.batch, rows);
      if (block.streams && block.tiles > 1 && tile.weightStride == panel)
        tile.prefetchShare(depth * roundUp(columns, panel),
                           mod(number - item.first, shares),
                           shares * (staging ? staging->stepsPerWord() : 1));
      tile.emit(sums, columns);
    });
    if (staging)
      staging->complete(tile, sums, row - top, count);
    finish(sums, item.batch, row, count, item.column);
  });
}

/// While the weights stay in the second-level cache, a few rows can stay in the
/// first. Weights that come from afar, or are staged, must serve many rows each
/// time.
static Blocking chooseBlocking(const Target &target, const Contraction &op,
                               const RowTiles &tiles, const Staging &staging) {
  int64_t rowBytes = estimate(op.depth) * byteWidth(op.element);
  int64_t tileBytes = rowBytes * op.height;
  bool streams = rowBytes * estimate(op.columnCount) > target.l2Bytes / 2;
  if (!streams && !staging)
    return {tiles.evenBlocks(
                std::clamp<int64_t>(target.l1Bytes / 2 / tileBytes, 1, 8)),
            false};
  int64_t fitting =
      target.l2Bytes * 3 / 4 / (tileBytes * staging.stepsPerWord());
  return {tiles.evenBlocks(
              std::clamp<int64_t>(fitting, 24 / staging.stepsPerWord(), 48)),
          streams};
}

/// If `batchSharesRows`, all of the batch reads the same lines of the input.
static Work multiplyInBlocks(const Stage &stage, const Contraction &op,
                             bool batchSharesRows) {
  RowTiles tiles(op.rowCount, op.height);
  Staging staging(stage, op);
  Blocking block = chooseBlocking(stage.target, op, tiles, staging);
  staging.setBlockRows(block.tiles * op.height);
  Shape grid = op.batch;
  size_t rowAxis = batchSharesRows && !block.streams ? 0 : grid.size();
  grid.insert(grid.begin() + rowAxis, ceilDiv(tiles.size(), block.tiles));
  grid.push_back(ceilDiv(op.columnCount, op.columns));

  auto emitItem = [=, &stage, &code = stage.code](const Extent &number) {
    Shape batch = delinearize(number, grid);
    Extent column = batch.pop_back_val() * op.columns;
    Extent first = batch[rowAxis] * block.tiles;
    batch.erase(batch.begin() + rowAxis);
    Item item{batch, first, min(first + block.tiles, tiles.size()), column};
    Extent top = tiles.begin(first),
           bottom = min(tiles.begin(item.end), op.rowCount);
    // A single tile uses each weight once.
    Val isStaged = code.lessEqual(2, staging ? tiles.size() : 0);
    if (staging.copiesRows())
      code.when(isStaged & stage.startsRun(number, grid.back()),
                [&] { staging.stageRows(batch, top, bottom); });
    Buffer sums = code.stack(op.height * op.columns, op.element);
    code.when(
        staging.isWorthUsing(isStaged, bottom - top),
        [&] { op.multiply(tiles, block, item, &staging, sums); },
        [&] { op.multiply(tiles, block, item, nullptr, sums); });
  };
  return {product(grid), op.cycles(), emitItem,
          tiles.size() == 1 ? 0 : staging.scratchBytes(), staging.copiesRows()};
}

Work generate(const Stage &stage, MatmulOp op) {
  return multiplyInBlocks(stage, {stage, op}, /*batchSharesRows=*/false);
}

Work denseConv(const Stage &stage, ConvOp op) {
  return multiplyInBlocks(stage, {stage, op}, /*batchSharesRows=*/true);
}

} // namespace onnxc::cpu
