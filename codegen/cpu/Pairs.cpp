//===- Pairs.cpp - Products that give the adders a share ------------------===//
//
// An item is a block of rows times one tile's worth of columns. The block is
// first copied to scratch memory, scaled and in the order that tiles read it.
// The depth is then taken in slabs, whose weights stay in the first-level
// cache.
//
//===----------------------------------------------------------------------===//

#include "codegen/cpu/Pairs.h"

#include "dialects/nn/Indexing.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {
namespace {

class PairedProduct {
public:
  PairedProduct(const Stage &stage, const Contraction &product)
      : stage(stage), code(stage.code), op(product), depth(op.depth.value()),
        lanes(stage.lanesOf(op.element)), tiles(op.rowCount, op.height),
        height(tiles.tallest()) {
    const Target &target = stage.target;
    Extent fewest = ceilDiv(op.depth * op.columns * 4, target.l1Bytes / 2);
    slab = roundUp(ceilDiv(op.depth, fewest), kPairedSteps).value();
    slabs = ceilDiv(op.depth, slab).value();
    // Each block works out the columns' excess anew, but each thread that has a
    // share in a block stages all of it.
    constexpr int64_t kFewestRows = 64, kMostRows = 128;
    int64_t rows =
        std::clamp(target.l2Bytes * 2 / (depth * 4), kFewestRows, kMostRows);
    blockTiles = tiles.evenBlocks(rows / height);
  }

  Work work() const {
    Shape grid = op.batch;
    grid.append({ceilDiv(tiles.size(), blockTiles),
                 ceilDiv(op.columnCount, op.columns)});
    auto emitItem = [*this, grid](const Extent &number) {
      Shape batch = delinearize(number, grid);
      Extent across = batch.pop_back_val();
      Extent first = batch.pop_back_val() * blockTiles;
      Item item{batch, first, min(first + blockTiles, tiles.size()),
                across * op.columns};
      code.when(stage.startsRun(number, grid.back()),
                [&] { stageBlock(item); });
      code.when(
          scratch(IsStaged).load(0) > 0, [&] { multiply(item); },
          [&] {
            op.multiply(tiles, {blockTiles, true}, item, nullptr,
                        scratch(Sums));
          });
    };
    return {product(grid), op.cycles(), emitItem, wordsBefore(End) * 4,
            /*remembers=*/true};
  }

private:
  /// The scratch memory, in this order.
  enum Part {
    /// 1 if the rest holds the block, and 0 if that is to be multiplied
    /// plainly.
    IsStaged,
    /// [rows]: what each was divided by.
    Factors,
    /// [rows]: minus the excess of each.
    RowExcess,
    /// [rows][columns]
    Sums,
    /// [slabs][tiles][slab / 8][height][8]
    Rows,
    /// [depth]: a window's inputs side by side.
    Line,
    End
  };
  int64_t wordsBefore(Part part) const {
    int64_t rows = blockTiles * height, words = 0;
    int64_t sizes[End] = {
        1, rows, rows, rows * op.columns, slabs * rows * slab, depth};
    for (int64_t size : ArrayRef(sizes, part))
      words += roundUp(size, kLineWords).value();
    return words;
  }
  Buffer scratch(Part part) const {
    return Buffer(stage.scratch, op.element).advance(wordsBefore(part));
  }
  /// Row `i` of the block's tile `tile`, in slab `number`.
  Buffer staged(const Extent &number, const Extent &tile,
                const Extent &i) const {
    return scratch(Rows).advance((number * blockTiles + tile) * height * slab +
                                 i * kPairedSteps);
  }
  Extent lengthOf(const Extent &number) const {
    return depth % slab == 0 ? slab : min(depth - number * slab, slab);
  }

  void stageBlock(const Item &item) const {
    Val isWorthIt = code.lessEqual(kFewestPairedRows, op.rowCount);
    scratch(IsStaged).store(0, isWorthIt.to(op.element));
    code.when(isWorthIt, [&] {
      code.loopFrom(
          item.first, item.end, tiles.size(), [&](const Extent &tile) {
            code.loop(height, [&](const Extent &i) {
              Extent row = min(tiles.begin(tile) + i, op.rowCount - 1);
              stageRow(gather(op.rowAt(item.batch, row)), tile - item.first, i);
            });
          });
    });
  }

  /// The row with its elements side by side.
  Buffer gather(Buffer row) const {
    Axes axes = mergeAxes(op.depthAxes());
    if (axes.size() == 1 && axes[0].stride == 1)
      return row;
    Axis run = axes.pop_back_val();
    code.loop(sizeOf(axes), [&](const Extent &i) {
      VectorLoop{code, run.size, lanes}.run(
          [&](const Extent &start, const Lanes &lanes) {
            Extent k = start + lanes.lane;
            lanes.store(scratch(Line), i * run.size + k,
                        lanes.load(row, offsetAlong(axes, i) + k * run.stride));
          });
    });
    return scratch(Line);
  }

  /// The power of two that is nearest to the length of `row`. If there is none,
  /// or none with room to spare, the block is multiplied plainly.
  Val measure(Buffer row, int64_t width) const {
    constexpr int32_t kExponent = 0x7f800000;
    Accumulator squares(code, Fn::Add, op.element, width);
    code.loop(depth / width, [&](const Extent &k) {
      Val x = row.load(k * width, width);
      squares.add(x * x);
    });
    Val sum = squares.total();
    code.when(~((sum > kLeastSquares) & (sum < kMostSquares)),
              [&] { scratch(IsStaged).store(0, 0); });
    Val length = code.make<math::SqrtOp>((sum * 2).value());
    return (length.bitcast(code.getI32Type()) & kExponent).bitcast(op.element);
  }

  void stageRow(Buffer row, const Extent &tile, const Extent &i) const {
    int64_t width = std::gcd(slab, std::gcd(depth, lanes * 4));
    Val factor = measure(row, width), inverse = 1 / factor;
    scratch(Factors).store(tile * height + i, factor);
    auto partners =
        llvm::map_to_vector(llvm::seq(width), [](int64_t k) { return k ^ 1; });
    Accumulator products(code, Fn::Add, op.element, width);
    code.loop(slabs, [&](const Extent &number) {
      code.loop(floorDiv(lengthOf(number), width), [&](const Extent &piece) {
        Val x = row.load(number * slab + piece * width, width) * inverse;
        for (int64_t k = 0; k < width; k += kPairedSteps)
          staged(number, tile, i)
              .store((piece * width + k) * height,
                     extractLanes(x, k, kPairedSteps));
        products.add(
            x * code.make<vector::ShuffleOp>(x.value(), x.value(), partners));
      });
    });
    auto signs = llvm::map_to_vector(
        llvm::seq(width), [](int64_t k) { return float(-pairSign(k)); });
    Val excess =
        products.vector() * code.constant(code.getF32VectorAttr(signs));
    scratch(RowExcess).store(tile * height + i, sumLanes(excess));
  }

  /// Adds w0 w1, for each pair in the slab of `tile`.
  void addColumnExcess(const Tile &tile, Buffer excess) const {
    Vals zeros(tile.vectors * 2, code.get(0, op.element).spread(lanes));
    auto addPairs = [&](const Extent &i, ValsRef before) {
      Vals after;
      for (int64_t k = 0; k < kPairedSteps; ++k)
        for (int64_t j = 0; j < tile.vectors && pairSign(k); ++j)
          after.push_back(fma(tile.weightsAt(i * kPairedSteps + k, j),
                              tile.weightsAt(i * kPairedSteps + k + 1, j),
                              before[after.size()]));
      return after;
    };
    Vals sums = code.loop(tile.depth.front().size, zeros, addPairs);
    for (int64_t j = 0; j < tile.vectors; ++j)
      excess.store(j * lanes, excess.load(j * lanes, lanes) +
                                  (sums[j] - sums[tile.vectors + j]));
  }

  /// A tile with no rows yet, for one slab.
  Tile tileAt(const Item &item, const Extent &number) const {
    Tile tile = op.tileAt(item.batch, item.column);
    tile.inPairs = true;
    tile.depth = {
        {floorDiv(lengthOf(number), kPairedSteps), kPairedSteps * height},
        {kPairedSteps, 1}};
    tile.weightsAt = [all = tile.weightsAt,
                      first = number * slab](const Extent &k, int64_t j) {
      return all(first + k, j);
    };
    for (Buffer &weights : tile.weights)
      weights = weights.advance(number * slab * tile.weightStride);
    return tile;
  }

  void multiply(const Item &item) const {
    Buffer excess = code.stack(op.columns, op.element);
    excess.store(0, code.get(0, op.element).spread(op.columns));
    code.loop(slabs, [&](const Extent &number) {
      Tile tile = tileAt(item, number);
      addColumnExcess(tile, excess);
      // After a tile's last slab comes the first of the next.
      Extent nextSlab =
          lengthOf(number) * op.panel +
          indicator(slabs - 1, number) * depth * (op.columns - op.panel);
      code.loopFrom(item.first, item.end, tiles.size(), [&](const Extent &t) {
        Extent local = t - item.first;
        Buffer sums = scratch(Sums).advance(local * height * op.columns);
        for (int64_t i = 0; i < height; ++i)
          tile.rows.push_back(staged(number, local, i));
        int64_t shares = tiles.shares(blockTiles);
        tile.prefetchShare(nextSlab, mod(local, shares), shares);
        // Summing each slab on its own makes up for the larger terms of pairs.
        Vals slabSums = tile.sum(op.element),
             before = sumsBefore(number, local * height, sums);
        for (int64_t n = 0; n < std::ssize(before); ++n)
          sums.store(n * lanes, before[n] + slabSums[n]);
        auto trueSums = [&](const Extent &i, const Extent &j, int64_t count) {
          return (sums.load(i * op.columns + j, count) -
                  excess.load(j, count)) *
                 scratch(Factors).load(local * height + i);
        };
        code.when(code.lessEqual(slabs - 1, number), [&] {
          op.finish(trueSums, item.batch, tiles.begin(t), tiles.rowsIn(t),
                    item.column);
        });
      });
    });
  }

  /// Sums begin by taking off the excess of their row, and go on from slab to
  /// slab.
  Vals sumsBefore(const Extent &number, const Extent &row, Buffer sums) const {
    int64_t vectors = op.columns / lanes;
    auto each = [&](function_ref<Val(int64_t)> start) {
      return llvm::map_to_vector<4>(llvm::seq(height * vectors), start);
    };
    auto first = [&](int64_t n) {
      return scratch(RowExcess).load(row + n / vectors).spread(lanes);
    };
    auto later = [&](int64_t n) { return sums.load(n * lanes, lanes); };
    return code.choose(
        code.lessEqual(number, 0), [&] { return each(first); },
        [&] { return each(later); });
  }

  const Stage &stage;
  Code &code;
  Contraction op;
  int64_t depth, lanes;
  RowTiles tiles;
  int64_t height, slab, slabs, blockTiles;
};

} // namespace

bool mayHaveAdders(const Target &level) {
  return level.has("avx2") && level.hasFma && level.vectorRegisters >= 16;
}

Work multiplyInPairs(const Stage &stage, const Contraction &op) {
  return PairedProduct(stage, op).work();
}

} // namespace onnxc::cpu
