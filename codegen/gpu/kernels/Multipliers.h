//===- Multipliers.h - Three ways to multiply two shared tiles --*- C++ -*-===//

#ifndef ONNXC_CODEGEN_GPU_KERNELS_MULTIPLIERS_H
#define ONNXC_CODEGEN_GPU_KERNELS_MULTIPLIERS_H

#include "codegen/gpu/configure/CostModel.h"
#include "codegen/gpu/kernels/Staging.h"

namespace onnxc::gpu {

/// Keeps a block's tile of sums in its threads' registers.
class Multiplier {
public:
  static std::unique_ptr<Multiplier> create(const KernelContext &context,
                                            const Tiling &tiling,
                                            mlir::Type sumType);
  virtual ~Multiplier() = default;

  virtual Vals zeros() const = 0;
  /// Adds `left` times the transpose of `right`, and calls `meanwhile` where
  /// that delays it least.
  virtual Vals multiply(const SharedTile &left, const SharedTile &right,
                        Vals sums,
                        llvm::function_ref<void()> meanwhile) const = 0;
  /// After this the tiles are no longer read.
  virtual Vals settle(Vals sums) const { return sums; }
  /// Writes each slice's sums as rows of `pitch`, one slice after the other.
  virtual void store(ValsRef sums, Buffer target, int64_t pitch) const = 0;
};

} // namespace onnxc::gpu

#endif // ONNXC_CODEGEN_GPU_KERNELS_MULTIPLIERS_H
