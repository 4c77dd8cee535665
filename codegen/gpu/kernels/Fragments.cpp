//===- Fragments.cpp - A warp's operands for mma.sync ---------------------===//

#include "codegen/gpu/kernels/Fragments.h"

using namespace mlir;
using namespace onnxc::nn;
using onnxc::kernel::extractLanes;

namespace onnxc::gpu {

std::optional<cuda::Format> tensorCoreFormat(const Gpu &gpu, Type operand) {
  if (operand.isF16() && gpu.hasTensorCores())
    return cuda::Format::F16;
  if (!gpu.hasAsyncCopies())
    return std::nullopt;
  if (operand.isF32())
    return cuda::Format::TF32;
  if (operand.isSignlessInteger(8))
    return cuda::Format::S8;
  return operand.isBF16() ? std::optional(cuda::Format::BF16) : std::nullopt;
}

/// One ldmatrix.x4, which loads four matrices of eight chunks each. Every lane
/// names one chunk: lanes 0 to 7 those of the first matrix, and so on.
static Val loadFour(const Fragments &fragments, const SharedTile &tile,
                    const Extent &row, const Extent &chunk, bool transposed) {
  Code &code = fragments.context.code;
  Val words = code.make<cuda::LoadMatricesOp>(
      VectorType::get(4, code.getI32Type()),
      tile.address(code, row, chunk).value(), transposed);
  if (fragments.format != cuda::Format::TF32)
    return words;
  return eachLane(words, [&](Val word) {
    return code.make<cuda::RoundTF32Op>(
        word.bitcast(code.getF32Type()).value());
  });
}

static void appendHalves(Vals &fragments, Val four) {
  fragments.append({extractLanes(four, 0, 2), extractLanes(four, 2, 2)});
}

Val Fragments::loadRows(const SharedTile &tile, const Extent &row,
                        const Extent &chunk) const {
  return loadFour(*this, tile, row + mod(context.thread, 16),
                  chunk + floorDiv(context.lane(), 16), false);
}

Vals Fragments::loadColumns(const SharedTile &tile, const Extent &first,
                            int64_t count, const Extent &chunk) const {
  Extent row =
      first + floorDiv(context.lane(), 16) * 8 + mod(context.thread, 8);
  Vals fragments;
  for (int64_t i = 0; i < count; i += 2 * kColumns)
    appendHalves(fragments,
                 loadFour(*this, tile, row + i,
                          chunk + mod(floorDiv(context.thread, 8), 2), false));
  return fragments;
}

Vals Fragments::loadTransposed(const SharedTile &tile, const Extent &row,
                               int64_t count) const {
  Vals fragments;
  for (int64_t chunk = 0; chunk < count / kColumns; chunk += 2)
    appendHalves(fragments,
                 loadFour(*this, tile, row + mod(context.thread, 16),
                          chunk + floorDiv(context.lane(), 16), true));
  return fragments;
}

Val Fragments::multiply(Val rows, Val columns, Val sums) const {
  auto mma = [&](Val a, Val b, Val c) {
    return context.code.make<cuda::MmaOp>(format, a.value(), b.value(),
                                          c.value());
  };
  if (context.gpu.hasAsyncCopies())
    return mma(rows, columns, sums);
  // Turing takes one chunk at a time.
  for (int64_t i = 0; i < kChunks; ++i)
    sums = mma(extractLanes(rows, 2 * i, 2), laneOf(columns, i), sums);
  return sums;
}

void Fragments::store(ValsRef sums, const SumTile &tile, const Extent &row,
                      const Extent &column) const {
  for (auto [number, fragment] : llvm::enumerate(sums))
    for (int64_t i = 0; i < kSums; i += 2)
      tile.store(context, row + rowOf(i),
                 column + columnOf(i) + int64_t(number) * kColumns,
                 extractLanes(fragment, i, 2));
}

} // namespace onnxc::gpu
