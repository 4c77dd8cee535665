//===- SumTile.cpp - Takes a block's sums through the epilogue ------------===//

#include "codegen/gpu/kernels/SumTile.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {

/// A line of shared memory has a sum in each bank, and a chunk has four.
constexpr int64_t kSumsInLine = 32, kSumsInChunk = 4;

/// A row is half a line, or whole lines.
static int64_t pitchOf(const SumTile &tile) {
  return 2 * tile.columns == kSumsInLine
             ? tile.columns
             : roundUp(tile.columns, kSumsInLine).value();
}

int64_t SumTile::bytes() const {
  return slices * rows * pitchOf(*this) * sumBytes;
}

/// Where a sum lies. The chunks of each line are swizzled by an xor, so that no
/// two lanes that access them together need the same bank:
///
/// - fma stores four chunks of two rows at a time, so odd rows flip bit 2;
/// - mma stores two chunks of four rows, so the other two rows flip bit 1;
/// - a thread that loads two chunks leaves every other one to the next load,
///   and eight such threads cover two lines, so odd lines flip bit 0.
static Buffer placeOf(const KernelContext &context, const SumTile &tile,
                      const Extent &row, const Extent &column, Type element) {
  Code &code = context.code;
  Extent offset = row * pitchOf(tile) + column;
  Extent line = floorDiv(offset, kSumsInLine),
         flips = 2 * mod(floorDiv(row, 2), 2) + mod(line, 2);
  if (pitchOf(tile) >= kSumsInLine)
    flips += 4 * mod(row, 2);
  // Constants come last, to be the immediate offsets of a few shared addresses.
  Val inLine = code.eval(mod(offset, kSumsInLine)) ^ flips * kSumsInChunk;
  Val own = inLine + (line - line.constantTerm()) * kSumsInLine;
  Buffer place = context.shared(0, element)
                     .advance(own + line.constantTerm() * kSumsInLine);
  int64_t aligned = std::gcd(commonFactor(column), kSumsInChunk);
  return {place.base, element,
          std::min(aligned * byteWidth(element), kChunkBytes)};
}

void SumTile::store(const KernelContext &context, const Extent &row,
                    const Extent &column, Val sums) const {
  placeOf(context, *this, row, column, sums.elementType()).store(0, sums);
}

static Val load(const KernelContext &context, const SumTile &tile,
                const Extent &row, const Extent &column, int64_t width,
                Type element) {
  if (width <= kSumsInChunk)
    return placeOf(context, tile, row, column, element).load(0, width);
  int64_t half = width / 2;
  Val low = load(context, tile, row, column, half, element),
      high = load(context, tile, row, column + half, half, element);
  return kernel::shuffle(low, high, llvm::to_vector(llvm::seq(width)));
}

void SumTile::drain(const KernelContext &context, const Place &place,
                    Sink sink) const {
  Code &code = context.code;
  int64_t width = context.config.getWidth(),
          unroll = context.config.getUnroll(), vectors = rows * columns / width;
  Lanes lanes = Lanes::first(code, width, width);

  // The tile's vectors are numbered row by row, and dealt out to the threads.
  auto resultAt = [&](const Extent &number) {
    Clamped own = clampBelow(code, number, vectors);
    Shape at = delinearize(own.index, {rows, columns / width});
    Val sum;
    for (int64_t slice = 0; slice < slices; ++slice) {
      Val part = load(context, *this, slice * rows + at[0], at[1] * width,
                      width, place.element);
      sum = sum ? sum + part : part;
    }
    Clamped i = clampBelow(code, place.firstRow + at[0], place.rows);
    Clamped j = clampBelow(code, floorDiv(place.firstColumn, width) + at[1],
                           floorDiv(place.columns, width));
    return Result{place.indexOf(i.index, j.index * width + lanes.lane), sum,
                  own.inRange & i.inRange & j.inRange};
  };
  code.loop(
      ceilDiv(vectors, context.threads * unroll), [&](const Extent &trip) {
        SmallVector<Result> results;
        for (int64_t i = 0; i < unroll; ++i)
          results.push_back(
              resultAt((trip * unroll + i) * context.threads + context.thread));
        sink(results, lanes);
      });
}

void PartialResults::store(const Extent &part, ArrayRef<Result> results,
                           const Lanes &lanes) const {
  for (const Result &result : results)
    buffer.base.code().when(result.inRange, [&] {
      lanes.store(buffer,
                  part * product(shape) + linearize(result.index, shape),
                  result.value);
    });
}

Val PartialResults::load(const Extent &part, ShapeRef index,
                         const Lanes &lanes) const {
  return lanes.load(buffer, part * product(shape) + linearize(index, shape));
}

} // namespace onnxc::gpu
