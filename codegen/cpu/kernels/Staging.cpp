//===- Staging.cpp - Prepares operands once for many tiles ----------------===//

#include "codegen/cpu/kernels/Staging.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {

/// A deferred input is its row, its step and its word.
constexpr int64_t kEntryWords = 3;
constexpr int32_t kEvenBytes = 0x00ff00ff, kSignBits = ~0x7f7f7f7f;

Staging::Staging(const Stage &stage, const Contraction &op)
    : stage(stage), code(stage.code), op(op), kind(choose(stage, op)) {}

Staging::Kind Staging::choose(const Stage &stage, const Contraction &op) {
  const Target &target = stage.target;
  constexpr int64_t kFewestLanes = 4;
  if (std::min(stage.lanesOf(op.element), op.columns) < kFewestLanes)
    return None;
  if (!op.dot)
    return op.hasComputedWeights() ? Expand : None;
  if (op.dot->left.isBF16())
    return target.halvesPerDot == 1 ? Split : None;
  if (target.integersPerDot != 2 || !op.dot->left.isUnsignedInteger())
    return None;
  if (!target.has("ssse3"))
    return Split;
  constexpr Kind kBySaturation[] = {Split, DeferInputs, DeferMiddleInputs,
                                    DeferWeights, None};
  return kBySaturation[llvm::to_underlying(op.saturation())];
}

//===----------------------------------------------------------------------===//
// The scratch memory
//===----------------------------------------------------------------------===//

/// Long rows take an odd number of cache lines, so that those of a tile lie in
/// different sets.
Extent Staging::rowStride() const {
  Extent words = op.depth * stepsPerWord() + (kind == DeferMiddleInputs);
  return provesLess(words, 4 * kLineWords)
             ? words
             : roundUp(words, kLineWords * 2) + kLineWords;
}

/// With more than these, it is quicker to take every word in two halves.
Extent Staging::mostDeferredInputs() const {
  return floorDiv(blockRows * op.depth, 4);
}

Extent Staging::wordsBefore(Part part) const {
  Extent sizes[End];
  if (copiesWeights())
    sizes[Weights] = weightWords() * (kind == Expand ? 1 : 2) + op.columns;
  if (copiesRows())
    sizes[Rows] = rowStride() * blockRows;
  if (kind == DeferWeights)
    sizes[Deferred] = op.depth * 2;
  if (defersInputs()) {
    sizes[Starts] = blockRows + 1;
    sizes[Deferred] = (mostDeferredInputs() + 1) * kEntryWords;
  }
  return std::accumulate(sizes, sizes + part, Extent());
}

Extent Staging::scratchBytes() const {
  return kind == None ? 0 : wordsBefore(End) * 4;
}

Buffer Staging::scratch(Part part, Type element) const {
  Buffer words =
      Buffer(stage.scratch, code.getI32Type()).advance(wordsBefore(part));
  return {words.base, element ? element : words.element};
}

//===----------------------------------------------------------------------===//
// Weights
//===----------------------------------------------------------------------===//

void Staging::expandWeights(const Tile &tile) const {
  // Neighbouring steps may share bytes and scales.
  constexpr int64_t kTogether = 4;
  Buffer copy = scratch(Weights, op.element);
  auto expand = [&](const Extent &k) {
    for (int64_t j = 0; j < tile.vectors; ++j)
      copy.store(k * op.columns + j * tile.lanes, tile.weightsAt(k, j));
  };
  code.loop(floorDiv(op.depth, kTogether), [&](const Extent &i) {
    for (int64_t step = 0; step < kTogether; ++step)
      expand(i * kTogether + step);
  });
  code.loop(mod(op.depth, kTogether),
            [&](const Extent &i) { expand(op.depth - 1 - i); });
}

/// In lanes of twice an element's width, where shifts extend its sign.
void Staging::splitWeights(const Tile &tile, const Extent &k) const {
  int64_t bits = op.dot->right.getIntOrFloatBitWidth();
  Type pair = code.getIntegerType(bits * 2);
  for (auto [j, source] : llvm::enumerate(tile.weights)) {
    Val both = Buffer(source.advance(k * tile.weightStride).base, pair)
                   .load(0, tile.lanes * 16 / bits);
    Vals parts = {both << bits, both & -(int64_t(1) << bits)};
    if (bits == 8)
      parts = {parts[0] >> bits, both >> bits};
    for (auto [i, part] : llvm::enumerate(parts)) {
      Extent at =
          weightWords() * int64_t(i) + k * op.columns + int64_t(j) * tile.lanes;
      Buffer(scratch(Weights).advance(at).base, pair).store(0, part);
    }
  }
}

/// Unsigned bytes saturate only where two weights sum to more than 128.
static Val maySaturate(const Dot &dot, ValsRef weights) {
  Code &code = weights.front().code();
  Type words = weights.front().type();
  Val worst = code.get(0, words);
  for (Val word : weights)
    for (int32_t pair : {0x00000101, 0x01010000}) {
      Val sum = dot(code.get(pair, words), word, code.get(128, words));
      worst = code.make<arith::MaxUIOp>(worst.value(), sum.value());
    }
  Val limit = code.get(256, words);
  return anyLane(code.make<arith::CmpIOp>(arith::CmpIPredicate::ugt,
                                          worst.value(), limit.value()));
}

void Staging::deferWeights(Tile &tile) const {
  Buffer kept = scratch(Weights), deferred = kept.advance(weightWords());
  Buffer offsets = scratch(Deferred, code.getI64Type());
  kernel::Variable count(code.eval(0));
  code.loop(op.depth, [&](const Extent &k) {
    Vals weights;
    for (int64_t j = 0; j < tile.vectors; ++j)
      weights.push_back(tile.weightsAt(k, j));
    auto store = [&](Buffer target, const Extent &step, int32_t bytes) {
      for (auto [j, word] : llvm::enumerate(weights))
        target.store(step * op.columns + int64_t(j) * tile.lanes, word & bytes);
    };
    store(kept, k, -1);
    code.when(maySaturate(*tile.dot, weights), [&] {
      Extent extra = code.name(count.get(), op.depth);
      store(kept, k, kEvenBytes);
      store(deferred, extra, ~kEvenBytes);
      offsets.store(extra, offsetAlong(mergeAxes(op.depthAxes()), k));
      count.set(extra + 1);
    });
  });
  tile.extra = {code.name(count.get()), offsets, deferred};
}

/// What the sums of each column start with follows its last step.
void Staging::flipWeights(const Tile &tile) const {
  Type words = kernel::withLanes(op.element, tile.lanes);
  Buffer copy = scratch(Weights);
  Vals zeros(tile.vectors, code.get(0, words));
  Vals totals =
      code.loop(op.depth, zeros, [&](const Extent &k, ValsRef before) {
        Vals after;
        for (int64_t j = 0; j < tile.vectors; ++j) {
          Val word = tile.weightsAt(k, j);
          copy.store(k * op.columns + j * tile.lanes, word ^ kSignBits);
          after.push_back(
              (*tile.dot)(code.get(kSignBits, words), word, before[j]));
        }
        return after;
      });
  for (int64_t j = 0; j < tile.vectors; ++j)
    copy.store(weightWords() + j * tile.lanes, totals[j]);
}

void Staging::stageWeights(Tile &tile) const {
  if (kind == Expand) {
    expandWeights(tile);
  } else if (kind == Split) {
    code.loop(op.depth, [&](const Extent &k) { splitWeights(tile, k); });
    tile.dot = Dot{code.getI16Type(), code.getI16Type()};
    if (op.element.isF32())
      tile.dot.reset();
  } else {
    tile.dot->bounded = true;
    if (kind == DeferInputs)
      return;
    if (kind == DeferWeights) {
      deferWeights(tile);
    } else {
      flipWeights(tile);
      std::swap(tile.dot->left, tile.dot->right);
    }
  }
  tile.weightsAt = [copy = scratch(Weights, op.element), columns = op.columns,
                    lanes = tile.lanes](const Extent &k, int64_t j) {
    return copy.load(k * columns + j * lanes, lanes);
  };
}

//===----------------------------------------------------------------------===//
// Rows
//===----------------------------------------------------------------------===//

/// Visits the words along `axes` in vectors of up to `lanes`, each with the
/// step of its first lane.
static void forEachWord(Buffer source, ArrayRef<Axis> axes, int64_t lanes,
                        const Extent &first,
                        function_ref<void(const Extent &k, Val words)> visit) {
  Code &code = source.base.code();
  int64_t perWord = 4 / byteWidth(source.element);
  if (axes.size() > 1 || (axes.size() == 1 && axes[0].stride != perWord))
    return code.loop(axes[0].size, [&](const Extent &i) {
      forEachWord(source.advance(i * axes[0].stride), axes.drop_front(), lanes,
                  first + i * sizeOf(axes.drop_front()), visit);
    });
  Extent done = 0, left = sizeOf(axes);
  for (; lanes >= 1; lanes /= 2) {
    code.loop(floorDiv(left, lanes), [&](const Extent &i) {
      Extent at = done + i * lanes;
      visit(first + at, loadWords(source, at * perWord, lanes));
    });
    done += floorDiv(left, lanes) * lanes;
    left = mod(left, lanes);
  }
}

void Staging::splitRow(ShapeRef batch, const Extent &row, Buffer target) const {
  auto split = [&](const Extent &k, Val words) {
    Vals parts = op.element.isF32()
                     ? Vals{words << 16, words & -0x10000}
                     : Vals{words & kEvenBytes, (words >> 8) & kEvenBytes};
    target.store(k, parts[0].bitcast(op.element));
    target.store(k + op.depth, parts[1].bitcast(op.element));
  };
  forEachWord(op.rowAt(batch, row), mergeAxes(op.depthAxes()),
              stage.lanesOf(op.element), 0, split);
}

/// The sum of each pair of unsigned bytes, in its half of the word.
static Val pairSums(Val words) {
  return (words & kEvenBytes) + ((words >> 8) & kEvenBytes);
}

void Staging::deferInputs(ShapeRef batch, const Extent &row,
                          const Extent &number,
                          const kernel::Variable &count) const {
  bool flips = kind == DeferMiddleInputs;
  auto flipped = [&](Val words) { return flips ? words ^ kSignBits : words; };
  // Any weights are safe with two inputs that sum to less than 256, or once
  // flipped with two that summed to between 128 and 383.
  auto hasLargePair = [&](Val words) {
    Val sums = pairSums(words);
    return anyLane(~equal((flips ? sums + 0x03800380 : sums) & 0x01000100, 0));
  };
  Buffer target = scratch(Rows).advance(number * rowStride());
  auto defer = [&](const Extent &k) {
    Val word = target.load(k);
    code.when(hasLargePair(flipped(word)), [&] {
      Buffer entry = scratch(Deferred).advance(
          minimum(count.get(), mostDeferredInputs()) * kEntryWords);
      entry.store(0, number);
      entry.store(1, k);
      entry.store(2, word & ~kEvenBytes);
      target.store(k, word & kEvenBytes);
      count.set(count.get() + 1);
    });
  };
  kernel::Variable total(code.get(0, op.element));
  auto copy = [&](const Extent &k, Val words) {
    target.store(k, flipped(words));
    if (flips) {
      Val sums = sumLanes(pairSums(words));
      total.set(total.get() + (sums & 0xffff) + (sums >> 16));
    }
    code.when(hasLargePair(words), [&] {
      code.loop(words.lanes(), [&](const Extent &lane) { defer(k + lane); });
    });
  };
  forEachWord(op.rowAt(batch, row), mergeAxes(op.depthAxes()),
              stage.lanesOf(op.element), 0, copy);
  if (flips)
    target.store(op.depth, (total.get() - op.depth * 4 * 128) * -128);
  scratch(Starts).store(number + 1, count.get());
}

void Staging::stageRows(ShapeRef batch, const Extent &first,
                        const Extent &end) const {
  if (kind == Split)
    return code.loopFrom(first, end, op.rowCount, [&](const Extent &row) {
      splitRow(batch, row,
               scratch(Rows, op.element).advance((row - first) * rowStride()));
    });
  kernel::Variable count(code.eval(0));
  scratch(Starts).store(0, 0);
  code.loopFrom(first, end, op.rowCount, [&](const Extent &row) {
    deferInputs(batch, row, row - first, count);
  });
}

Val Staging::isWorthUsing(Val wasStaged, const Extent &rows) const {
  if (!defersInputs())
    return wasStaged;
  return code.choose(
      wasStaged,
      [&] { return Vals{scratch(Starts).load(rows) <= mostDeferredInputs()}; },
      [&] { return Vals{wasStaged}; })[0];
}

void Staging::selectRows(Tile &tile, ShapeRef batch, ShapeRef rows,
                         const Extent &first) const {
  if (!copiesRows())
    return op.selectRows(tile, batch, rows);
  tile.depth = {{op.depth * stepsPerWord(), 1}};
  tile.rows.clear();
  for (const Extent &row : rows)
    tile.rows.push_back(
        scratch(Rows, op.element).advance((row - first) * rowStride()));
  tile.starts.clear();
  if (kind == DeferMiddleInputs)
    for (const Buffer &row : tile.rows)
      for (int64_t j = 0; j < tile.vectors; ++j)
        tile.starts.push_back(row.load(op.depth) + tile.weightsAt(op.depth, j));
}

void Staging::complete(const Tile &tile, Buffer sums, const Extent &row,
                       const Extent &count) const {
  if (!defersInputs())
    return;
  Buffer starts = scratch(Starts);
  code.loopFrom(
      starts.load(row), starts.load(row + count), kUnbounded,
      [&](const Extent &number) {
        Buffer entry = scratch(Deferred).advance(number * kEntryWords);
        Buffer line =
            sums.advance((code.name(entry.load(0)) - row) * op.columns);
        Extent k = code.name(entry.load(1), op.depth);
        Val word = entry.load(2).spread(tile.lanes);
        for (int64_t j = 0; j < tile.vectors; ++j)
          line.store(j * tile.lanes,
                     (*tile.dot)(word, tile.weightsAt(k, j),
                                 line.load(j * tile.lanes, tile.lanes)));
      });
}

} // namespace onnxc::cpu
