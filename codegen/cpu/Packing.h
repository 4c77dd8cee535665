//===- Packing.h - Lays weights out in panels, in primitives ----*- C++ -*-===//

#ifndef ONNXC_CODEGEN_CPU_PACKING_H
#define ONNXC_CODEGEN_CPU_PACKING_H

#include "dialects/nn/Builder.h"

namespace onnxc::cpu {

/// [..., K, N] as [..., ceil(N / panel), K, panel].
nn::Tensor toPanels(nn::Tensor weights, int64_t panel);

/// How many elements of `x` fill a 32-bit word.
int64_t perWord(nn::Tensor x);
/// `x`, with zeros after `axis` up to whole words.
nn::Tensor padToWords(nn::Tensor x, int64_t axis);
/// [..., K, N] as [..., K / n, N * n], where n neighbouring k fill a word.
nn::Tensor toWords(nn::Tensor weights);

/// Takes [rows, N] to [..., rows, panel], whatever the rows.
using Arrange = llvm::function_ref<nn::Tensor(nn::Tensor)>;
/// Whether these are constants that come from fewer bits.
bool isCompressed(nn::Tensor weights);
/// `arrange(matrix)`. Compressed weights are arranged as they are, and expanded
/// wherever the result is read.
nn::Tensor arrangeCompressed(nn::Tensor matrix, Arrange arrange);

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_PACKING_H
