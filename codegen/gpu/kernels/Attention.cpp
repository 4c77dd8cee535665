//===- Attention.cpp - A product, a softmax and a product in one ----------===//
//
// Flash attention. A warp takes 16 queries, and the block passes over the keys
// and values in tiles. Scores stay in registers, where the sums of the first
// product are already laid out as the left operand of the second. Each query's
// largest score so far is subtracted, and its results are rescaled as that
// grows. Work between the softmax and the second product needs the true
// probabilities, so a first pass then finds each query's largest score and sum.
//
//===----------------------------------------------------------------------===//

#include "codegen/elemental/RowFormulas.h"
#include "codegen/gpu/kernels/Contraction.h"
#include "codegen/gpu/kernels/Fragments.h"
#include "codegen/gpu/kernels/Generators.h"
#include "dialects/nn/Indexing.h"
#include "dialects/nn/Rewriting.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {
namespace {

constexpr int64_t kWarps = 4, kQueries = kWarps * Fragments::kRows;
constexpr int64_t kHalvesInChunk = kChunkBytes / 2,
                  kStep = Fragments::kChunks * kHalvesInChunk;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Whether nothing but reshapes and casts lead from `from` to `to`.
bool onlyConverts(Value from, Value to) {
  while (to != from) {
    Operation *op = to.getDefiningOp();
    if (!isa_and_present<ReshapeOp>(op) && !isMap(op, Fn::Narrow) &&
        !(isMap(op, Fn::Cast) && isa<FloatType>(elementTypeOf(to))))
      return false;
    to = op->getOperand(0);
  }
  return true;
}

/// What a lane knows of its two queries, from the keys so far.
struct Progress {
  explicit Progress(ValsRef all)
      : largest(all.take_front(2)), total(all.slice(2, 2)),
        results(all.drop_front(4)) {}
  Vals all() const {
    return llvm::to_vector<4>(llvm::concat<const Val>(largest, total, results));
  }

  /// `total` covers only this lane's keys, until the end of a pass.
  Vals largest, total, results;
};

class AttentionGenerator {
public:
  AttentionGenerator(KernelContext &context, MatmulOp first, SoftmaxOp softmax,
                     MatmulOp second)
      : context(context), code(context.code), first(first), softmax(softmax),
        second(second), scores(Product::of(first)),
        fragments{context, *formatOf(context.gpu, scores.operand, false)},
        valueWidth(roundUp(Product::of(second).columns, kStep).value()),
        queryTile{kQueries,
                  roundUp(scores.depth, kStep).value() / kHalvesInChunk} {
    int64_t keys =
        std::min<int64_t>(roundUp(scores.columns, kStep).range().max, 64);
    for (keys = std::max(keys, kStep);; keys /= 2) {
      keyTile = {keys, queryTile.chunks, queryTile.bytes()};
      valueTile = {keys, valueWidth / kHalvesInChunk,
                   keyTile.start + keyTile.bytes()};
      context.sharedBytes =
          std::max(queryTile.bytes() + 2 * bufferBytes(),
                   kQueries * Tiling::pitchOf(valueWidth) * 4);
      if (context.sharedBytes <= context.gpu.sharedBytes || keys % (2 * kStep))
        break;
    }
  }

  void emit() {
    Shape grid = scores.batch;
    grid.push_back(ceilDiv(scores.rows, kQueries));
    context.launch(product(grid), kWarps * kWarpSize);
    batch = delinearize(context.block, grid);
    firstQuery = batch.pop_back_val() * kQueries;
    TileCopier(context, Matrix::of(*context.tensors, first.getInput(), batch),
               queryTile, firstQuery)
        .copy(0, queryTile);

    Vals results =
        onlyConverts(softmax, second.getInput()) ? inOnePass() : inTwoPasses();
    SumTile tile{kQueries, valueWidth};
    context.barrier();
    fragments.store(
        results,
        context.shared(0, code.getF32Type()).advance(warpRow() * tile.pitch()),
        tile.pitch());
    context.barrier();
    tile.finish(context, second, batch, firstQuery, 0);
  }

private:
  int64_t bufferBytes() const { return keyTile.bytes() + valueTile.bytes(); }
  Extent warpRow() const { return context.warp() * Fragments::kRows; }
  Val number(double value) const { return code.get(value, code.getF32Type()); }
  Vals zeros(int64_t columns) const {
    return Vals(columns / Fragments::kColumns,
                number(0).spread(Fragments::kSums));
  }
  Vals nothingYet() const {
    return {number(-kInfinity), number(-kInfinity), number(0), number(0)};
  }
  /// A fragment with each query's value in the places of its sums.
  static Val perQuery(ValsRef two) {
    return joinLanes({two[0], two[0], two[1], two[1]});
  }

  Vals inOnePass() const {
    Vals inits = nothingYet();
    inits.append(zeros(valueWidth));
    Progress end(pass(inits, /*needsValues=*/true,
                      [&](Vals row, const Extent &, const SharedTile &values,
                          ValsRef carried) {
                        Progress progress(carried);
                        exponentiate(row, progress);
                        progress.results = mix(row, values, progress.results);
                        return progress.all();
                      }));
    // With no keys the result is an empty sum.
    Val scale =
        select(code.lessEqual(1, scores.columns), reciprocalTotals(end), 0);
    return llvm::map_to_vector<4>(end.results,
                                  [&](Val sums) { return sums * scale; });
  }

  Vals inTwoPasses() const {
    Progress end(pass(
        nothingYet(), /*needsValues=*/false,
        [&](Vals row, const Extent &, const SharedTile &, ValsRef carried) {
          Progress progress(carried);
          exponentiate(row, progress);
          return progress.all();
        }));
    Val scale = reciprocalTotals(end);
    context.barrier();
    return pass(zeros(valueWidth), /*needsValues=*/true,
                [&](Vals row, const Extent &key, const SharedTile &values,
                    ValsRef sums) {
                  for (Val &x : row)
                    x = flushingExp(x - perQuery(end.largest)) * scale;
                  return mix(through(second.getInput(), softmax, row, key, 0),
                             values, Vals(sums));
                });
  }

  using Step = function_ref<Vals(Vals scores, const Extent &firstKey,
                                 const SharedTile &values, ValsRef carried)>;

  Vals pass(ValsRef inits, bool needsValues, Step step) const {
    auto copy = [&](const Extent &number, const Extent &buffer) {
      auto copyRows = [&](const Matrix &matrix, const SharedTile &tile) {
        TileCopier(context, matrix, tile, number * tile.rows)
            .copy(0, tile.at(buffer * bufferBytes()));
      };
      copyRows(Matrix::of(*context.tensors, first.getWeights(), batch),
               keyTile);
      if (needsValues)
        copyRows(Matrix::of(*context.tensors, second.getWeights(), batch)
                     .transposed(),
                 valueTile);
    };
    Pipeline pipeline{context, ceilDiv(scores.columns, keyTile.rows), 1, 2};
    Vals results = pipeline.run(
        inits, copy, copy,
        [&](const Extent &number, const Extent &buffer, ValsRef carried,
            auto refill) {
          refill();
          Extent key = number * keyTile.rows, offset = buffer * bufferBytes();
          return step(through(softmax.getInput(), first,
                              score(keyTile.at(offset)), key, -kInfinity),
                      key, valueTile.at(offset), carried);
        });
    // Without keys, nothing has waited for the queries.
    if (context.gpu.hasAsyncCopies() && !provesLessEqual(1, scores.columns))
      cuda::AwaitCopiesOp::create(code, 0);
    return results;
  }

  Vals score(const SharedTile &keys) const {
    Vals sums = zeros(keys.rows);
    for (int64_t chunk = 0; chunk < keys.chunks; chunk += Fragments::kChunks) {
      Val queries = fragments.loadRows(queryTile, warpRow(), chunk);
      for (auto [sum, eight] :
           llvm::zip(sums, fragments.loadColumns(keys, 0, keys.rows, chunk)))
        sum = fragments.multiply(queries, eight, sum);
    }
    return sums;
  }

  /// `tensor` as f32, given the fragments `row` of an anchor's result. Keys
  /// past the last give `filler`.
  Vals through(Value tensor, Value anchor, Vals row, const Extent &firstKey,
               double filler) const {
    int64_t width = std::gcd<int64_t>(2, commonFactor(scores.columns));
    Lanes lanes = Lanes::first(code, width, width);
    for (auto [n, fragment] : llvm::enumerate(row)) {
      Vals four;
      for (int64_t i = 0; i < Fragments::kSums; i += width) {
        Extent own =
            firstKey + int64_t(n) * Fragments::kColumns + fragments.columnOf(i);
        Clamped key = clampBelow(code, floorDiv(own, width),
                                 floorDiv(scores.columns, width));
        Shape index = batch;
        index.append(
            {clampBelow(code, firstQuery + warpRow() + fragments.rowOf(i),
                        scores.rows)
                 .index,
             key.index * width + lanes.lane});
        Val x = context.tensors->read(
            tensor,
            reshapeIndex(index, shapeOf(first.getType()), shapeOf(tensor)),
            lanes, {anchor, kernel::extractLanes(fragment, i, width)});
        if (Type type = elementTypeOf(tensor); !type.isF32())
          x = kernel::apply(Fn::Cast, x, type, code.getF32Type());
        for (int64_t lane = 0; lane < width; ++lane)
          four.push_back(select(key.isReal, laneOf(x, lane), filler));
      }
      fragment = joinLanes(four);
    }
    return row;
  }

  /// Replaces scores by their powers, and rescales what went before.
  void exponentiate(Vals &row, Progress &progress) const {
    Vals shift, scale;
    for (int64_t i : {0, 1}) {
      Val before = progress.largest[i], largest = before;
      for (Val fragment : row)
        largest = largestOf(largest, largestOf(laneOf(fragment, 2 * i),
                                               laneOf(fragment, 2 * i + 1)));
      progress.largest[i] = largest = combineInWarp(largest, 4, 1, largestOf);
      shift.push_back(select(equal(largest, -kInfinity), 0, largest));
      scale.push_back(flushingExp(before - shift[i]));
      progress.total[i] = progress.total[i] * scale[i];
    }
    for (Val &fragment : row) {
      fragment = flushingExp(fragment - perQuery(shift));
      for (int64_t i = 0; i < Fragments::kSums; ++i)
        progress.total[i / 2] = progress.total[i / 2] + laneOf(fragment, i);
    }
    for (Val &sums : progress.results)
      sums = sums * perQuery(scale);
  }

  /// It may pass over a NaN, whose power spoils the total anyway.
  static Val largestOf(Val a, Val b) {
    return a.code().make<arith::MaxNumFOp>(a.value(), b.value());
  }

  Val reciprocalTotals(const Progress &end) const {
    return perQuery(llvm::map_to_vector(end.total, [](Val own) {
      return 1 / combineInWarp(own, 4, 1, [](Val a, Val b) { return a + b; });
    }));
  }

  Vals mix(ValsRef weights, const SharedTile &values, Vals sums) const {
    for (int64_t key = 0; key < values.rows; key += kStep) {
      Vals words;
      for (Val fragment : weights.slice(key / Fragments::kColumns, 2))
        for (int64_t i = 0; i < Fragments::kSums; i += 2)
          words.push_back(code.make<cuda::PackOp>(
              fragments.format, laneOf(fragment, i).value(),
              laneOf(fragment, i + 1).value()));
      for (auto [sum, eight] :
           llvm::zip(sums, fragments.loadTransposed(values, key, valueWidth)))
        sum = fragments.multiply(joinLanes(words), eight, sum);
    }
    return sums;
  }

  KernelContext &context;
  Code &code;
  mutable MatmulOp first;
  mutable SoftmaxOp softmax;
  mutable MatmulOp second;
  Product scores;
  Fragments fragments;
  int64_t valueWidth;
  SharedTile queryTile, keyTile{}, valueTile{};
  Shape batch;
  Extent firstQuery;
};

} // namespace

void attention(KernelContext &context, MatmulOp first, SoftmaxOp softmax,
               MatmulOp second) {
  AttentionGenerator(context, first, softmax, second).emit();
}

} // namespace onnxc::gpu
