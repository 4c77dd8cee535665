//===- Multipliers.h - Three ways to multiply two shared tiles --*- C++ -*-===//

#ifndef ONNXC_CODEGEN_GPU_KERNELS_MULTIPLIERS_H
#define ONNXC_CODEGEN_GPU_KERNELS_MULTIPLIERS_H

#include "codegen/gpu/kernels/Staging.h"
#include "codegen/gpu/kernels/SumTile.h"

namespace onnxc::gpu {

/// Multiplies a block's tiles by fma, mma.sync or wgmma. The sums stay in the
/// threads' registers, in a layout that only the multiplier knows.
class Multiplier {
public:
  /// The one that the configuration names, for the product `op`.
  static std::unique_ptr<Multiplier> create(const KernelContext &context,
                                            mlir::Operation *op);
  virtual ~Multiplier() = default;

  virtual Vals zeros() const = 0;
  /// Adds `left` times the transpose of `right`, and calls `meanwhile` where
  /// that delays it least.
  virtual Vals multiply(const SharedTile &left, const SharedTile &right,
                        Vals sums,
                        llvm::function_ref<void()> meanwhile) const = 0;
  /// Waits for any multiplication that still runs in the background.
  virtual Vals finish(Vals sums) const { return sums; }
  virtual void store(ValsRef sums, const SumTile &tile) const = 0;
};

} // namespace onnxc::gpu

#endif // ONNXC_CODEGEN_GPU_KERNELS_MULTIPLIERS_H
