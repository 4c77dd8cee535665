//===- Attention.cpp - A decoder's attention, on its cache ----------------===//
//
// The query heads that share a key head are rows of one product, so keys and
// values are read once, where they lie. An item is a block of those rows, and a
// piece of the keys that they see. Its softmax is online, as in flash
// attention:
//
//     for step in piece:                        // kKeysPerStep keys
//       for tile in block, unless it sees none of them:
//         scores  = queries[tile] * keys[step]
//         peak'   = max(peak, scores)
//         weights = exp(scores - peak')
//         total   = total * exp(peak - peak') + sum(weights)
//         sums    = sums  * exp(peak - peak') + weights * values[step]
//
//===----------------------------------------------------------------------===//

#include "dialects/nn/Attention.h"
#include "codegen/cpu/kernels/AttentionTiles.h"
#include "codegen/cpu/microkernels/Tile.h"
#include "codegen/elemental/RowFormulas.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {
namespace {

class AttentionGenerator {
public:
  AttentionGenerator(const KernelContext &context, AttentionOp op,
                     ConfigAttr config)
      : context(context), code(context.code), op(op), tiles(context, config),
        queries(shapeOf(op.getQuery())), keys(shapeOf(op.getKey())),
        keySize(keys[3].value()),
        valueSize(shapeOf(op.getValue()).back().value()),
        group(queries[1].value() / keys[1].value()), rows(queries[2] * group),
        blockRows(config.getBlock() * tiles.height),
        grid{keys[0], keys[1], ceilDiv(rows, blockRows),
             shapeOf(op.getType()).front()} {}

  Work work() {
    Extent vectors = product(shapeOf(op.getBias())) *
                     (tiles.padded(keySize + valueSize) / tiles.lanes);
    return {product(grid), vectors * 2, nullptr, layOutScratch({})};
  }

  void emitItem(const Extent &item) {
    layOutScratch(context.scratch);
    Shape at = delinearize(item, grid);
    head = {at[0], at[1]};
    firstRow = at[2] * blockRows;
    Extent count = min(rows - firstRow, blockRows);
    Extent tileCount = ceilDiv(count, tiles.height);
    code.loop(tileCount * tiles.height,
              [&](const Extent &row) { startRow(row); });

    auto [begin, end] = visibleKeys(0, count);
    Val length = (maximum(end - begin, 0) + grid[3] - 1) / grid[3];
    begin = begin + length * at[3];
    end = minimum(begin + length, end);
    Val steps = (maximum(end - begin, 0) + kKeysPerStep - 1) / kKeysPerStep;
    code.loop(code.name(steps), [&](const Extent &step) {
      Val first = begin + step * kKeysPerStep;
      takeStep(code.name(first, keys[2]), keysUpTo(end, first), tileCount);
    });
    code.loop(count, [&](const Extent &row) { finishRow(at[3], row); });
  }

private:
  /// Points the buffers into `scratch` unless that is null, and gives its size.
  int64_t layOutScratch(Val scratch) {
    int64_t bytes = 0;
    auto reserve = [&](Buffer &buffer, int64_t count, Type element) {
      if (scratch)
        buffer = {Buffer(scratch, code.getI8Type()).advance(bytes).base,
                  element};
      int64_t width = element.isIndex() ? 8 : byteWidth(element);
      bytes += int64_t(llvm::alignTo(count * width, kCacheLine));
    };
    Type f32 = code.getF32Type();
    reserve(queryRows, blockRows * tiles.padded(keySize), f32);
    reserve(sums, blockRows * tiles.padded(valueSize), f32);
    reserve(totals, blockRows * tiles.lanes, f32);
    reserve(peaks, blockRows, f32);
    reserve(begins, blockRows, code.getIndexType());
    reserve(ends, blockRows, code.getIndexType());
    reserve(factors, tiles.height, f32);
    reserve(scores, tiles.height * kKeysPerStep, f32);
    if (tiles.transposesKeys())
      reserve(transposed, tiles.padded(keySize) * kKeysPerStep, f32);
    return bytes;
  }

  /// [batch, head, query] of a row of the block. A spare row repeats the last.
  Shape indexOf(const Extent &row) const {
    Extent number = code.name(code.eval(min(firstRow + row, rows - 1)), rows);
    return {head[0], head[1] * group + mod(number, group),
            floorDiv(number, group)};
  }

  static Shape append(Shape index, const Extent &last) {
    index.push_back(last);
    return index;
  }

  void startRow(const Extent &row) {
    Shape index = indexOf(row);
    VectorLoop{code, keySize, tiles.lanes, /*narrowsTail=*/false}.run(
        [&](const Extent &start, const Lanes &lanes) {
          Val query = context.tensors.read(
              op.getQuery(), append(index, start + lanes.lane), lanes);
          queryRows.store(row * tiles.padded(keySize) + start,
                          lanes.keep(query, 0));
        });
    Val zeros = code.get(0, kernel::withLanes(sums.element, tiles.lanes));
    for (int64_t start = 0; start < valueSize; start += tiles.lanes)
      sums.store(row * tiles.padded(valueSize) + start, zeros);
    totals.store(row * tiles.lanes, zeros);
    peaks.store(row, -HUGE_VAL);
    for (auto [bounds, tensor] :
         {std::pair{begins, op.getBegin()}, std::pair{ends, op.getEnd()}}) {
      Val bound = context.tensors.read(tensor, append(index, 0), {});
      bounds.store(row, minimum(maximum(bound, 0), keys[2]).to(bounds.element));
    }
  }

  /// The least range that holds the keys of `count` rows from `first`.
  std::pair<Val, Val> visibleKeys(const Extent &first,
                                  const Extent &count) const {
    Vals range =
        code.loop(count, {code.eval(keys[2]), code.eval(0)},
                  [&](const Extent &i, ValsRef range) {
                    return Vals{minimum(range[0], begins.load(first + i)),
                                maximum(range[1], ends.load(first + i))};
                  });
    return {range[0], range[1]};
  }

  /// How many keys of the step from `first` lie before `end`.
  Extent keysUpTo(Val end, const kernel::Arg &first) const {
    return code.name(minimum(maximum(end - first, 0), kKeysPerStep),
                     kKeysPerStep + 1);
  }

  void takeStep(const Extent &first, const Extent &count,
                const Extent &tileCount) {
    auto rowsOf = [&](Value cache, const Extent &count) {
      return CacheRows(context, cache, head, first, count);
    };
    if (tiles.transposesKeys())
      tiles.transposeKeys(rowsOf(op.getKey(), count), transposed);
    code.loop(tileCount, [&](const Extent &tile) {
      Extent row = tile * tiles.height;
      auto [begin, end] = visibleKeys(row, tiles.height);
      Extent seen = keysUpTo(minimum(end, first + count), first);
      code.when((begin < first + seen) & code.lessEqual(1, seen), [&] {
        CacheRows keys = rowsOf(op.getKey(), seen),
                  values = rowsOf(op.getValue(), seen);
        Buffer own = queryRows.advance(row * tiles.padded(keySize));
        if (tiles.transposesKeys())
          tiles.scoreTransposed(own, keySize, transposed, seen, scores);
        else
          tiles.score(own, keys, values, scores);
        code.loop(tiles.height, [&](const Extent &i) {
          factors.store(
              i, weigh(row + i, scores.advance(i * kKeysPerStep), first, seen));
        });
        tiles.addValues(sums.advance(row * tiles.padded(valueSize)), factors,
                        scores, values, seen, keys);
      });
    });
  }

  /// A product of a query and keys, scaled, capped and biased.
  Val finishScore(Val product, ShapeRef index, const Lanes &lanes) {
    Val score = product * op.getScale().convertToDouble();
    if (double cap = op.getSoftcap().convertToDouble(); cap > 0)
      score = code.make<math::TanhOp>((score / cap).value()) * cap;
    Val bias = context.tensors.read(op.getBias(), index, lanes);
    return select(bias <= kHidingBias, bias, score + bias);
  }

  /// Turns the `count` scores of a row into exp(score - peak). Gives the factor
  /// that takes the row's earlier sums from their peak to the new one.
  Val weigh(const Extent &row, Buffer own, const Extent &first,
            const Extent &count) {
    Shape index = indexOf(row);
    Type i32 = code.getI32Type();
    Val begin = code.get(keysUpTo(begins.load(row), first), i32),
        end = code.get(min(keysUpTo(ends.load(row), first), count), i32);
    Extent vectors = ceilDiv(count, tiles.lanes);
    Val oldPeak = peaks.load(row);
    auto raisePeak = [&](const Extent &vector, ValsRef peak) {
      Extent start = vector * tiles.lanes;
      Lanes lanes =
          Lanes::first(code, tiles.lanes, min(count - start, tiles.lanes));
      Val score = finishScore(own.load(start, tiles.lanes),
                              append(index, first + start + lanes.lane), lanes);
      Val keys = code.laneNumbers(tiles.lanes).to(i32) + start;
      score = select((keys >= begin) & (keys < end), score, -HUGE_VAL);
      own.store(start, score);
      return Vals{maximum(score, peak[0])};
    };
    Val peak =
        foldLanes(code.loop(vectors, oldPeak.spread(tiles.lanes), raisePeak)[0],
                  [](Val a, Val b) { return maximum(a, b); });
    peaks.store(row, peak);

    // While all keys are hidden, their weights have to be 0 and not NaN.
    peak = select(equal(peak, -HUGE_VAL), 0, peak);
    Val factor = flushingExp(oldPeak - peak);
    auto addPowers = [&](const Extent &vector, ValsRef total) {
      Val power =
          flushingExp(own.load(vector * tiles.lanes, tiles.lanes) - peak);
      own.store(vector * tiles.lanes, power);
      return Vals{total[0] + power};
    };
    Val earlier = totals.load(row * tiles.lanes, tiles.lanes) * factor;
    totals.store(row * tiles.lanes, code.loop(vectors, earlier, addPowers)[0]);
    return factor;
  }

  void finishRow(const Extent &piece, const Extent &row) const {
    Shape index = indexOf(row);
    index.insert(index.begin(), piece);
    VectorLoop{code, valueSize, tiles.lanes}.run([&](const Extent &start,
                                                     const Lanes &lanes) {
      context.tensors.finish(
          append(index, start + lanes.lane),
          sums.load(row * tiles.padded(valueSize) + start, lanes.count), lanes);
    });
    context.tensors.finish(append(index, valueSize), peaks.load(row), {});
    context.tensors.finish(
        append(index, valueSize + 1),
        sumLanes(totals.load(row * tiles.lanes, tiles.lanes)), {});
  }

  const KernelContext &context;
  Code &code;
  AttentionOp op;
  AttentionTiles tiles;
  Shape queries, keys;
  int64_t keySize, valueSize, group;
  /// The rows of one key head: each position, for each query head of its group.
  Extent rows;
  int64_t blockRows;
  /// The items: [batch, key head, block of rows, piece].
  Shape grid;

  /// The item's [batch, key head], and where its block starts.
  Shape head;
  Extent firstRow;
  /// For each row of the block. `totals` holds a vector of partial sums.
  Buffer queryRows, sums, totals, peaks, begins, ends;
  /// For each row of a tile.
  Buffer factors, scores;
  Buffer transposed;
};

} // namespace

Work attention(const KernelContext &context, AttentionOp op,
               ConfigAttr config) {
  auto generator = std::make_shared<AttentionGenerator>(context, op, config);
  Work work = generator->work();
  work.emitItem = [generator](const Extent &item) {
    generator->emitItem(item);
  };
  return work;
}

} // namespace onnxc::cpu
