//===- Staging.cpp - Prepares operands once for many tiles ----------------===//

#include "codegen/cpu/kernels/staging/Staging.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {

std::unique_ptr<Staging> Staging::create(const Contraction &product) {
  switch (product.config.getStaging()) {
  case StagingKind::None:
    return nullptr;
  case StagingKind::Expand:
    return createExpand(product);
  case StagingKind::Widen:
    return createWiden(product);
  case StagingKind::DeferWeights:
    return createDeferWeights(product);
  case StagingKind::DeferInputs:
    return createDeferInputs(product);
  case StagingKind::DeferCenteredInputs:
    return createDeferCenteredInputs(product);
  }
  llvm_unreachable("every kind of staging has a class");
}

Staging::Area Staging::reserve(const Extent &words) {
  return {
      std::exchange(scratchWords, scratchWords + roundUp(words, kLineWords))};
}

Buffer Staging::at(const Area &area, Type element) const {
  Buffer words =
      Buffer(product.context.scratch, code.getI32Type()).advance(area.start);
  return {words.base, element ? element : words.element};
}

void Staging::readWeightsFrom(Tile &tile, const Area &copy) const {
  tile.weightsAt = [weights = at(copy, product.operands.sums),
                    columns = product.tileColumns,
                    lanes = tile.lanes()](const Extent &k, int64_t j) {
    return weights.load(k * columns + j * lanes, lanes);
  };
}

/// A long row takes an odd number of cache lines, so that the rows of a tile
/// fall into different sets of the cache.
static Extent strideOfRows(const Extent &words) {
  return provesLess(words, 4 * kLineWords)
             ? words
             : roundUp(words, kLineWords * 2) + kLineWords;
}

RowStaging::RowStaging(const Contraction &product, const Extent &wordsPerRow)
    : Staging(product), blockRows(min(product.rows, product.config.getBlock() *
                                                        product.tileRows)),
      rowStride(strideOfRows(wordsPerRow)),
      copies(reserve(rowStride * blockRows)) {}

Buffer RowStaging::copyOfRow(const Extent &number) const {
  return at(copies, product.operands.sums).advance(number * rowStride);
}

void RowStaging::selectRows(Tile &tile, ShapeRef, ShapeRef rows,
                            const Extent &first) const {
  tile.depth = {{product.steps() * stepsPerWord(), 1}};
  tile.rows.clear();
  for (const Extent &row : rows)
    tile.rows.push_back(copyOfRow(row - first));
}

/// Visits the words along `axes`, of which the first is step `first`. A run of
/// adjacent words takes vectors of `lanes`, and then ever narrower ones.
static void visitWords(Buffer source, ArrayRef<Axis> axes, int64_t lanes,
                       const Extent &first,
                       function_ref<void(const Extent &, Val)> visit) {
  Code &code = source.base.code();
  int64_t perWord = 4 / byteWidth(source.element);
  if (axes.size() > 1 || (axes.size() == 1 && axes[0].stride != perWord))
    return code.loop(axes[0].size, [&](const Extent &i) {
      visitWords(source.advance(i * axes[0].stride), axes.drop_front(), lanes,
                 first + i * sizeOf(axes.drop_front()), visit);
    });
  Extent done = 0, left = sizeOf(axes);
  for (; lanes >= 1; lanes /= 2) {
    code.loop(floorDiv(left, lanes), [&](const Extent &i) {
      Extent word = done + i * lanes;
      visit(first + word, loadWords(source, word * perWord, lanes));
    });
    done += floorDiv(left, lanes) * lanes;
    left = mod(left, lanes);
  }
}

void RowStaging::forEachWord(ShapeRef batch, const Extent &row,
                             VisitWords visit) const {
  visitWords(product.rowAt(batch, row), product.stepAxes(),
             product.context.lanesOf(product.operands.sums), 0, visit);
}

} // namespace onnxc::cpu
