//===- AttentionProducts.h - A warp's two products in attention -*- C++ -*-===//
//
// Both give their sums as a row of fragments (see Fragments.h): by mma.sync for
// halves, and for floats by fma, in the same places.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_CODEGEN_GPU_KERNELS_ATTENTIONPRODUCTS_H
#define ONNXC_CODEGEN_GPU_KERNELS_ATTENTIONPRODUCTS_H

#include "codegen/gpu/kernels/Fragments.h"

namespace onnxc::gpu {

/// A row of fragments of zeros.
Vals zeroFragments(Code &code, int64_t columns);

/// A warp has 16 of a block's queries, and `keyCount` of each step's keys.
struct AttentionProducts {
  /// Its queries times its keys.
  Vals multiplyKeys(const SharedTile &queries, const SharedTile &keys) const;
  /// `sums` plus the `weights` of its keys times their values.
  Vals addWeightedValues(ValsRef weights, const SharedTile &values,
                         Vals sums) const;

  Fragments fragments;
  Extent firstQuery, firstKey;
  int64_t keyCount;
};

} // namespace onnxc::gpu

#endif // ONNXC_CODEGEN_GPU_KERNELS_ATTENTIONPRODUCTS_H
