//===- Fragments.h - A warp's operands for mma.sync -------------*- C++ -*-===//
//
// One mma.sync multiplies 16 rows by 8 columns, over a depth of two chunks. Its
// operands and sums are spread over the warp's registers, and a lane's share is
// called a fragment. Lane l holds these four sums:
//
//                      column 2 (l mod 4)    the next column
//     row l / 4                0                    1
//     row l / 4 + 8            2                    3
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_CODEGEN_GPU_KERNELS_FRAGMENTS_H
#define ONNXC_CODEGEN_GPU_KERNELS_FRAGMENTS_H

#include "codegen/gpu/kernels/Staging.h"
#include "codegen/gpu/kernels/SumTile.h"

namespace onnxc::gpu {

/// How the tensor cores of `gpu` take `operand`, if they do. They take f32 only
/// by rounding it to tf32.
std::optional<cuda::Format> tensorCoreFormat(const Gpu &gpu,
                                             mlir::Type operand);

struct Fragments {
  static constexpr int64_t kRows = 16, kColumns = 8, kChunks = 2, kSums = 4;

  /// 16 rows of the left operand.
  Val loadRows(const SharedTile &tile, const Extent &row,
               const Extent &chunk) const;
  /// `count` columns of the right operand, a multiple of 16: each is a row of
  /// the tile.
  Vals loadColumns(const SharedTile &tile, const Extent &first, int64_t count,
                   const Extent &chunk) const;
  /// The same for halves, from a tile that is [depth, columns]: `row` is the
  /// first of 16 steps of the depth.
  Vals loadTransposed(const SharedTile &tile, const Extent &row,
                      int64_t count) const;
  Val multiply(Val rows, Val columns, Val sums) const;

  /// Where sum `i` of this lane lies in its fragment.
  Extent rowOf(int64_t i) const {
    return nn::floorDiv(context.lane(), 4) + i / 2 * 8;
  }
  Extent columnOf(int64_t i) const {
    return nn::mod(context.lane(), 4) * 2 + i % 2;
  }
  /// Stores a row of fragments, from `row` and `column` of `tile` on.
  void store(ValsRef sums, const SumTile &tile, const Extent &row,
             const Extent &column) const;

  const KernelContext &context;
  cuda::Format format;
};

} // namespace onnxc::gpu

#endif // ONNXC_CODEGEN_GPU_KERNELS_FRAGMENTS_H
