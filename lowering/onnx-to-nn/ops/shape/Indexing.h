//===- Indexing.h - Reading and writing at computed indices -----*- C++ -*-===//

#ifndef ONNXC_LOWERING_ONNX_TO_NN_OPS_SHAPE_INDEXING_H
#define ONNXC_LOWERING_ONNX_TO_NN_OPS_SHAPE_INDEXING_H

#include "lowering/onnx-to-nn/core/Node.h"

namespace onnxc::lowering {

/// NumPy's take, for indices of any integer type that have not been checked.
Tensor lookUp(Tensor x, Tensor indices, int64_t axis);

/// Reverses the first lengths[b] steps of each sequence b, and keeps the rest.
Tensor reverseSequences(Tensor x, Tensor lengths, int64_t timeAxis,
                        int64_t batchAxis);

/// `cache` with `update` written along `axis` from starts[b] on, for each b of
/// the first axis.
Tensor writeRows(Tensor cache, Tensor update, Tensor starts, int64_t axis,
                 bool circular = false);

} // namespace onnxc::lowering

#endif // ONNXC_LOWERING_ONNX_TO_NN_OPS_SHAPE_INDEXING_H
