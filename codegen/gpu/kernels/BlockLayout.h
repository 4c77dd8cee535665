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

/// For each index into `batch`: so many queries attend to so many keys. Of an
/// nn.attention, the query heads that share a head of keys are all rows of one
/// matrix, so that a block reads those keys once for all of them.
struct AttentionShape {
  /// Of an nn.attention, or of a matmul, a softmax and a matmul.
  explicit AttentionShape(llvm::ArrayRef<mlir::Operation *> anchors);

  Shape batch;
  Extent queries, keys;
  int64_t keyWidth, valueWidth;
  mlir::Type operand;
  /// Whether work between the softmax and the second product needs the true
  /// probabilities, which are known only once all keys have been seen.
  bool takesTwoPasses = false;
};

/// A block's queries, the keys of each of its steps, and among how many warps
/// those keys are divided.
struct AttentionTile {
  int64_t queries, keys, slices;
};
/// Those that fit a block of `gpu`, which may be none.
llvm::SmallVector<AttentionTile> attentionTiles(const AttentionShape &shape,
                                                const Gpu &gpu);

///     during the main loop:   | queries | keys | values | keys | values |
///     afterwards:             | sums          |
///
/// Behind both, slices exchange the state of their softmax.
struct AttentionLayout {
  /// The depth of one mma of halves. Heads are padded to a multiple of it.
  static constexpr int64_t kMmaDepth = 16;
  static constexpr int64_t kStages = 2;
  /// A piece of a split has at least so many keys, or else none.
  static constexpr int64_t kShortestPiece = 64;

  AttentionLayout(const AttentionTile &tile, const AttentionShape &shape);
  AttentionLayout(ConfigAttr config, const AttentionShape &shape)
      : AttentionLayout(
            {config.getRows(), config.getColumns(), config.getSlices()},
            shape) {}
  int64_t stageBytes() const { return keys.bytes() + values.bytes(); }

  /// Those of the keys and the values are the first stage's.
  SharedTile queries{}, keys{}, values{};
  SumTile sums{};
  int64_t threads, exchangeStart, sharedBytes;
};

} // namespace onnxc::gpu

#endif // ONNXC_CODEGEN_GPU_KERNELS_BLOCKLAYOUT_H
