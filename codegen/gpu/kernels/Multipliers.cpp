//===- Multipliers.cpp - Three ways to multiply two shared tiles ----------===//

#include "codegen/gpu/kernels/Multipliers.h"

#include "codegen/gpu/kernels/BlockLayout.h"
#include "codegen/gpu/kernels/Fragments.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {
namespace {

class MultiplierBase : public Multiplier {
public:
  MultiplierBase(const KernelContext &context, Operation *op)
      : context(context), code(context.code), config(context.config),
        operand(elementTypeOf(op->getOperand(0))),
        sumType(elementTypeOf(op->getResult(0))) {}

protected:
  Val zero() const { return code.get(0, kernel::registerType(sumType)); }
  Fragments fragments() const {
    return {context, *tensorCoreFormat(context.gpu, operand)};
  }

  const KernelContext &context;
  Code &code;
  ConfigAttr config;
  Type operand, sumType;
};

/// The threads form a square of 16 by 16. Thread (i, j) has the sums of rows i,
/// i + 16, ... and columns j, j + 16, ..., so that neighbours read different
/// banks. For each chunk of the depth it loads those rows and columns, and adds
/// their outer products.
class FmaMultiplier : public MultiplierBase {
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

  void store(ValsRef sums, const SumTile &tile) const override {
    for (int64_t i = 0; i < height(); ++i)
      for (int64_t j = 0; j < width(); ++j)
        tile.store(context, rowOf(i), columnOf(j), sums[i * width() + j]);
  }

private:
  static constexpr int64_t kEdge = ProductLayout::kThreadsAlongEdge;
  int64_t height() const { return config.getRows() / kEdge; }
  int64_t width() const { return config.getColumns() / kEdge; }
  Extent rowOf(int64_t i) const {
    return floorDiv(context.thread, kEdge) + i * kEdge;
  }
  Extent columnOf(int64_t j) const {
    return mod(context.thread, kEdge) + j * kEdge;
  }
};

/// Each warp has the sums of a rectangle of the tile, over one slice of the
/// depth. It loads the fragments of its columns, and multiplies each 16 of its
/// rows by all of them.
class MmaMultiplier : public MultiplierBase {
public:
  using MultiplierBase::MultiplierBase;

  Vals zeros() const override {
    return Vals(config.getWarpRows() / Fragments::kRows * width(),
                zero().spread(Fragments::kSums));
  }

  Vals multiply(const SharedTile &left, const SharedTile &right, Vals sums,
                function_ref<void()> meanwhile) const override {
    meanwhile();
    auto [slice, row, column] = part();
    for (int64_t k = 0; k < left.chunks;
         k += Fragments::kChunks * config.getSlices()) {
      Extent chunk = slice * Fragments::kChunks + k;
      Vals columns = fragments().loadColumns(right, column,
                                             config.getWarpColumns(), chunk);
      auto *sum = sums.begin();
      for (int64_t i = 0; i < config.getWarpRows(); i += Fragments::kRows) {
        Val rows = fragments().loadRows(left, row + i, chunk);
        for (Val eight : columns) {
          *sum = fragments().multiply(rows, eight, *sum);
          ++sum;
        }
      }
    }
    return sums;
  }

  void store(ValsRef sums, const SumTile &tile) const override {
    auto [slice, row, column] = part();
    for (row += slice * config.getRows(); !sums.empty();
         row += Fragments::kRows) {
      fragments().store(sums.take_front(width()), tile, row, column);
      sums = sums.drop_front(width());
    }
  }

private:
  int64_t width() const {
    return config.getWarpColumns() / Fragments::kColumns;
  }
  /// This warp's slice, first row and first column.
  std::array<Extent, 3> part() const {
    Shape at = delinearize(context.warp(),
                           {config.getSlices(),
                            config.getRows() / config.getWarpRows(),
                            config.getColumns() / config.getWarpColumns()});
    return {at[0], at[1] * config.getWarpRows(),
            at[2] * config.getWarpColumns()};
  }
};

/// Each warpgroup of four warps has the sums of 64 whole rows. The instruction
/// reads shared memory itself, and runs in the background.
class WgmmaMultiplier : public MultiplierBase {
public:
  using MultiplierBase::MultiplierBase;

  Vals zeros() const override {
    return {zero().spread(config.getColumns() / 2)};
  }

  Vals multiply(const SharedTile &left, const SharedTile &right, Vals sums,
                function_ref<void()> meanwhile) const override {
    Extent row = floorDiv(context.warp(), 4) * ProductLayout::kWarpGroupRows;
    Val a = firstChunk(left, row), b = firstChunk(right, 0);
    Val sum = code.make<cuda::BeginMmasOp>(sums[0].value());
    for (int64_t chunk = 0; chunk < left.chunks; chunk += Fragments::kChunks)
      sum = code.make<cuda::GroupMmaOp>(
          fragments().format, descriptor(a, left, chunk),
          descriptor(b, right, chunk), sum.value());
    cuda::CommitMmasOp::create(code);
    meanwhile();
    // With a spare stage, this step may go on during the next.
    return {code.make<cuda::AwaitMmasOp>(
        config.getStages() > config.getLookahead() + 1, sum.value())};
  }

  Vals finish(Vals sums) const override {
    return {code.make<cuda::AwaitMmasOp>(0, sums[0].value())};
  }

  void store(ValsRef sums, const SumTile &tile) const override {
    Vals parts;
    for (int64_t i = 0; i < sums[0].lanes(); i += Fragments::kSums)
      parts.push_back(kernel::extractLanes(sums[0], i, Fragments::kSums));
    fragments().store(parts, tile, context.warp() * Fragments::kRows, 0);
  }

private:
  /// The shared address of `row`, in chunks.
  Val firstChunk(const SharedTile &tile, const Extent &row) const {
    return tile.address(code, row, 0) >> 4;
  }

  /// PTX's matrix descriptor for the rows from `first` on, at `chunk` of the
  /// depth. Its fields count chunks.
  Value descriptor(Val first, const SharedTile &tile, int64_t chunk) const {
    constexpr int64_t kChunks = SharedTile::kSlabChunks;
    constexpr int64_t kUnusedLeadingOffset = 1 << 16,
                      kStrideOfEightRows = (8 * kChunks) << 32,
                      kSwizzleOf128Bytes = int64_t(1) << 62;
    int64_t offset = chunk / kChunks * tile.rows * kChunks + chunk % kChunks;
    Val low = first + (offset + kUnusedLeadingOffset);
    return (low.to(code.getI64Type(), /*isUnsigned=*/true) |
            (kStrideOfEightRows | kSwizzleOf128Bytes))
        .value();
  }
};

} // namespace

std::unique_ptr<Multiplier> Multiplier::create(const KernelContext &context,
                                               Operation *op) {
  switch (context.config.getMultiplier()) {
  case MultiplierKind::Fma:
    return std::make_unique<FmaMultiplier>(context, op);
  case MultiplierKind::Mma:
    return std::make_unique<MmaMultiplier>(context, op);
  case MultiplierKind::Wgmma:
    return std::make_unique<WgmmaMultiplier>(context, op);
  }
  llvm_unreachable("every multiplier has a class");
}

} // namespace onnxc::gpu
