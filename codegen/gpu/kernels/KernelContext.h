//===- KernelContext.h - One kernel, as a thread sees it --------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_GPU_KERNELS_KERNELCONTEXT_H
#define ONNXC_CODEGEN_GPU_KERNELS_KERNELCONTEXT_H

#include "codegen/elemental/Elemental.h"
#include "codegen/gpu/Config.h"
#include "dialects/cuda/Lanes.h"

namespace onnxc::gpu {

using namespace elemental;
using cuda::eachLane, cuda::joinLanes, cuda::kWarpSize, cuda::laneOf;

/// With 100 elements and 128 threads, the last 28 threads all compute element
/// 99, and only skip the store. So loads need no branch around them, and a
/// thread can have all of its loads in flight at once.
struct Clamped {
  Extent index;
  /// Whether `index` is the thread's own, and was not clamped.
  Val inRange;
};
Clamped clampBelow(Code &code, const Extent &index, const Extent &limit);

/// Adjacent elements of an anchor's result, to be stored if `inRange`.
struct Result {
  Shape index;
  Val value, inRange;
};

/// What a generator works with.
class KernelContext {
public:
  /// A routine has no `tensors`.
  KernelContext(Code &code, const Gpu &gpu, ConfigAttr config,
                const Elemental *tensors)
      : code(code), gpu(gpu), config(config), tensors(tensors) {}

  /// Fixes the grid, and with it `block` and `thread`.
  void launch(const Extent &blockCount, int64_t threadCount);
  Extent warp() const { return nn::floorDiv(thread, kWarpSize); }
  Extent lane() const { return nn::mod(thread, kWarpSize); }

  /// Takes results through the epilogue: first all loads, and then all stores.
  void finish(llvm::ArrayRef<Result> results, const Lanes &lanes) const;

  /// Shared memory from byte `offset` on. `sharedBytes` must cover its use.
  Buffer shared(const Extent &offset, mlir::Type element) const;
  /// Global memory for `count` elements, which the first of a variant's two
  /// launches leaves for the second.
  Buffer scratch(const Extent &count, mlir::Type element);
  void barrier() const { cuda::BarrierOp::create(code); }
  /// Moves the wait for the previous kernel from the start of this one to here.
  /// The code so far must have read only constants.
  void awaitPreviousKernel() const;

  Code &code;
  const Gpu &gpu;
  ConfigAttr config;
  const Elemental *tensors;
  /// The kernel's arguments that are constants.
  llvm::DenseSet<mlir::Value> constants;
  /// Whether this is the second of a variant's two launches.
  bool isSequel = false;
  Val scratchPointer;

  Extent blocks, block, thread, scratchBytes;
  int64_t threads = kWarpSize, sharedBytes = 0;
};

/// `value` of the lane `lane ^ distance`.
Val shuffleInWarp(Val value, int64_t distance);

/// A butterfly all-reduce of `value`, among `count` lanes of a warp that are
/// `stride` apart.
Val combineInWarp(Val value, int64_t count, int64_t stride,
                  llvm::function_ref<Val(Val, Val)> combine);

} // namespace onnxc::gpu

#endif // ONNXC_CODEGEN_GPU_KERNELS_KERNELCONTEXT_H
