//===- Tiles.h - What tiled products and attention share --------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_GPU_CONFIGURE_TILES_H
#define ONNXC_CODEGEN_GPU_CONFIGURE_TILES_H

#include "codegen/gpu/configure/Algorithm.h"

namespace onnxc::gpu {

/// Sets `width` and `unroll`, for a block of `threads` that takes a tile of
/// `choices.rows` by `tileColumns` sums through the epilogue. The whole result
/// has `columns`.
void chooseEpilogue(Choices &choices, const Workload &workload,
                    const Extent &columns, int64_t tileColumns,
                    int64_t threads);

} // namespace onnxc::gpu

#endif // ONNXC_CODEGEN_GPU_CONFIGURE_TILES_H
