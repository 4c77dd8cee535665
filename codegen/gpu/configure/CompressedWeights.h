//===- CompressedWeights.h - Quantized weights on a GPU ---------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_GPU_CONFIGURE_COMPRESSEDWEIGHTS_H
#define ONNXC_CODEGEN_GPU_CONFIGURE_COMPRESSEDWEIGHTS_H

#include "dialects/nn/Builder.h"

namespace onnxc::gpu {

/// If the [K, N] `weights` are quantized constants: the same as [N, K], with K
/// padded to a multiple of 8. Only their codes, scales and zero points are in
/// memory, and kernels expand those as they read them. Otherwise null.
nn::Tensor transposeCompressed(nn::Tensor weights);

} // namespace onnxc::gpu

#endif // ONNXC_CODEGEN_GPU_CONFIGURE_COMPRESSEDWEIGHTS_H
