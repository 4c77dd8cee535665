//===- Attention.cpp - A product, a softmax and a product in one ----------===//
//
// Flash attention. A warp takes 16 queries, and its block passes over the keys
// and values in tiles, with an online softmax:
//
//     for each tile of keys:
//       scores = queries * keys
//       largest = max(largest, scores); rescale total and results to match
//       powers = exp(scores - largest)
//       total += sum(powers); results += powers * values
//     results /= total
//
// The scores never leave the registers: the sums of the first mma are already
// laid out as the left operand of the second.
//
// Any work between the softmax and the second product needs the true
// probabilities. Then a first pass finds `largest` and `total`, and a second
// computes the scores again.
//
//===----------------------------------------------------------------------===//

#include "codegen/elemental/RowFormulas.h"
#include "codegen/gpu/kernels/BlockLayout.h"
#include "codegen/gpu/kernels/Fragments.h"
#include "codegen/gpu/kernels/Generators.h"
#include "dialects/nn/Indexing.h"
#include "dialects/nn/Rewriting.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {
namespace {

constexpr int64_t kMmaDepth = AttentionLayout::kMmaDepth;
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

/// The state of the online softmax, for the two queries that a lane has sums
/// of.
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
  AttentionGenerator(KernelContext &context, ArrayRef<Operation *> anchors)
      : context(context), code(context.code), first(cast<MatmulOp>(anchors[0])),
        softmax(cast<SoftmaxOp>(anchors[1])),
        second(cast<MatmulOp>(anchors[2])), scores(first), output(second),
        fragments{context, *tensorCoreFormat(context.gpu,
                                             elementTypeOf(first.getInput()))},
        layout(context.config, scores.depth().value(), output.columns.value()) {
  }

  void emit() {
    Shape grid = scores.batch;
    grid.push_back(ceilDiv(scores.rows, layout.queries.rows));
    context.launch(product(grid), layout.threads);
    context.sharedBytes = layout.sharedBytes;
    batch = delinearize(context.block, grid);
    firstQuery = batch.pop_back_val() * layout.queries.rows;
    TileCopier(context, Matrix::of(*context.tensors, first.getInput(), batch),
               layout.queries, firstQuery)
        .copy(0, layout.queries);

    Vals results =
        onlyConverts(softmax, second.getInput()) ? inOnePass() : inTwoPasses();
    context.barrier();
    fragments.store(results, layout.sums, warpRow(), 0);
    context.barrier();
    layout.sums.finish(context, output, batch, firstQuery, 0);
  }

private:
  Extent warpRow() const { return context.warp() * Fragments::kRows; }
  Val number(double value) const { return code.get(value, code.getF32Type()); }
  Vals zeros(int64_t columns) const {
    return Vals(columns / Fragments::kColumns,
                number(0).spread(Fragments::kSums));
  }
  Vals initialProgress() const {
    return {number(-kInfinity), number(-kInfinity), number(0), number(0)};
  }
  /// A fragment with each query's value in the places of its sums.
  static Val perQuery(ValsRef two) {
    return joinLanes({two[0], two[0], two[1], two[1]});
  }

  Vals inOnePass() const {
    auto step = [&](Vals row, const Extent &, const SharedTile &values,
                    ValsRef carried) {
      Progress progress(carried);
      exponentiate(row, progress);
      progress.results = addWeightedValues(row, values, progress.results);
      return progress.all();
    };
    Vals inits = initialProgress();
    inits.append(zeros(layout.sums.columns));
    Progress end(forEachKeyTile(inits, /*needsValues=*/true, step));
    // With no keys the result is an empty sum.
    Val scale =
        select(code.lessEqual(1, scores.columns), reciprocalTotals(end), 0);
    return llvm::map_to_vector<4>(end.results,
                                  [&](Val sums) { return sums * scale; });
  }

  Vals inTwoPasses() const {
    auto measure = [&](Vals row, const Extent &, const SharedTile &,
                       ValsRef carried) {
      Progress progress(carried);
      exponentiate(row, progress);
      return progress.all();
    };
    Progress end(
        forEachKeyTile(initialProgress(), /*needsValues=*/false, measure));
    Val scale = reciprocalTotals(end);
    context.barrier();

    auto weigh = [&](Vals row, const Extent &key, const SharedTile &values,
                     ValsRef sums) {
      for (Val &x : row)
        x = flushingExp(x - perQuery(end.largest)) * scale;
      Vals weights = applyEpilogue(second.getInput(), softmax, row, key, 0);
      return addWeightedValues(weights, values, Vals(sums));
    };
    return forEachKeyTile(zeros(layout.sums.columns), /*needsValues=*/true,
                          weigh);
  }

  using Step = function_ref<Vals(Vals scores, const Extent &firstKey,
                                 const SharedTile &values, ValsRef carried)>;

  /// The main loop. `step` gets each tile's scores, as the softmax's input.
  Vals forEachKeyTile(ValsRef inits, bool needsValues, Step step) const {
    auto copy = [&](const Extent &number, const Extent &stage) {
      auto copyRows = [&](const Matrix &matrix, const SharedTile &tile) {
        TileCopier(context, matrix, tile, number * tile.rows)
            .copy(0, tile.at(stage * layout.stageBytes()));
      };
      copyRows(Matrix::of(*context.tensors, first.getWeights(), batch),
               layout.keys);
      if (needsValues)
        copyRows(Matrix::of(*context.tensors, second.getWeights(), batch)
                     .transposed(),
                 layout.values);
    };
    auto use = [&](const Extent &number, const Extent &stage, ValsRef carried,
                   function_ref<void()> copyNext) {
      copyNext();
      Extent key = number * layout.keys.rows,
             offset = stage * layout.stageBytes();
      Vals row = multiplyKeys(layout.keys.at(offset));
      row = applyEpilogue(softmax.getInput(), first, row, key, -kInfinity);
      return step(row, key, layout.values.at(offset), carried);
    };
    Pipeline pipeline{context, ceilDiv(scores.columns, layout.keys.rows)};
    Vals results = pipeline.run(inits, copy, copy, use);
    // Without keys, nothing has waited for the queries.
    if (context.gpu.hasAsyncCopies() && !provesLessEqual(1, scores.columns))
      cuda::AwaitCopiesOp::create(code, 0);
    return results;
  }

  /// This warp's queries times `keys`, as a row of fragments.
  Vals multiplyKeys(const SharedTile &keys) const {
    Vals sums = zeros(keys.rows);
    for (int64_t chunk = 0; chunk < keys.chunks; chunk += Fragments::kChunks) {
      Val queries = fragments.loadRows(layout.queries, warpRow(), chunk);
      for (auto [sum, eight] :
           llvm::zip(sums, fragments.loadColumns(keys, 0, keys.rows, chunk)))
        sum = fragments.multiply(queries, eight, sum);
    }
    return sums;
  }

  /// Takes a row of fragments of `anchor` through the elementwise work, such as
  /// a mask, that leads to `tensor`. Keys past the last give `filler`.
  Vals applyEpilogue(Value tensor, Value anchor, Vals row,
                     const Extent &firstKey, double filler) const {
    // A lane's sums come in pairs, which are vectors if the keys are even.
    int64_t width = std::gcd<int64_t>(2, commonFactor(scores.columns));
    Lanes lanes = Lanes::first(code, width, width);
    for (auto [n, fragment] : llvm::enumerate(row)) {
      Vals four;
      for (int64_t i = 0; i < Fragments::kSums; i += width) {
        Extent own =
            firstKey + int64_t(n) * Fragments::kColumns + fragments.columnOf(i);
        Clamped key = clampBelow(code, floorDiv(own, width),
                                 floorDiv(scores.columns, width));
        Clamped query = clampBelow(
            code, firstQuery + warpRow() + fragments.rowOf(i), scores.rows);
        Shape index = scores.resultIndex(batch, query.index,
                                         key.index * width + lanes.lane);
        Val x = context.tensors->read(
            tensor,
            reshapeIndex(index, shapeOf(first.getType()), shapeOf(tensor)),
            lanes, {anchor, kernel::extractLanes(fragment, i, width)});
        if (Type type = elementTypeOf(tensor); !type.isF32())
          x = kernel::apply(Fn::Cast, x, type, code.getF32Type());
        for (int64_t lane = 0; lane < width; ++lane)
          four.push_back(select(key.inRange, laneOf(x, lane), filler));
      }
      fragment = joinLanes(four);
    }
    return row;
  }

  /// One step of the online softmax. Replaces the scores by their powers, and
  /// updates `progress`. A query's scores lie in four neighbouring lanes.
  void exponentiate(Vals &row, Progress &progress) const {
    Vals shift, scale;
    for (int64_t i : {0, 1}) {
      Val before = progress.largest[i], largest = before;
      for (Val fragment : row)
        largest = largestOf(largest, largestOf(laneOf(fragment, 2 * i),
                                               laneOf(fragment, 2 * i + 1)));
      progress.largest[i] = largest = combineInWarp(largest, 4, 1, largestOf);
      // While all keys are masked, subtracting -inf would give NaN.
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

  /// This ignores NaN, which still reaches the total through its power.
  static Val largestOf(Val a, Val b) {
    return a.code().make<arith::MaxNumFOp>(a.value(), b.value());
  }

  Val reciprocalTotals(const Progress &end) const {
    return perQuery(llvm::map_to_vector(end.total, [](Val own) {
      return 1 / combineInWarp(own, 4, 1, [](Val a, Val b) { return a + b; });
    }));
  }

  /// Rounds a row of fragments to halves, and adds their product with `values`.
  Vals addWeightedValues(ValsRef weights, const SharedTile &values,
                         Vals sums) const {
    for (int64_t key = 0; key < values.rows; key += kMmaDepth) {
      Vals words;
      for (Val fragment : weights.slice(key / Fragments::kColumns, 2))
        for (int64_t i = 0; i < Fragments::kSums; i += 2)
          words.push_back(code.make<cuda::PackOp>(
              fragments.format, laneOf(fragment, i).value(),
              laneOf(fragment, i + 1).value()));
      for (auto [sum, eight] :
           llvm::zip(sums, fragments.loadTransposed(values, key,
                                                    layout.sums.columns)))
        sum = fragments.multiply(joinLanes(words), eight, sum);
    }
    return sums;
  }

  KernelContext &context;
  Code &code;
  mutable MatmulOp first;
  mutable SoftmaxOp softmax;
  mutable MatmulOp second;
  Product scores, output;
  Fragments fragments;
  AttentionLayout layout;
  Shape batch;
  Extent firstQuery;
};

} // namespace

void attention(KernelContext &context, ArrayRef<Operation *> anchors) {
  AttentionGenerator(context, anchors).emit();
}

} // namespace onnxc::gpu
