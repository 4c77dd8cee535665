//===- Tile.cpp - The loops around a microkernel --------------------------===//

#include "codegen/cpu/microkernels/Tile.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {
namespace {

/// The loops over a tile's depth, of which the innermost is unrolled.
class DepthLoops {
public:
  DepthLoops(const Tile &tile, int64_t registersOfSums)
      : tile(tile), code(tile.rows.front().base.code()) {
    if (tile.unroll) {
      unroll = longestUnrolled = tile.unroll;
      return;
    }
    // A body of about this many products hides the loop's own cost.
    constexpr int64_t kProductsPerTrip = 48;
    if (tile.lanes() > 1 && tile.microkernel->traits.unrolls)
      unroll = std::clamp<int64_t>(kProductsPerTrip / registersOfSums, 1, 4);
    // Two computed weights may share a byte.
    if (tile.weights.empty())
      unroll += unroll % 2;
    longestUnrolled = unroll * 2 + 1;
  }

  /// Walks along `axes`, from step `k`, which is `offset` into each row.
  Vals nest(ArrayRef<Axis> axes, const Extent &k, const Extent &offset,
            ValsRef sums) const {
    Extent size = sizeOf(axes);
    if (size.isConstant() && size.value() <= longestUnrolled)
      return unrolled(axes, size.value(), k, offset, Vals(sums));
    const Axis &axis = axes.front();
    if (axes.size() > 1)
      return code.loop(axis.size, sums, [&](const Extent &i, ValsRef sums) {
        return nest(axes.drop_front(), k + i * sizeOf(axes.drop_front()),
                    offset + i * axis.stride, sums);
      });
    auto stepsFrom = [&](const Extent &first, int64_t count, ValsRef sums) {
      return unrolled(axis, count, k + first, offset + first * axis.stride,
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

private:
  /// The same for `count` steps, with no loop.
  Vals unrolled(ArrayRef<Axis> axes, int64_t count, const Extent &k,
                const Extent &offset, Vals sums) const {
    for (auto [start, bytes] : tile.ahead)
      for (int64_t byte = 0; byte < count * bytes; byte += kCacheLine)
        start.prefetch(k * bytes + byte);
    for (int64_t i = 0; i < count; ++i) {
      Vals weights;
      for (int64_t j = 0; j < tile.vectors; ++j)
        weights.push_back(tile.weightsAt(k + i, j));
      sums = tile.step(sums, weights, offset + offsetAlong(axes, i));
    }
    return sums;
  }

  const Tile &tile;
  Code &code;
  int64_t unroll = 1, longestUnrolled;
};

} // namespace

Tile::Tile(std::shared_ptr<Microkernel> given, const Panels &panels,
           const Extent &first, int64_t columns)
    : microkernel(std::move(given)),
      vectors(columns / microkernel->traits.columns) {
  const Microkernel::Traits &traits = microkernel->traits;
  Shape panelOf, columnOf;
  for (int64_t j = 0; j < columns; j += traits.columns) {
    panelOf.push_back(floorDiv(first + j, panels.width));
    if (j >= std::gcd(columns, panels.width))
      panelOf.back() = min(panelOf.back(), panels.count - 1);
    columnOf.push_back(mod(first + j, panels.width));
  }
  if (panels.compute) {
    weightsAt = [=, lanes = lanes()](const Extent &k, int64_t j) {
      return panels.compute(panelOf[j], k, columnOf[j], lanes);
    };
    return;
  }
  for (auto [panel, column] : llvm::zip(panelOf, columnOf))
    weights.push_back(panels.buffer.advance(panel * panels.strides[0] +
                                            column * panels.strides[2]));
  weightStride = panels.strides[1] * (traits.depth / traits.group);
  // Only weights that are taken one step at a time may be a strided view.
  Extent laneStride = traits.depth == 1 ? panels.strides[2] : 1;
  weightsAt = [starts = weights, stepStride = weightStride, laneStride,
               lanes = lanes()](const Extent &k, int64_t j) {
    Lanes all = Lanes::first(starts[j].base.code(), lanes, lanes);
    return all.load(starts[j], k * stepStride + all.lane * laneStride);
  };
}

void Tile::prefetchShare(const Extent &distance, const Extent &number,
                         int64_t count) {
  if (weights.empty() || !weightStride.isConstant())
    return;
  int64_t width = weightStride.value();
  int64_t bytes =
      llvm::divideCeilSigned(width * byteWidth(weights.front().element), count);
  ahead.clear();
  size_t vectorsPerPanel = std::max<int64_t>(width / lanes(), 1);
  for (size_t j = 0; j < weights.size(); j += vectorsPerPanel) {
    Val start = weights[j].advance(distance).base;
    ahead.push_back({Buffer(start, start.code().getI8Type())
                         .advance(number * sizeOf(depth) * bytes),
                     bytes});
  }
}

Vals Tile::zeros(Type element) const {
  Val zero = rows.front().base.code().get(
      0, kernel::withLanes(kernel::registerType(element), lanes()));
  return Vals(llvm::divideCeil(rows.size(), microkernel->traits.rows) * vectors,
              zero);
}

Vals Tile::step(Vals sums, ValsRef weights, const Extent &offset) const {
  size_t together = microkernel->traits.rows;
  Val *sum = sums.begin();
  for (size_t i = 0; i < rows.size(); i += together) {
    // A microkernel that takes several rows may get the last one twice.
    SmallVector<Buffer> group(
        ArrayRef(rows).drop_front(i).take_front(together));
    group.resize(together, rows.back());
    Val input = microkernel->loadInput(group, offset);
    for (Val weight : weights) {
      *sum = microkernel->multiply(input, weight, *sum);
      ++sum;
    }
  }
  return sums;
}

Vals Tile::accumulate(ValsRef sums) const {
  return DepthLoops(*this, std::ssize(sums)).nest(mergeAxes(depth), 0, 0, sums);
}

void Tile::store(ValsRef sums, Buffer target, const Extent &stride) const {
  const Microkernel::Traits &traits = microkernel->traits;
  for (int64_t i = 0; i < std::ssize(rows); ++i)
    for (int64_t j = 0; j < vectors; ++j)
      target.advance(i * stride)
          .store(j * traits.columns,
                 microkernel->rowOf(sums[i / traits.rows * vectors + j],
                                    i % traits.rows));
}

} // namespace onnxc::cpu
