//===- AttentionProducts.cpp - A warp's two products in attention ---------===//

#include "codegen/gpu/kernels/AttentionProducts.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {

constexpr int64_t kFloatsInChunk = 4;

Vals zeroFragments(Code &code, int64_t columns) {
  return Vals(columns / Fragments::kColumns,
              code.get(0, code.getF32Type()).spread(Fragments::kSums));
}

static bool usesTensorCores(const AttentionProducts &warp) {
  return warp.fragments.context.config.getMultiplier() == MultiplierKind::Mma;
}

//===----------------------------------------------------------------------===//
// Halves
//===----------------------------------------------------------------------===//

static Vals scoresByMma(const AttentionProducts &warp,
                        const SharedTile &queries, const SharedTile &keys,
                        Vals sums) {
  const Fragments &fragments = warp.fragments;
  for (int64_t chunk = 0; chunk < keys.chunks; chunk += Fragments::kChunks) {
    Val rows = fragments.loadRows(queries, warp.firstQuery, chunk);
    for (auto [sum, eight] :
         llvm::zip(sums, fragments.loadColumns(keys, warp.firstKey,
                                               warp.keyCount, chunk)))
      sum = fragments.multiply(rows, eight, sum);
  }
  return sums;
}

/// Two fragments of sums, rounded to halves, are laid out as a left operand.
static Vals resultsByMma(const AttentionProducts &warp, ValsRef weights,
                         const SharedTile &values, Vals sums) {
  const Fragments &fragments = warp.fragments;
  int64_t width = std::ssize(sums) * Fragments::kColumns;
  for (int64_t n = 0; n < std::ssize(weights); n += 2) {
    Vals words;
    for (Val fragment : weights.slice(n, 2))
      for (int64_t i = 0; i < Fragments::kSums; i += 2)
        words.push_back(fragments.context.code.make<cuda::PackOp>(
            fragments.format, laneOf(fragment, i).value(),
            laneOf(fragment, i + 1).value()));
    Extent key = warp.firstKey + n * Fragments::kColumns;
    for (auto [sum, eight] :
         llvm::zip(sums, fragments.loadTransposed(values, key, width)))
      sum = fragments.multiply(joinLanes(words), eight, sum);
  }
  return sums;
}

//===----------------------------------------------------------------------===//
// Floats
//===----------------------------------------------------------------------===//

/// Adds the outer product of two rows' values and two columns' to a fragment.
static Val addOuterProduct(Val sums, ValsRef rows, ValsRef columns) {
  return fma(joinLanes({rows[0], rows[0], rows[1], rows[1]}),
             joinLanes({columns[0], columns[1], columns[0], columns[1]}), sums);
}

static Vals scoresByFma(const AttentionProducts &warp,
                        const SharedTile &queries, const SharedTile &keys,
                        ValsRef zeros) {
  const Fragments &fragments = warp.fragments;
  Code &code = fragments.context.code;
  return code.loop(
      keys.chunks, zeros, [&](const Extent &chunk, ValsRef carried) {
        auto load = [&](const SharedTile &tile, const Extent &row) {
          return tile.chunkAt(fragments.context, row, chunk, code.getF32Type())
              .load(0, kFloatsInChunk);
        };
        Val upper = load(queries, warp.firstQuery + fragments.rowOf(0)),
            lower = load(queries, warp.firstQuery + fragments.rowOf(2));
        Vals sums(carried);
        for (auto [n, sum] : llvm::enumerate(sums)) {
          Extent key = warp.firstKey + int64_t(n) * Fragments::kColumns +
                       fragments.columnOf(0);
          Val even = load(keys, key), odd = load(keys, key + 1);
          for (int64_t k = 0; k < kFloatsInChunk; ++k)
            sum = addOuterProduct(sum, {laneOf(upper, k), laneOf(lower, k)},
                                  {laneOf(even, k), laneOf(odd, k)});
        }
        return sums;
      });
}

/// Adds the value of `key`, times the two `weights` of this lane's queries.
static void addValue(const Fragments &fragments, ValsRef weights,
                     const SharedTile &values, const Extent &key, Vals &sums) {
  for (auto [n, sum] : llvm::enumerate(sums)) {
    Extent column = int64_t(n) * Fragments::kColumns + fragments.columnOf(0);
    Val two = values
                  .chunkAt(fragments.context, key,
                           floorDiv(column, kFloatsInChunk), sum.elementType())
                  .load(mod(fragments.context.thread, 2) * 2, 2);
    sum = addOuterProduct(sum, weights, {laneOf(two, 0), laneOf(two, 1)});
  }
}

/// A query's weights lie in four neighbouring lanes, which each need them all.
static Vals resultsByFma(const AttentionProducts &warp, ValsRef weights,
                         const SharedTile &values, Vals sums) {
  const KernelContext &context = warp.fragments.context;
  for (int64_t distance = 0; distance < 4; ++distance) {
    Extent owner = context.code.name(
        context.code.eval(mod(context.thread, 4)) ^ distance, 4);
    for (auto [n, own] : llvm::enumerate(weights)) {
      Val theirs = distance ? shuffleInWarp(own, distance) : own;
      Extent key = warp.firstKey + int64_t(n) * Fragments::kColumns + 2 * owner;
      for (int64_t i : {0, 1})
        addValue(warp.fragments, {laneOf(theirs, i), laneOf(theirs, i + 2)},
                 values, key + i, sums);
    }
  }
  return sums;
}

Vals AttentionProducts::multiplyKeys(const SharedTile &queries,
                                     const SharedTile &keys) const {
  Vals zeros = zeroFragments(fragments.context.code, keyCount);
  return usesTensorCores(*this) ? scoresByMma(*this, queries, keys, zeros)
                                : scoresByFma(*this, queries, keys, zeros);
}

Vals AttentionProducts::addWeightedValues(ValsRef weights,
                                          const SharedTile &values,
                                          Vals sums) const {
  return (usesTensorCores(*this) ? resultsByMma : resultsByFma)(
      *this, weights, values, std::move(sums));
}

} // namespace onnxc::gpu
