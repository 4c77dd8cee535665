//===- Staging.cpp - Prepares operands once for many tiles ----------------===//
//
// In words, the scratch memory holds a cache line with the number of the block
// of rows, the weights, and then Split's rows or Defer's offsets.
//
//===----------------------------------------------------------------------===//

#include "codegen/cpu/Staging.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {

constexpr int64_t kLineWords = 16;
constexpr int32_t kEvenBytes = 0x00ff00ff;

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
  if (!target.has("ssse3") || op.overflows() == Overflows::Many)
    return Split;
  return op.overflows() == Overflows::Few ? Defer : None;
}

Buffer Staging::scratchAt(const Extent &words) const {
  return Buffer(stage.scratch, code.getI32Type()).advance(kLineWords + words);
}

/// An odd number of cache lines, so that a tile's rows lie in different sets.
Extent Staging::rowStride() const {
  return roundUp(op.depth * 2, kLineWords * 2) + kLineWords;
}

Extent Staging::scratchBytes(int64_t rows) const {
  if (kind == None)
    return 0;
  Extent words = kLineWords + weightWords() * (kind == Expand ? 1 : 2);
  if (kind == Split)
    words += rowStride() * min(op.rowCount, rows);
  if (kind == Defer)
    words += op.depth * 2;
  return words * 4;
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
      Buffer(scratchAt(at).base, pair).store(0, part);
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
  Val exceeds = code.make<arith::CmpIOp>(arith::CmpIPredicate::ugt,
                                         worst.value(), limit.value());
  return code.make<vector::ReductionOp>(vector::CombiningKind::OR,
                                        exceeds.value());
}

void Staging::deferWeights(Tile &tile) const {
  tile.dot->bounded = true;
  Buffer kept = scratchAt(0), deferred = scratchAt(weightWords());
  Buffer offsets(scratchAt(weightWords() * 2).base, code.getI64Type());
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

void Staging::stageWeights(Tile &tile) const {
  Buffer copy = scratchAt(0);
  if (op.element.isF32())
    copy.element = op.element;
  if (kind == Defer) {
    deferWeights(tile);
  } else if (kind == Split) {
    code.loop(op.depth, [&](const Extent &k) { splitWeights(tile, k); });
    tile.dot = Dot{code.getI16Type(), code.getI16Type()};
    if (op.element.isF32())
      tile.dot.reset();
  } else {
    // Neighbouring steps may share bytes and scales.
    constexpr int64_t kTogether = 4;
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
  tile.weightsAt = [copy, columns = op.columns,
                    lanes = tile.lanes](const Extent &k, int64_t j) {
    return copy.load(k * columns + j * lanes, lanes);
  };
}

void Staging::splitRow(Buffer source, ArrayRef<Axis> axes,
                       Buffer target) const {
  int64_t perWord = 4 / byteWidth(source.element);
  if (axes.size() > 1 || (axes.size() == 1 && axes[0].stride != perWord))
    return code.loop(axes[0].size, [&](const Extent &i) {
      splitRow(source.advance(i * axes[0].stride), axes.drop_front(),
               target.advance(i * sizeOf(axes.drop_front())));
    });
  Extent done = 0, left = sizeOf(axes);
  for (int64_t lanes = stage.lanesOf(op.element); lanes >= 1; lanes /= 2) {
    code.loop(floorDiv(left, lanes), [&](const Extent &i) {
      Extent at = done + i * lanes;
      Val words = loadWords(source, at * perWord, lanes);
      bool isBytes = perWord == 4;
      Buffer to(target.base, op.element);
      to.store(
          at, (isBytes ? words & kEvenBytes : words << 16).bitcast(op.element));
      to.store(at + op.depth,
               (isBytes ? (words >> 8) & kEvenBytes : words & -0x10000)
                   .bitcast(op.element));
    });
    done += floorDiv(left, lanes) * lanes;
    left = mod(left, lanes);
  }
}

void Staging::stageRows(ShapeRef batch, const Extent &first, const Extent &end,
                        const Extent &block) const {
  if (kind != Split)
    return;
  Buffer staged(stage.scratch, code.getI64Type());
  Val isStale = code.choose(
      stage.isFirstItem, [&] { return Vals{stage.isFirstItem}; },
      [&] { return Vals{~equal(staged.load(0), block)}; })[0];
  code.when(isStale, [&] {
    staged.store(0, block);
    code.loopFrom(first, end, op.rowCount, [&](const Extent &row) {
      splitRow(op.rowAt(batch, row), mergeAxes(op.depthAxes()),
               scratchAt(weightWords() * 2 + (row - first) * rowStride()));
    });
  });
}

void Staging::selectRows(Tile &tile, ShapeRef batch, ShapeRef rows,
                         const Extent &first) const {
  if (kind != Split)
    return op.selectRows(tile, batch, rows);
  tile.depth = {{op.depth * 2, 1}};
  tile.rows.clear();
  for (const Extent &row : rows)
    tile.rows.emplace_back(
        scratchAt(weightWords() * 2 + (row - first) * rowStride()).base,
        op.element);
}

} // namespace onnxc::cpu
