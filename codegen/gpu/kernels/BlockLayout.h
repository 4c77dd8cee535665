//===- BlockLayout.h - A block's threads and shared memory ------*- C++ -*-===//
//
// These follow from a configuration. The generators lay blocks out by them, and
// the cost model learns from them what fits a multiprocessor.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_CODEGEN_GPU_KERNELS_BLOCKLAYOUT_H
#define ONNXC_CODEGEN_GPU_KERNELS_BLOCKLAYOUT_H

#include "codegen/gpu/kernels/Staging.h"
#include "codegen/gpu/kernels/SumTile.h"

namespace onnxc::gpu {

///     during the main loop:   | left | right | left | right | ...
///     afterwards:             | sums          |
struct ProductLayout {
  /// With `fma`, the threads form a square with this edge.
  static constexpr int64_t kThreadsAlongEdge = 16;
  /// With `wgmma`, each group of four warps takes so many rows.
  static constexpr int64_t kWarpGroupRows = 64;

  ProductLayout(ConfigAttr config, mlir::Type operand, int64_t longestDepth);
  int64_t stageBytes() const { return left.bytes() + right.bytes(); }

  /// The first stage's tiles, of the input and of the transposed weights.
  SharedTile left{}, right{};
  SumTile sums{};
  /// The most trips that the main loop can make.
  int64_t mostSteps;
  int64_t threads, sharedBytes;
};

///     during the main loop:   | queries | keys | values | keys | values |
///     afterwards:             | sums          |
struct AttentionLayout {
  /// The depth of one mma of halves. Heads are padded to a multiple of it.
  static constexpr int64_t kMmaDepth = 16;

  AttentionLayout(ConfigAttr config, int64_t keyWidth, int64_t valueWidth);
  int64_t stageBytes() const { return keys.bytes() + values.bytes(); }

  /// Those of the keys and the values are the first stage's.
  SharedTile queries{}, keys{}, values{};
  SumTile sums{};
  int64_t threads, sharedBytes;
};

} // namespace onnxc::gpu

#endif // ONNXC_CODEGEN_GPU_KERNELS_BLOCKLAYOUT_H
