//===- Team.h - Threads that work on one item together ----------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_GPU_KERNELS_TEAM_H
#define ONNXC_CODEGEN_GPU_KERNELS_TEAM_H

#include "codegen/gpu/kernels/KernelContext.h"

namespace onnxc::gpu {

/// Launches a team of `size` threads for each of `items`. The members of a team
/// are `stride` threads apart, and neighbouring teams take turns between them.
/// Both are powers of two. With a size of 4 and a stride of 2:
///
///     thread   0 1 2 3 4 5 6 7 8 9 ...
///     item     0 1 0 1 0 1 0 1 2 3
///     rank     0 0 1 1 2 2 3 3 0 0
class Team {
public:
  Team(KernelContext &context, const Extent &items, int64_t size = 1,
       int64_t stride = 1);

  /// A size for teams that each have `steps` to share: enough threads to fill
  /// the GPU, or else no more than leaves each a few steps.
  static int64_t sizeFor(const Gpu &gpu, const Extent &items,
                         const Extent &steps, int64_t stride = 1);

  /// Deals out `count` steps. `body` gets a member's next few.
  Vals
  share(const Extent &count, ValsRef inits,
        llvm::function_ref<Vals(llvm::ArrayRef<Clamped>, ValsRef)> body) const;
  /// Whether `share` would give each member all its steps at once.
  bool takesAtOnce(const Extent &count) const;
  /// Every member's `value`, combined; for use outside loops.
  Val combine(nn::Fn fn, Val value, mlir::Type element) const;
  /// Whether this is the one thread that stores its item's result.
  Val leads() const { return item.isReal & context.code.lessEqual(rank, 0); }

  Clamped item;
  Extent rank;

private:
  KernelContext &context;
  int64_t size, stride;
};

} // namespace onnxc::gpu

#endif // ONNXC_CODEGEN_GPU_KERNELS_TEAM_H
