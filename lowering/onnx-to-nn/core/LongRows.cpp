//===- LongRows.cpp - Scans and sorts with many threads for a row ---------===//

#include "lowering/onnx-to-nn/core/LongRows.h"

namespace onnxc::lowering {

using kernel::Vals;
using kernel::ValsRef;

//===----------------------------------------------------------------------===//
// Scans
//
// A row is cut into pieces. For running sums, and pieces of three:
//
//     row        1 2 3   4  5  6   7  8
//     totals       6       15              of all pieces but the last
//     carries      6       21              the scan of those, likewise
//     result     1 3 6  10 15 21  28 36    each piece starts from its carry
//
// A row of one piece has no totals, so only the last routine has any items.
//===----------------------------------------------------------------------===//

using Combine = function_ref<Val(Val, Val)>;
constexpr int64_t kPiece = 32;

/// Here and below, `x` is [outer, length, inner] and is scanned along `length`.
static Tensor totalsOfPieces(Tensor x, Combine combine) {
  Shape shape = x.shape();
  shape[1] = floorDiv(max(shape[1] - 1, 0), kPiece);
  auto body = [&](RoutineScope &s) {
    Shape at = delinearize(s.item, shape);
    at[1] *= kPiece;
    Buffer piece = s.inputs[0].advance(linearize(at, x.shape()));
    Vals total = s.code.loop(
        kPiece - 1, piece.load(0), [&](const Extent &i, ValsRef before) {
          return Vals{combine(before[0], piece.load((i + 1) * shape[2]))};
        });
    s.outputs[0].store(s.item, total[0]);
  };
  return routine(x.builder(), {x}, {tensorType(shape, x.elementType())},
                 product(shape), body)[0];
}

/// Without `carries`, a row is one piece.
static Tensor scanPieces(Tensor x, Tensor carries, Combine combine) {
  Extent length = x.dim(1), inner = x.dim(2), piece = carries ? kPiece : length;
  Shape pieces = x.shape();
  pieces[1] = carries ? ceilDiv(length, kPiece) : min(length, 1);
  auto body = [&](RoutineScope &s) {
    Shape at = delinearize(s.item, pieces);
    Extent start = linearize({at[0], at[1] * piece, at[2]}, x.shape());
    Buffer input = s.inputs[0].advance(start),
           output = s.outputs[0].advance(start);
    Variable total(input.load(0));
    if (carries)
      s.code.when(s.code.lessEqual(1, at[1]), [&] {
        Extent before = linearize({at[0], at[1] - 1, at[2]}, carries.shape());
        total.set(combine(s.inputs[1].load(before), total.get()));
      });
    output.store(0, total.get());
    Extent rest = max(min(piece, length - at[1] * piece) - 1, 0);
    s.code.loop(rest, [&](const Extent &i) {
      total.set(combine(total.get(), input.load((i + 1) * inner)));
      output.store((i + 1) * inner, total.get());
    });
  };
  return routine(x.builder(), carries ? Tensors{x, carries} : Tensors{x},
                 {typeOf(x)}, product(pieces), body)[0];
}

static Tensor scanWithin(int64_t levels, Tensor x, Combine combine) {
  Tensor carries;
  if (levels > 0 && !provesLessEqual(x.dim(1), 2 * kPiece))
    carries = scanWithin(levels - 1, totalsOfPieces(x, combine), combine);
  return scanPieces(x, carries, combine);
}

Tensor scanInParallel(Tensor x, int64_t axis, Combine combine) {
  // These leave a million elements with one piece of carries.
  constexpr int64_t kMostLevels = 3;
  if (x.count() == 0)
    return x;
  Shape shape = x.shape();
  Extent outer = product(ShapeRef(shape).take_front(axis)),
         inner = product(ShapeRef(shape).drop_front(axis + 1));
  int64_t levels =
      provesLessEqual(kRowsToFillGpu, outer * inner) ? 0 : kMostLevels;
  return reshape(
      scanWithin(levels, reshape(x, {outer, shape[axis], inner}), combine),
      shape);
}

Tensors compactInParallel(Tensor mask) {
  Builder &b = mask.builder();
  Extent count = mask.count();
  // How many elements before each are true, and last how many are in all.
  Tensor before = cumulativeSum(padAxis(toI32(flatten(mask)), 0, 1, 0), 0,
                                RowThreads::Many);
  auto body = [&](RoutineScope &s) {
    Val place = s.inputs[0].load(s.item);
    s.code.when(place < s.inputs[0].load(s.item + 1),
                [&] { s.outputs[0].store(place, s.item); });
  };
  Type list = tensorType({count}, b.getI64Type());
  return {routine(b, {before}, {list}, count, body)[0],
          toI64(pick(before, 0, count))};
}

//===----------------------------------------------------------------------===//
// Sorting
//
// A merge sort, whose passes each merge 16 sorted runs into one. An element's
// place in the merged run is the number of elements that come before it, and a
// binary search in each of the 16 runs counts those. Only the first `count` of
// a run are kept, so for a small count each pass has far less work than the
// last.
//===----------------------------------------------------------------------===//

namespace {
/// Rows of `length` elements, as sorted runs that each cover `span` of them.
struct Runs {
  Extent count() const { return positions.dim(1); }
  Extent kept() const { return positions.dim(2); }
  Extent keptOf(const Extent &run) const {
    return min(kept(), length - run * span);
  }

  /// [rows, runs, kept]
  Tensor positions;
  Extent length;
  int64_t span;
};
} // namespace

/// Merges `runs` into a tensor of the shape `merged`, `ways` of them at a time.
static Tensor merge(const Runs &runs, const Extent &ways, ShapeRef merged,
                    Tensors inputs, Precedes precedes) {
  Builder &b = runs.positions.builder();
  Shape shape = runs.positions.shape();
  // A run of one element needs no memory.
  if (runs.span > 1)
    inputs.push_back(runs.positions);
  auto body = [&](RoutineScope &s) {
    Shape at = delinearize(s.item, shape);
    auto entry = [&](const Extent &run, const Arg &i) {
      if (runs.span == 1)
        return s.code.get(run, b.getI64Type());
      return s.inputs.back().advance(linearize({at[0], run, 0}, shape)).load(i);
    };
    s.code.when(s.code.lessEqual(at[2] + 1, runs.keptOf(at[1])), [&] {
      Val own = entry(at[1], at[2]);
      Extent group = merged[1] == 1 ? 0 : floorDiv(at[1], ways);
      Variable place(s.code.eval(0));
      auto countBefore = [&](const Extent &run) {
        increment(place, lowerBound(s.code.eval(runs.keptOf(run)), [&](Val i) {
                    return precedes(s, at[0], entry(run, i), own);
                  }));
      };
      s.code.loopFrom(group * ways, min((group + 1) * ways, runs.count()),
                      runs.count(), countBefore);
      Buffer target =
          s.outputs[0].advance(linearize({at[0], group, 0}, merged));
      s.code.when(place.get() < merged[2],
                  [&] { target.store(place.get(), own); });
    });
  };
  return routine(b, inputs, {tensorType(merged, b.getI64Type())},
                 product(shape), body)[0];
}

Tensor sortInParallel(TensorsRef inputs, const Extent &rows,
                      const Extent &length, const Extent &count,
                      Precedes precedes) {
  constexpr int64_t kWays = 16, kLongestSpan = 1 << 16;
  Builder &b = inputs.front().builder();
  if (rows * count == 0)
    return b.full({rows, count}, 0, b.getI64Type());
  Runs runs{b.iota({rows, length, min(count, 1)}, 1), length, 1};
  while (runs.span < kLongestSpan &&
         !provesLessEqual(length, runs.span * kWays)) {
    int64_t span = runs.span * kWays;
    Shape merged = {rows, ceilDiv(length, span), min(count, span)};
    runs = {merge(runs, kWays, merged, Tensors(inputs), precedes), length,
            span};
  }
  return squeeze(
      merge(runs, runs.count(), {rows, 1, count}, Tensors(inputs), precedes),
      1);
}

} // namespace onnxc::lowering
