//===- Attention.cpp - A product, a softmax and a product in one ----------===//
//
// Flash attention. A warp takes 16 queries, and its block passes in tiles over
// the keys that any of its queries sees, with an online softmax:
//
//     for each tile of keys:
//       scores = queries * keys
//       largest = max(largest, scores); rescale total and results to match
//       powers = exp(scores - largest)
//       total += sum(powers); results += powers * values
//     results /= total
//
// The scores never leave the registers. With few queries, the keys are shared
// out instead: each tile among `slices` warps, and all of them among `split`
// blocks (see AttentionPieces.h).
//
// Any work between the softmax and the second product needs the true
// probabilities. Then a first pass finds `largest` and `total`, and a second
// computes the scores again.
//
//===----------------------------------------------------------------------===//

#include "codegen/elemental/RowFormulas.h"
#include "codegen/gpu/kernels/AttentionForm.h"
#include "codegen/gpu/kernels/AttentionPieces.h"
#include "codegen/gpu/kernels/AttentionProducts.h"
#include "codegen/gpu/kernels/Generators.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {
namespace {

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

/// A fragment with each query's value in the places of its sums.
Val perQuery(ValsRef two) {
  return joinLanes({two[0], two[0], two[1], two[1]});
}

/// One step of the online softmax. Replaces the scores by their powers, and
/// updates `progress`. A query's scores lie in four neighbouring lanes.
void exponentiate(Vals &row, Progress &progress) {
  Vals shift, scale;
  for (int64_t i : {0, 1}) {
    Val before = progress.largest[i], largest = before;
    for (Val fragment : row)
      largest = largestOf(largest, largestOf(laneOf(fragment, 2 * i),
                                             laneOf(fragment, 2 * i + 1)));
    progress.largest[i] = largest = combineInWarp(largest, 4, 1, largestOf);
    shift.push_back(shiftFor(largest));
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

class AttentionGenerator {
public:
  AttentionGenerator(KernelContext &context, ArrayRef<Operation *> anchors)
      : context(context), code(context.code), config(context.config),
        shape(anchors), layout(config, shape),
        warp{{context, tensorCoreFormat(context.gpu, shape.operand)
                           .value_or(cuda::Format::TF32)},
             0,
             0,
             config.getColumns() / config.getSlices()} {
    launch();
    form = AttentionForm::create(context, anchors, batch);
  }

  void emit() {
    chooseKeys();
    code.when(code.lessEqual(1, keyCount), [&] {
      TileCopier(context, form->queries(), layout.queries, firstQuery)
          .copy(0, layout.queries);
    });
    Vals results = shape.takesTwoPasses ? inTwoPasses() : inOnePass();
    // The sums take the place of the operands in shared memory.
    context.barrier();
    warp.fragments.store(results, layout.sums,
                         slice * config.getRows() + warp.firstQuery, 0);
    context.barrier();
    if (config.getSplit() == 1)
      storeResults();
    else
      code.when(code.lessEqual(1, keyCount), [&] { storePiece(); });
  }

private:
  void launch() {
    Shape grid = shape.batch;
    grid.append({ceilDiv(shape.queries, config.getRows()), config.getSplit()});
    context.launch(product(grid), layout.threads);
    context.sharedBytes = layout.sharedBytes;
    batch = delinearize(context.block, grid);
    piece = batch.pop_back_val();
    firstQuery = batch.pop_back_val() * config.getRows();
    Shape at =
        delinearize(context.warp(),
                    {config.getSlices(), config.getRows() / Fragments::kRows});
    slice = at[0];
    warp.firstKey = slice * warp.keyCount;
    warp.firstQuery = at[1] * Fragments::kRows;
    for (int64_t i : {0, 1})
      ownQueries[i] = clampBelow(code, firstQuery + rowOf(i), shape.queries);
  }

  /// Where in the block's tile this lane's first or second query is.
  Extent rowOf(int64_t i) const {
    return warp.firstQuery + warp.fragments.rowOf(2 * i);
  }

  /// Narrows the keys to those that some query of the block sees, and then to
  /// the block's piece of those.
  void chooseKeys() {
    keyCount = shape.keys;
    for (int64_t i : {0, 1})
      ownRanges[i] = form->rangeOf(ownQueries[i].index);
    if (!ownRanges[0].empty())
      skipHiddenKeys();
    if (config.getSplit() == 1)
      return;
    constexpr int64_t kUnit = AttentionLayout::kMmaDepth;
    Extent length = kUnit * max(ceilDiv(keyCount, kUnit * config.getSplit()),
                                AttentionLayout::kShortestPiece / kUnit);
    firstKey += piece * length;
    keyCount = nameCount(code.eval(min(keyCount - piece * length, length)));
  }

  Extent nameCount(Val count) const {
    return code.name(maximum(count, 0), shape.keys + 1);
  }

  void skipHiddenKeys() {
    auto least = [](Val a, Val b) { return minimum(a, b); };
    auto most = [](Val a, Val b) { return maximum(a, b); };
    Val begin = code.eval(shape.keys), end = code.eval(0);
    for (int64_t row = 0; row < config.getRows(); row += kWarpSize) {
      Extent query = firstQuery + row + mod(context.lane(), config.getRows());
      Vals range = form->rangeOf(clampBelow(code, query, shape.queries).index);
      begin = least(begin, range[0]);
      end = most(end, range[1]);
    }
    Type i32 = code.getI32Type(), index = code.getIndexType();
    begin = combineInWarp(begin.to(i32), kWarpSize, 1, least).to(index);
    end = combineInWarp(end.to(i32), kWarpSize, 1, most).to(index);
    firstKey = nameCount(begin);
    keyCount = nameCount(end - begin);
  }

  Vals initialProgress() const {
    Val least = code.get(-HUGE_VAL, code.getF32Type()),
        zero = code.get(0, code.getF32Type());
    return {least, least, zero, zero};
  }

  Vals inOnePass() {
    auto step = [&](Vals row, const Extent &, const SharedTile &values,
                    ValsRef carried) {
      Progress progress(carried);
      exponentiate(row, progress);
      progress.results = warp.addWeightedValues(row, values, progress.results);
      return progress.all();
    };
    Vals inits = initialProgress();
    inits.append(zeroFragments(code, layout.sums.columns));
    Progress end = endPass(forEachKeyTile(inits, /*needsValues=*/true, step));
    if (config.getSplit() > 1) {
      storeState(end);
      return end.results;
    }
    auto [factor, isZero] = scalingAt(end);
    return llvm::map_to_vector<4>(end.results, [&](Val sums) {
      return select(isZero, 0, sums * factor);
    });
  }

  Vals inTwoPasses() const {
    auto measure = [&](Vals row, const Extent &, const SharedTile &,
                       ValsRef carried) {
      Progress progress(carried);
      exponentiate(row, progress);
      return progress.all();
    };
    Progress end = endPass(
        forEachKeyTile(initialProgress(), /*needsValues=*/false, measure));
    Val scale = scalingAt(end).factor;
    context.barrier();

    auto weigh = [&](Vals row, const Extent &key, const SharedTile &values,
                     ValsRef sums) {
      for (Val &x : row)
        x = flushingExp(x - perQuery(end.largest)) * scale;
      return warp.addWeightedValues(
          forEachScore(row, key, &AttentionForm::weights, 0), values,
          Vals(sums));
    };
    return forEachKeyTile(zeroFragments(code, layout.sums.columns),
                          /*needsValues=*/true, weigh);
  }

  using Step = function_ref<Vals(Vals scores, const Extent &key,
                                 const SharedTile &values, ValsRef carried)>;

  /// The main loop. `step` gets this warp's scores in each tile, as the
  /// softmax's input, and the number of their first key among the block's.
  Vals forEachKeyTile(ValsRef inits, bool needsValues, Step step) const {
    auto copy = [&](const Extent &number, const Extent &stage) {
      Extent first = firstKey + number * layout.keys.rows,
             end = firstKey + keyCount, offset = stage * layout.stageBytes();
      form->copy(AttentionForm::Keys, first, end, layout.keys.at(offset));
      if (needsValues)
        form->copy(AttentionForm::Values, first, end, layout.values.at(offset));
    };
    auto use = [&](const Extent &number, const Extent &stage, ValsRef carried,
                   function_ref<void()> copyNext) {
      copyNext();
      Extent key = number * layout.keys.rows + warp.firstKey,
             offset = stage * layout.stageBytes();
      Vals row = warp.multiplyKeys(layout.queries, layout.keys.at(offset));
      row = forEachScore(row, key, &AttentionForm::scores, -HUGE_VAL);
      return step(row, key, layout.values.at(offset), carried);
    };
    Pipeline pipeline{context, ceilDiv(keyCount, layout.keys.rows)};
    return pipeline.run(inits, copy, copy, use);
  }

  /// Applies `function` to a row of fragments, whose keys start at the block's
  /// number `start`. Keys that a query does not see give `filler`.
  Vals forEachScore(Vals row, const Extent &start,
                    decltype(&AttentionForm::scores) function,
                    double filler) const {
    int64_t width = form->keysAtOnce();
    Lanes lanes = Lanes::first(code, width, width);
    for (auto [n, fragment] : llvm::enumerate(row)) {
      Vals four;
      for (int64_t i = 0; i < Fragments::kSums; i += width) {
        Extent own = start + int64_t(n) * Fragments::kColumns +
                     warp.fragments.columnOf(i);
        Clamped vector =
            clampBelow(code, floorDiv(own, width), floorDiv(keyCount, width));
        Extent key = firstKey + vector.index * width;
        Val x = ((*form).*function)(kernel::extractLanes(fragment, i, width),
                                    ownQueries[i / 2].index, key + lanes.lane,
                                    lanes);
        Val isSeen = vector.inRange;
        if (ValsRef range = ownRanges[i / 2]; !range.empty())
          isSeen = isSeen & (range[0] <= key) & (range[1] > key);
        for (int64_t lane = 0; lane < width; ++lane)
          four.push_back(select(isSeen, laneOf(x, lane), filler));
      }
      fragment = joinLanes(four);
    }
    return row;
  }

  /// Makes the largest scores and the totals those of all the block's keys.
  Progress endPass(ValsRef carried) const {
    Progress end(carried);
    for (Val &total : end.total)
      total = combineInWarp(total, 4, 1, [](Val a, Val b) { return a + b; });
    if (config.getSlices() > 1)
      joinSlices(end);
    return end;
  }

  /// The warps that share queries tell one another their states.
  void joinSlices(Progress &own) const {
    auto stateOf = [&](const Extent &number, int64_t i) {
      return context.shared(layout.exchangeStart, code.getF32Type())
          .advance(2 * (number * config.getRows() + rowOf(i)));
    };
    for (int64_t i : {0, 1})
      stateOf(slice, i).store(0, joinLanes({own.largest[i], own.total[i]}));
    context.barrier();
    Vals scale;
    for (int64_t i : {0, 1}) {
      Vals states;
      Val largest = own.largest[i];
      for (int64_t number = 0; number < config.getSlices(); ++number) {
        states.push_back(stateOf(number, i).load(0, 2));
        largest = largestOf(largest, laneOf(states.back(), 0));
      }
      Val shift = shiftFor(largest), total = code.get(0, largest.type());
      for (Val state : states)
        total =
            fma(laneOf(state, 1), flushingExp(laneOf(state, 0) - shift), total);
      scale.push_back(flushingExp(own.largest[i] - shift));
      own.largest[i] = largest;
      own.total[i] = total;
    }
    for (Val &sums : own.results)
      sums = sums * perQuery(scale);
  }

  /// As fragments.
  AttentionForm::Scaling scalingAt(const Progress &end) const {
    auto [upper, lower] = std::array{
        form->scalingOf(ownQueries[0].index, end.largest[0], end.total[0]),
        form->scalingOf(ownQueries[1].index, end.largest[1], end.total[1])};
    return {perQuery({upper.factor, lower.factor}),
            perQuery({upper.isZero, lower.isZero})};
  }

  void storeResults() const {
    auto indexOf = [&](const Extent &query, const Extent &column) {
      return form->resultIndex(query, column);
    };
    layout.sums.drain(context,
                      {shape.queries, shape.valueWidth, firstQuery, 0,
                       code.getF32Type(), indexOf},
                      [&](ArrayRef<Result> results, const Lanes &lanes) {
                        context.finish(results, lanes);
                      });
  }

  Shape inBatch(ShapeRef index) const {
    return llvm::to_vector<4>(llvm::concat<const Extent>(batch, index));
  }

  void storeState(const Progress &end) {
    AttentionPieces pieces(context, shape);
    Val leads = code.lessEqual(slice + mod(context.thread, 4), 0);
    for (int64_t i : {0, 1})
      code.when(leads & ownQueries[i].inRange, [&] {
        pieces.stateOf(piece, inBatch(ownQueries[i].index))
            .store(0, joinLanes({end.largest[i], end.total[i]}));
      });
  }

  void storePiece() {
    AttentionPieces pieces(context, shape);
    auto indexOf = [&](const Extent &query, const Extent &column) {
      return inBatch({query, column});
    };
    layout.sums.drain(context,
                      {shape.queries, shape.valueWidth, firstQuery, 0,
                       code.getF32Type(), indexOf},
                      [&](ArrayRef<Result> results, const Lanes &lanes) {
                        pieces.sums.store(piece, results, lanes);
                      });
  }

  KernelContext &context;
  Code &code;
  ConfigAttr config;
  AttentionShape shape;
  AttentionLayout layout;
  AttentionProducts warp;
  std::unique_ptr<AttentionForm> form;
  /// The block's work, and this warp's slice of it.
  Shape batch;
  Extent firstQuery, piece, firstKey, keyCount, slice;
  /// This lane's two queries, and the keys that they see.
  std::array<Clamped, 2> ownQueries;
  std::array<Vals, 2> ownRanges;
};

} // namespace

void attention(KernelContext &context, ArrayRef<Operation *> anchors) {
  if (context.isSequel)
    return joinAttentionPieces(context, anchors);
  AttentionGenerator(context, anchors).emit();
}

} // namespace onnxc::gpu
