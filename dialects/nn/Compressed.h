//===- Compressed.h - Rearranges weights without expanding them -*- C++ -*-===//

#ifndef ONNXC_DIALECTS_NN_COMPRESSED_H
#define ONNXC_DIALECTS_NN_COMPRESSED_H

#include "dialects/nn/Quantized.h"

namespace onnxc::nn {

Tensor padToMultiple(Tensor x, int64_t axis, int64_t factor);
/// Cuts `axis` into pieces of `length`, of which the last is padded.
Tensor cut(Tensor x, int64_t axis, int64_t length);

/// Constant [K, N] weights that are quantized in blocks of `length` along K.
struct QuantizedBlocks {
  /// The scales and the zero points are [blocks, N], or scalars.
  Quantized x;
  int64_t length;
};
std::optional<QuantizedBlocks> asBlocks(Tensor matrix);

/// Takes [rows, N] to [..., rows, panel], whatever the rows.
using Arrange = llvm::function_ref<Tensor(Tensor)>;
/// Whether these are constants that come from fewer bits.
bool isCompressed(Tensor weights);
/// `arrange(matrix)`. Compressed weights are arranged as they are, and expanded
/// wherever the result is read.
Tensor arrangeCompressed(Tensor matrix, Arrange arrange);

} // namespace onnxc::nn

#endif // ONNXC_DIALECTS_NN_COMPRESSED_H
