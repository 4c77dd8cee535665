//===- Tile.cpp - The register tile of every contraction ------------------===//

#include "codegen/cpu/microkernels/Tile.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {

/// A loop's body has about this many FMAs, which hides the loop's own cost.
constexpr int64_t kProductsPerTrip = 48;

Axes mergeAxes(ArrayRef<Axis> axes) {
  Axes merged;
  for (const Axis &axis : axes) {
    if (axis.size == 1)
      continue;
    if (!merged.empty() && merged.back().stride == axis.size * axis.stride)
      merged.back() = {merged.back().size * axis.size, axis.stride};
    else
      merged.push_back(axis);
  }
  return merged;
}

Extent sizeOf(ArrayRef<Axis> axes) {
  Extent size = 1;
  for (const Axis &axis : axes)
    size *= axis.size;
  return size;
}

Extent offsetAlong(ArrayRef<Axis> axes, const Extent &position) {
  Shape sizes =
      llvm::map_to_vector<4>(axes, [](auto &axis) { return axis.size; });
  Extent offset = 0;
  for (auto [axis, index] : llvm::zip(axes, delinearize(position, sizes)))
    offset += index * axis.stride;
  return offset;
}

Val Dot::operator()(Val a, Val b, Val sums) const {
  if (right.isUnsignedInteger())
    return Dot{right, left, bounded}(b, a, sums);
  return a.code().make<kernel::DotOp>(sums.type(), a.value(), b.value(),
                                      sums.value(), left, right, bounded);
}

Val loadWords(Buffer buffer, const Extent &offset, int64_t lanes) {
  Type word = buffer.base.code().getI32Type();
  return Buffer(buffer.advance(offset).base, word, byteWidth(buffer.element))
      .load(0, lanes);
}

namespace {
struct TileLoops {
  explicit TileLoops(const Tile &tile)
      : tile(tile), code(tile.rows.front().base.code()), lanes(tile.lanes),
        vectors(tile.vectors) {
    int64_t products = vectors * std::ssize(tile.rows);
    unroll =
        lanes == 1 ? 1 : std::clamp<int64_t>(kProductsPerTrip / products, 1, 4);
    // Two computed weights may share a byte.
    if (tile.weights.empty())
      unroll += unroll % 2;
  }

  /// One step, which is `offset` into each row.
  void step(function_ref<Val(int64_t)> weightsAt, const Extent &offset,
            Vals &sums) const {
    Vals weights = llvm::map_to_vector<4>(llvm::seq(vectors), weightsAt);
    Val *sum = sums.begin();
    for (const Buffer &row : tile.rows) {
      Val x = (tile.dot ? loadWords(row, offset)
                        : row.load(offset, tile.alongDepth ? lanes : 1))
                  .spread(lanes);
      for (Val weight : weights) {
        *sum = tile.dot ? (*tile.dot)(x, weight.spread(lanes), *sum)
                        : fma(x, weight, *sum);
        ++sum;
      }
    }
  }

  Vals extraSteps(ValsRef sums) const {
    const Tile::Extra &extra = tile.extra;
    return code.loop(extra.count, sums, [&](const Extent &i, ValsRef sums) {
      Vals next(sums);
      step(
          [&](int64_t j) {
            return extra.weights.load((i * vectors + j) * lanes, lanes);
          },
          code.name(extra.offsets.load(i)), next);
      return next;
    });
  }

  /// `count` steps along `axes` with no loop.
  Vals steps(ArrayRef<Axis> axes, int64_t count, const Extent &k,
             const Extent &offset, Vals sums) const {
    for (const Buffer &ahead : tile.ahead)
      for (int64_t byte = 0; byte < count * tile.aheadBytes; byte += kCacheLine)
        ahead.prefetch(k * tile.aheadBytes + byte);
    for (int64_t i = 0; i < count; ++i)
      step([&](int64_t j) { return tile.weightsAt(k + i, j); },
           offset + offsetAlong(axes, i), sums);
    return sums;
  }

  Vals nest(ArrayRef<Axis> axes, const Extent &k, const Extent &offset,
            ValsRef sums) const {
    Extent size = sizeOf(axes);
    if (size.isConstant() && size.value() <= unroll * 2 + 1)
      return steps(axes, size.value(), k, offset, Vals(sums));
    const Axis &axis = axes.front();
    if (axes.size() > 1)
      return code.loop(axis.size, sums, [&](const Extent &i, ValsRef sums) {
        return nest(axes.drop_front(), k + i * sizeOf(axes.drop_front()),
                    offset + i * axis.stride, sums);
      });
    auto stepsFrom = [&](const Extent &first, int64_t count, ValsRef sums) {
      return steps(axis, count, k + first, offset + first * axis.stride,
                   Vals(sums));
    };
    Extent trips = floorDiv(size, unroll);
    Vals most = code.loop(trips, sums, [&](const Extent &i, ValsRef sums) {
      return stepsFrom(i * unroll, unroll, sums);
    });
    return code.loop(mod(size, unroll), most,
                     [&](const Extent &i, ValsRef sums) {
                       return stepsFrom(trips * unroll + i, 1, sums);
                     });
  }

  const Tile &tile;
  Code &code;
  int64_t lanes, vectors, unroll;
};
} // namespace

Tile::Tile(const Panels &panels, const Extent &first, int64_t columns,
           int64_t registerLanes)
    : depth({{panels.depth, 1}}),
      lanes(panels.width == 1 ? 1 : std::min(registerLanes, columns)),
      vectors(columns / lanes) {
  Shape panelOf, columnOf;
  for (int64_t j = 0; j < columns; j += lanes) {
    panelOf.push_back(floorDiv(first + j, panels.width));
    if (j >= std::gcd(columns, panels.width))
      panelOf.back() = min(panelOf.back(), panels.count - 1);
    columnOf.push_back(mod(first + j, panels.width));
  }
  if (panels.compute) {
    weightsAt = [=, lanes = lanes](const Extent &k, int64_t j) {
      return panels.compute(panelOf[j], k, columnOf[j], lanes);
    };
    return;
  }
  weightStride = panels.strides[1];
  for (auto [panel, column] : llvm::zip(panelOf, columnOf))
    weights.push_back(panels.buffer.advance(panel * panels.strides[0] +
                                            column * panels.strides[2]));
  weightsAt = [starts = weights, strides = panels.strides,
               lanes = lanes](const Extent &k, int64_t j) {
    Lanes all = Lanes::first(starts[j].base.code(), lanes, lanes);
    return all.load(starts[j], k * strides[1] + all.lane * strides[2]);
  };
}

void Tile::turn(int64_t count) {
  alongDepth = true;
  lanes = count;
  depth.back() = {floorDiv(depth.back().size, count), count};
  weightsAt = [columns = weights, count](const Extent &k, int64_t j) {
    return columns[j].load(k * count, count);
  };
}

void Tile::prefetchShare(const Extent &distance, const Extent &number,
                         int64_t count) {
  if (weights.empty() || !weightStride.isConstant())
    return;
  int64_t width = weightStride.value();
  aheadBytes =
      llvm::divideCeilSigned(width * byteWidth(weights.front().element), count);
  ahead.clear();
  for (size_t j = 0; j < weights.size();
       j += std::max<int64_t>(width / lanes, 1)) {
    Val start = weights[j].advance(distance).base;
    ahead.push_back(Buffer(start, start.code().getI8Type())
                        .advance(number * sizeOf(depth) * aheadBytes));
  }
}

void forEachColumnRun(Code &code, const Extent &first, int64_t width,
                      const Extent &total,
                      function_ref<void(const Extent &, const Extent &)> body) {
  Extent rest = mod(total, width);
  code.when(
      code.lessEqual(rest == 0 ? 0 : first + width, total),
      [&] { body(first, width); },
      [&] { body(floorDiv(total, width) * width, rest); });
}

Vals Tile::sum(Type element) const {
  TileLoops loops(*this);
  Val zero = loops.code.get(
      0, kernel::withLanes(kernel::registerType(element), lanes));
  return loops.extraSteps(
      loops.nest(mergeAxes(depth), 0, 0,
                 starts.empty() ? Vals(rows.size() * vectors, zero) : starts));
}

void Tile::emit(Buffer target, const Extent &stride) const {
  Vals sums = sum(target.element);
  for (auto [number, sum] : llvm::enumerate(sums)) {
    auto i = int64_t(number);
    Buffer row = target.advance(i / vectors * stride);
    if (alongDepth)
      row.store(i % vectors, sumLanes(sum));
    else
      row.store(i % vectors * lanes, sum);
  }
}

RowTiles::RowTiles(const Extent &count, int64_t height)
    : count(count), tiles(ceilDiv(count, height)), height(height) {
  // A short last tile is mostly waiting, so 49 rows are 4 * 6 + 5 * 5.
  if (count.isConstant() && count != 0) {
    this->height = ceilDiv(count, tiles).value();
    fullTiles = count.value() - tiles.value() * (this->height - 1);
  }
}

int64_t RowTiles::evenBlocks(int64_t most) const {
  if (!tiles.isConstant() || tiles == 0)
    return most;
  return ceilDiv(tiles, ceilDiv(tiles, most)).value();
}

/// A block of unknown length may be short, so its first few tiles prefetch all
/// the next weights. Later ones ask for them again, which costs nothing.
int64_t RowTiles::shares(int64_t blockTiles) const {
  constexpr int64_t kFewTiles = 4;
  return tiles.isConstant() ? blockTiles : std::min(blockTiles, kFewTiles);
}

Extent RowTiles::begin(const Extent &tile) const {
  return fullTiles < 0 ? tile * height
                       : tile * (height - 1) + min(tile, fullTiles);
}

Extent RowTiles::rowsIn(const Extent &tile) const {
  return fullTiles < 0 ? min(count - tile * height, height)
                       : height - indicator(fullTiles, tile);
}

void RowTiles::emit(Code &code, const Extent &tile,
                    function_ref<void(ShapeRef)> body) const {
  auto withHeight = [&](int64_t rows, bool clamps) {
    Shape numbers;
    for (int64_t i = 0; i < rows; ++i)
      numbers.push_back(clamps ? min(begin(tile) + i, count - 1)
                               : begin(tile) + i);
    body(numbers);
  };
  if (fullTiles >= 0)
    return code.when(
        code.lessEqual(tile + 1, fullTiles), [&] { withHeight(height, false); },
        [&] { withHeight(height - 1, false); });
  int64_t shorter = llvm::divideCeilSigned(height * 2, 3);
  auto fewRows = [&] {
    code.when(
        code.lessEqual(shorter == 1 ? 0 : rowsIn(tile), 1),
        [&] { withHeight(1, false); }, [&] { withHeight(shorter, true); });
  };
  code.when(code.lessEqual(rowsIn(tile), shorter), fewRows,
            [&] { withHeight(height, true); });
}

} // namespace onnxc::cpu
