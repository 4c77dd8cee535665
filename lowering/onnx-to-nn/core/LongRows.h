//===- LongRows.h - Scans and sorts with many threads for a row -*- C++ -*-===//
//
// Each is a few routines, one after the other, with an item for every element
// or for every few. None waits for the host, or for another item.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_LOWERING_ONNX_TO_NN_CORE_LONGROWS_H
#define ONNXC_LOWERING_ONNX_TO_NN_CORE_LONGROWS_H

#include "lowering/onnx-to-nn/core/Routines.h"

namespace onnxc::lowering {

/// So many rows occupy a GPU, even if each has only one thread.
inline constexpr int64_t kRowsToFillGpu = 1 << 14;

/// See `accumulate`.
Tensor scanInParallel(Tensor x, int64_t axis,
                      function_ref<Val(Val, Val)> combine);

/// A list that begins with the positions at which `mask` is true, and how many
/// those are.
Tensors compactInParallel(Tensor mask);

/// Whether in `row` the element at one position comes before that at another.
/// No two may tie.
using Precedes = function_ref<Val(RoutineScope &, const Extent &row, Val, Val)>;

/// For each of `rows` of `length` elements, the positions of the first `count`
/// in order. The scope that `precedes` gets begins with `inputs`.
Tensor sortInParallel(TensorsRef inputs, const Extent &rows,
                      const Extent &length, const Extent &count,
                      Precedes precedes);

} // namespace onnxc::lowering

#endif // ONNXC_LOWERING_ONNX_TO_NN_CORE_LONGROWS_H
