//===- KernelContext.h - One kernel, as a thread sees it --------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_GPU_KERNELS_KERNELCONTEXT_H
#define ONNXC_CODEGEN_GPU_KERNELS_KERNELCONTEXT_H

#include "codegen/elemental/Elemental.h"
#include "codegen/target/Gpu.h"
#include "dialects/cuda/Lanes.h"

namespace onnxc::gpu {

using namespace elemental;
using cuda::eachLane, cuda::joinLanes, cuda::kWarpSize, cuda::laneOf;

/// What one thread can move in one access.
inline constexpr int64_t kChunkBytes = 16;

/// Threads with no work of their own repeat another's, and only refrain from
/// storing it. Code without branches can have all its loads under way at once.
struct Clamped {
  Extent index;
  Val isReal;
};
Clamped clampBelow(Code &code, const Extent &index, const Extent &limit);

/// Adjacent elements of an anchor's result.
struct Result {
  Shape index;
  Val value, isReal;
};

/// What a generator works with.
class KernelContext {
public:
  /// A routine has no `tensors`.
  KernelContext(Code &code, const Gpu &gpu, const Elemental *tensors,
                int64_t widest)
      : code(code), gpu(gpu), tensors(tensors), widest(widest) {}

  /// Fixes the grid, and with it `block` and `thread`.
  void launch(const Extent &blockCount, int64_t threadCount);
  Extent warp() const { return nn::floorDiv(thread, kWarpSize); }
  Extent lane() const { return nn::mod(thread, kWarpSize); }

  /// The most lanes that divide `count` and are worth having.
  int64_t lanesFor(const Extent &count) const {
    return std::gcd(widest, nn::commonFactor(count));
  }
  /// Takes results through the epilogue: first all loads, and then all stores.
  void finish(llvm::ArrayRef<Result> results, const Lanes &lanes) const;

  /// Shared memory from byte `offset` on. `sharedBytes` must cover its use.
  Buffer shared(const Extent &offset, mlir::Type element) const;
  void barrier() const { cuda::BarrierOp::create(code); }
  /// Says that the code so far has read only constants.
  void awaitPreviousKernel() const;

  Code &code;
  const Gpu &gpu;
  const Elemental *tensors;
  /// The lanes that fill a chunk of the kernel's narrowest large tensor.
  int64_t widest;
  /// The kernel's arguments that are constants.
  llvm::DenseSet<mlir::Value> constants;

  Extent blocks, block, thread;
  int64_t threads = kWarpSize, sharedBytes = 0, residentBlocks = 0;
};

/// Combines `value` among `count` lanes of a warp that are `stride` apart.
Val combineInWarp(Val value, int64_t count, int64_t stride,
                  llvm::function_ref<Val(Val, Val)> combine);

} // namespace onnxc::gpu

#endif // ONNXC_CODEGEN_GPU_KERNELS_KERNELCONTEXT_H
