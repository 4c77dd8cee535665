//===- Config.h - Every choice about a GPU kernel ---------------*- C++ -*-===//
//
// gpu-configure attaches these to kernels, and the generators only read them.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_CODEGEN_GPU_CONFIG_H
#define ONNXC_CODEGEN_GPU_CONFIG_H

#include "codegen/target/Gpu.h"
#include "dialects/nn/NN.h"

#include "codegen/gpu/ConfigDialect.h.inc"
#include "codegen/gpu/ConfigEnums.h.inc"
#define GET_ATTRDEF_CLASSES
#include "codegen/gpu/ConfigAttributes.h.inc"

namespace onnxc::gpu {

/// A chunk is the most that one thread can load or store in one access.
inline constexpr int64_t kChunkBytes = 16;
/// The widest head whose attention fits a warp's registers.
inline constexpr int64_t kWidestHead = 256;

/// Whether a kernel's anchor has weights that are not in memory as they are,
/// but are computed from their codes wherever they are read.
bool hasCompressedWeights(mlir::Operation *product);

/// The module's GPU, or else sm_80.
Gpu gpuOf(mlir::ModuleOp module);

} // namespace onnxc::gpu

#endif // ONNXC_CODEGEN_GPU_CONFIG_H
