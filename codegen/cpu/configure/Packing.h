//===- Packing.h - Lays weights out in panels, in primitives ----*- C++ -*-===//

#ifndef ONNXC_CODEGEN_CPU_CONFIGURE_PACKING_H
#define ONNXC_CODEGEN_CPU_CONFIGURE_PACKING_H

#include "dialects/nn/Compressed.h"

namespace onnxc::cpu {

/// [..., K, N] as [..., ceil(N / panel), K, panel].
nn::Tensor toPanels(nn::Tensor weights, int64_t panel);

/// How many elements of `x` fill a 32-bit word.
int64_t perWord(nn::Tensor x);
/// `x`, with zeros after `axis` up to whole words.
nn::Tensor padToWords(nn::Tensor x, int64_t axis);
/// [..., K, N] as [..., K / n, N * n], where n neighbouring k fill a word.
nn::Tensor toWords(nn::Tensor weights);

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_CONFIGURE_PACKING_H
