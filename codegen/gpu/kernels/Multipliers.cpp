//===- Multipliers.cpp - Three ways to multiply two shared tiles ----------===//

#include "codegen/gpu/kernels/Multipliers.h"

#include "codegen/gpu/kernels/Fragments.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {
namespace {

class MultiplierBase : public Multiplier {
public:
  MultiplierBase(const KernelContext &context, const Tiling &tiling,
                 Type sumType)
      : context(context), code(context.code), tiling(tiling), sumType(sumType) {
  }

protected:
  Val zero() const { return code.get(0, kernel::registerType(sumType)); }
  Fragments fragments() const { return {context, tiling.format}; }

  const KernelContext &context;
  Code &code;
  const Tiling &tiling;
  Type sumType;
};

/// The threads form a square. Each takes every sixteenth row and column, so
/// that neighbours read different banks, and a chunk of the depth at a time.
class ThreadMultiplier : public MultiplierBase {
public:
  using MultiplierBase::MultiplierBase;

  Vals zeros() const override { return Vals(height() * width(), zero()); }

  Vals multiply(const SharedTile &left, const SharedTile &right, Vals sums,
                function_ref<void()> meanwhile) const override {
    meanwhile();
    int64_t depth = kChunkBytes / byteWidth(sumType);
    return code.loop(
        left.chunks, sums, [&](const Extent &chunk, ValsRef carried) {
          auto load = [&](const SharedTile &tile, const Extent &row) {
            return tile.chunkAt(context, row, chunk, sumType).load(0, depth);
          };
          Vals next(carried), rows;
          for (int64_t i = 0; i < height(); ++i)
            rows.push_back(load(left, rowOf(i)));
          for (int64_t j = 0; j < width(); ++j) {
            Val column = load(right, columnOf(j));
            for (int64_t k = 0; k < depth; ++k)
              for (int64_t i = 0; i < height(); ++i)
                next[i * width() + j] =
                    fma(laneOf(rows[i], k), laneOf(column, k),
                        next[i * width() + j]);
          }
          return next;
        });
  }

  void store(ValsRef sums, Buffer target, int64_t pitch) const override {
    for (int64_t i = 0; i < height(); ++i)
      for (int64_t j = 0; j < width(); ++j)
        target.store(rowOf(i) * pitch + columnOf(j), sums[i * width() + j]);
  }

private:
  static constexpr int64_t kEdge = Tiling::kThreadsAlongEdge;
  int64_t height() const { return tiling.rows / kEdge; }
  int64_t width() const { return tiling.columns / kEdge; }
  Extent rowOf(int64_t i) const {
    return floorDiv(context.thread, kEdge) + i * kEdge;
  }
  Extent columnOf(int64_t j) const {
    return mod(context.thread, kEdge) + j * kEdge;
  }
};

/// mma.sync. Each warp takes a part of the tile, and a slice of the depth.
class WarpMultiplier : public MultiplierBase {
public:
  using MultiplierBase::MultiplierBase;

  Vals zeros() const override {
    return Vals(tiling.warpRows / Fragments::kRows * width(),
                zero().spread(Fragments::kSums));
  }

  Vals multiply(const SharedTile &left, const SharedTile &right, Vals sums,
                function_ref<void()> meanwhile) const override {
    meanwhile();
    auto [slice, row, column] = part();
    for (int64_t k = 0; k < left.chunks;
         k += Fragments::kChunks * tiling.slices) {
      Extent chunk = slice * Fragments::kChunks + k;
      Vals columns =
          fragments().loadColumns(right, column, tiling.warpColumns, chunk);
      auto *sum = sums.begin();
      for (int64_t i = 0; i < tiling.warpRows; i += Fragments::kRows) {
        Val rows = fragments().loadRows(left, row + i, chunk);
        for (Val eight : columns) {
          *sum = fragments().multiply(rows, eight, *sum);
          ++sum;
        }
      }
    }
    return sums;
  }

  void store(ValsRef sums, Buffer target, int64_t pitch) const override {
    auto [slice, row, column] = part();
    for (row += slice * tiling.rows; !sums.empty(); row += Fragments::kRows) {
      fragments().store(sums.take_front(width()),
                        target.advance(row * pitch + column), pitch);
      sums = sums.drop_front(width());
    }
  }

private:
  int64_t width() const { return tiling.warpColumns / Fragments::kColumns; }
  /// This warp's slice, first row and first column.
  std::array<Extent, 3> part() const {
    Shape at = delinearize(context.warp(),
                           {tiling.slices, tiling.rows / tiling.warpRows,
                            tiling.columns / tiling.warpColumns});
    return {at[0], at[1] * tiling.warpRows, at[2] * tiling.warpColumns};
  }
};

/// wgmma. Each four warps take 64 whole rows, and multiply in the background.
class GroupMultiplier : public MultiplierBase {
public:
  using MultiplierBase::MultiplierBase;

  Vals zeros() const override { return {zero().spread(tiling.columns / 2)}; }

  Vals multiply(const SharedTile &left, const SharedTile &right, Vals sums,
                function_ref<void()> meanwhile) const override {
    Extent row = floorDiv(context.warp(), 4) * Tiling::kGroupRows;
    Val a = describe(left, row), b = describe(right, 0);
    Val sum = code.make<cuda::BeginMmasOp>(sums[0].value());
    for (int64_t chunk = 0; chunk < left.chunks; chunk += Fragments::kChunks)
      sum = code.make<cuda::GroupMmaOp>(tiling.format, at(a, left, chunk),
                                        at(b, right, chunk), sum.value());
    cuda::CommitMmasOp::create(code);
    meanwhile();
    // With a spare buffer, this step may go on during the next.
    return {code.make<cuda::AwaitMmasOp>(tiling.buffers > tiling.ahead + 1,
                                         sum.value())};
  }

  Vals settle(Vals sums) const override {
    return {code.make<cuda::AwaitMmasOp>(0, sums[0].value())};
  }

  void store(ValsRef sums, Buffer target, int64_t pitch) const override {
    Vals parts;
    for (int64_t i = 0; i < sums[0].lanes(); i += Fragments::kSums)
      parts.push_back(kernel::extractLanes(sums[0], i, Fragments::kSums));
    fragments().store(parts,
                      target.advance(context.warp() * Fragments::kRows * pitch),
                      pitch);
  }

private:
  Val describe(const SharedTile &tile, const Extent &row) const {
    return tile.address(code, row, 0) >> 4;
  }

  /// PTX's matrix descriptor: the address and the distance between groups of
  /// eight rows, both in chunks, and the swizzle.
  Value at(Val first, const SharedTile &tile, int64_t chunk) const {
    constexpr int64_t kChunks = SharedTile::kSlabChunks,
                      kUnusedDistance = 1 << 16;
    constexpr int64_t kFields = int64_t(1) << 62 | 8 * kChunks << 32;
    Val address = first + (chunk / kChunks * tile.rows * kChunks +
                           chunk % kChunks + kUnusedDistance);
    return (address.to(code.getI64Type(), /*isUnsigned=*/true) | kFields)
        .value();
  }
};

} // namespace

std::unique_ptr<Multiplier> Multiplier::create(const KernelContext &context,
                                               const Tiling &tiling,
                                               Type sumType) {
  if (tiling.unit == Unit::Thread)
    return std::make_unique<ThreadMultiplier>(context, tiling, sumType);
  if (tiling.unit == Unit::Warp)
    return std::make_unique<WarpMultiplier>(context, tiling, sumType);
  return std::make_unique<GroupMultiplier>(context, tiling, sumType);
}

} // namespace onnxc::gpu
