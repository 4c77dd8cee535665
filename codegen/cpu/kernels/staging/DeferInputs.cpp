//===- DeferInputs.cpp - Sets aside inputs that could saturate ------------===//
//
// x86's pmaddubsw adds two neighbouring products of bytes in 16 bits, and
// saturates. One product alone always fits, and whatever the weights, so do two
// whose unsigned inputs sum to less than 256.
//
// These stagings suit inputs that are seldom larger. As the rows are copied, a
// word that has such a pair keeps only its even bytes. Its odd bytes go onto a
// list, whose products are added once the tile is done.
//
//===----------------------------------------------------------------------===//

#include "codegen/cpu/kernels/staging/Staging.h"
#include "codegen/cpu/microkernels/WordDot.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {
namespace {

/// The sum of each pair of unsigned bytes, in its half of the word.
Val pairSums(Val words) {
  return (words & kEvenBytes) + ((words >> 8) & kEvenBytes);
}

/// Whether bit 8 is set in either half of any word.
Val anyHasBit8(Val halves) { return anyLane(~equal(halves & 0x01000100, 0)); }

/// For inputs that are mostly small, as they are after a ReLU.
class DeferInputs : public RowStaging {
public:
  explicit DeferInputs(const Contraction &product, int64_t extraWords = 0)
      : RowStaging(product, product.steps() + extraWords),
        dot{product.operands.input, product.operands.weights, /*bounded=*/true},
        mostEntries(floorDiv(blockRows * product.steps(), kWordsPerEntry)),
        firstEntries(reserve(blockRows + 1)),
        entries(reserve((mostEntries + 1) * kEntryWords)) {}

  void stageRows(ShapeRef batch, const Extent &first,
                 const Extent &end) const override {
    kernel::Variable count(code.eval(0));
    at(firstEntries).store(0, 0);
    code.loopFrom(first, end, product.rows, [&](const Extent &row) {
      stageRow(batch, row, row - first, count);
      // At this rate the list would overflow, so the rest is not worth a look.
      Extent allowed = floorDiv((row - first + kGraceRows) * product.steps(),
                                kWordsPerEntry);
      count.set(select(count.get() > allowed, code.eval(mostEntries + 1),
                       count.get()));
      at(firstEntries).store(row - first + 1, count.get());
    });
  }

  Val isUsable(Val wasStaged, const Extent &rows) const override {
    return code.choose(
        wasStaged,
        [&] { return Vals{at(firstEntries).load(rows) <= mostEntries}; },
        [&] { return Vals{wasStaged}; })[0];
  }

  void stageWeights(Tile &tile) override {
    tile.microkernel = wordDot(dot, tile.lanes());
  }

  void complete(const Tile &tile, Buffer sums, const Extent &row,
                const Extent &count) const override {
    auto addEntry = [&](const Extent &number) {
      Buffer entry = at(entries).advance(number * kEntryWords);
      Buffer line = sums.advance((code.name(entry.load(kRow)) - row) *
                                 product.tileColumns);
      Extent k = code.name(entry.load(kStep), product.steps());
      int64_t lanes = tile.lanes();
      Val word = entry.load(kOddBytes).spread(lanes);
      for (int64_t j = 0; j < tile.vectors; ++j)
        line.store(j * lanes,
                   tile.microkernel->multiply(word, tile.weightsAt(k, j),
                                              line.load(j * lanes, lanes)));
    };
    code.loopFrom(at(firstEntries).load(row),
                  at(firstEntries).load(row + count), kUnbounded, addEntry);
  }

protected:
  /// The words of an entry in the list.
  static constexpr int64_t kRow = 0, kStep = 1, kOddBytes = 2, kEntryWords = 3;

  /// The form in which words are staged. Applied twice, it changes nothing.
  virtual Val recode(Val words) const { return words; }
  /// Whether any pair of bytes in the input's `words` could saturate.
  virtual Val hasLargePair(Val words) const {
    return anyHasBit8(pairSums(words));
  }

  /// Copies `row` of the input, which is the block's `number`th.
  virtual void stageRow(ShapeRef batch, const Extent &row, const Extent &number,
                        const kernel::Variable &count) const {
    forEachWord(batch, row, [&](const Extent &k, Val words) {
      stageWords(number, k, words, count);
    });
  }

  /// Copies a vector of words. Only if one is large are they looked at singly,
  /// and not once the list has overflowed, since the copy is then of no use.
  void stageWords(const Extent &number, const Extent &k, Val words,
                  const kernel::Variable &count) const {
    copyOfRow(number).store(k, recode(words));
    code.when(hasLargePair(words) & (count.get() <= mostEntries), [&] {
      code.loop(words.lanes(), [&](const Extent &lane) {
        deferIfLarge(number, k + lane, count);
      });
    });
  }

  Dot dot;

private:
  void deferIfLarge(const Extent &number, const Extent &k,
                    const kernel::Variable &count) const {
    Val word = copyOfRow(number).load(k);
    code.when(hasLargePair(recode(word)), [&] {
      // Once the list is full, further entries are only counted.
      Buffer entry =
          at(entries).advance(minimum(count.get(), mostEntries) * kEntryWords);
      entry.store(kRow, number);
      entry.store(kStep, k);
      entry.store(kOddBytes, word & ~kEvenBytes);
      copyOfRow(number).store(k, word & kEvenBytes);
      count.set(count.get() + 1);
    });
  }

  /// With more entries than one in so many words, the plain microkernel is
  /// quicker.
  static constexpr int64_t kWordsPerEntry = 4, kGraceRows = 4;

  Extent mostEntries;
  /// For each row the number of its first entry, and the list itself.
  Area firstEntries, entries;
};

/// For inputs that are mostly near 128. Flipping the top bit of each byte makes
/// the inputs signed and small, and the weights unsigned:
///
///     x * w = (x - 128) * (w + 128)  -  128 * (x - 128)  +  128 * w
///
/// The second term is summed for each row, and the third for each column. Each
/// total is stored after the last step, and the tile's sums start from them.
class DeferCenteredInputs : public DeferInputs {
public:
  explicit DeferCenteredInputs(const Contraction &product)
      : DeferInputs(product, /*extraWords=*/1),
        flippedWeights(reserve(weightWords() + product.tileColumns)) {}

  void stageWeights(Tile &tile) override {
    int64_t lanes = tile.lanes();
    Type words = kernel::withLanes(code.getI32Type(), lanes);
    auto store = [&](const Extent &k, int64_t j, Val value) {
      at(flippedWeights).store(k * product.tileColumns + j * lanes, value);
    };
    auto flipStep = [&](const Extent &k, ValsRef before) {
      Vals totals;
      for (int64_t j = 0; j < tile.vectors; ++j) {
        Val weights = tile.weightsAt(k, j);
        store(k, j, weights ^ kTopBits);
        totals.push_back(dot(code.get(kTopBits, words), weights, before[j]));
      }
      return totals;
    };
    Vals totals = code.loop(product.steps(),
                            Vals(tile.vectors, code.get(0, words)), flipStep);
    for (int64_t j = 0; j < tile.vectors; ++j)
      store(product.steps(), j, totals[j]);
    tile.microkernel = wordDot({dot.right, dot.left, dot.bounded}, lanes);
    readWeightsFrom(tile, flippedWeights);
  }

  Vals sum(const Tile &tile) const override {
    Vals starts;
    for (const Buffer &row : tile.rows)
      for (int64_t j = 0; j < tile.vectors; ++j)
        starts.push_back(row.load(product.steps()) +
                         tile.weightsAt(product.steps(), j));
    return tile.accumulate(starts);
  }

private:
  /// Each byte is 128.
  static constexpr int32_t kTopBits = ~0x7f7f7f7f;

  Val recode(Val words) const override { return words ^ kTopBits; }

  /// A pair is safe if it sums to between 128 and 383. Adding 0x380 takes just
  /// those sums to the numbers from 0x400 to 0x4ff, whose bit 8 is clear.
  Val hasLargePair(Val words) const override {
    return anyHasBit8(pairSums(words) + 0x03800380);
  }

  void stageRow(ShapeRef batch, const Extent &row, const Extent &number,
                const kernel::Variable &count) const override {
    kernel::Variable total(code.get(0, code.getI32Type()));
    forEachWord(batch, row, [&](const Extent &k, Val words) {
      Val halves = sumLanes(pairSums(words));
      total.set(total.get() + (halves & 0xffff) + (halves >> 16));
      stageWords(number, k, words, count);
    });
    copyOfRow(number).store(product.steps(),
                            (total.get() - product.depth() * 128) * -128);
  }

  Area flippedWeights;
};

} // namespace

std::unique_ptr<Staging> createDeferInputs(const Contraction &product) {
  return std::make_unique<DeferInputs>(product);
}

std::unique_ptr<Staging> createDeferCenteredInputs(const Contraction &product) {
  return std::make_unique<DeferCenteredInputs>(product);
}

} // namespace onnxc::cpu
