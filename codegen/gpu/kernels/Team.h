//===- Team.h - Threads that work on one item together ----------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_GPU_KERNELS_TEAM_H
#define ONNXC_CODEGEN_GPU_KERNELS_TEAM_H

#include "codegen/gpu/kernels/KernelContext.h"

namespace onnxc::gpu {

/// Add, mul, min or max, on elements of one type.
struct Combiner {
  Val operator()(Val a, Val b) const {
    return kernel::apply(fn, {a, b}, element, element);
  }
  Val identity(Code &code) const {
    return kernel::scalarConstant(code, nn::identityOf(fn, element));
  }

  nn::Fn fn;
  mlir::Type element;
};

/// A team is the threads that work on one item, such as a row or a sum. It may
/// be one thread, part of a warp or several warps. With `team = 4` and
/// `interleave = 2` in the configuration:
///
///     thread   0 1 2 3 4 5 6 7 8 9 ...
///     item     0 1 0 1 0 1 0 1 2 3
///     rank     0 0 1 1 2 2 3 3 0 0
///
/// Interleaving coalesces the loads where adjacent elements belong to different
/// items, as in the sums of a matrix's columns.
class Team {
public:
  /// Launches a team for each of `items`.
  Team(KernelContext &context, const Extent &items);

  /// Small teams share a block.
  static int64_t threadsInBlock(ConfigAttr config) {
    return std::max(config.getTeam() * config.getInterleave(),
                    cuda::kRoutineThreads);
  }

  /// A loop in which the members take turns at `count` steps. Each trip gives
  /// `body` this member's next `unroll` steps, and the values that it carries.
  Vals
  share(const Extent &count, ValsRef inits,
        llvm::function_ref<Vals(llvm::ArrayRef<Clamped>, ValsRef)> body) const;
  /// Whether that loop makes exactly one trip.
  bool takesOneTrip(const Extent &count) const;
  /// An all-reduce: every member gets all members' `value` combined. It may
  /// reserve shared memory, and so must not be used in a loop.
  Val combine(const Combiner &combiner, Val value) const;
  /// Whether this is the one thread that stores its item's result.
  Val leads() const { return item.inRange & context.code.lessEqual(rank, 0); }

  Clamped item;
  Extent rank;

private:
  Val combineWarps(const Combiner &combiner, Val value, int64_t warps) const;

  KernelContext &context;
  int64_t size, interleave, unroll;
};

} // namespace onnxc::gpu

#endif // ONNXC_CODEGEN_GPU_KERNELS_TEAM_H
