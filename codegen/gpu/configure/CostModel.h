//===- CostModel.h - The time that a grid of blocks takes -------*- C++ -*-===//
//
// Times are in cycles of one multiprocessor. The constants, here and in the
// algorithms, are estimates from NVIDIA's figures. They have not been fitted to
// measurements.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_CODEGEN_GPU_CONFIGURE_COSTMODEL_H
#define ONNXC_CODEGEN_GPU_CONFIGURE_COSTMODEL_H

#include "codegen/gpu/configure/Algorithm.h"

namespace onnxc::gpu {

/// The cycles from a load of global memory to its value.
inline constexpr double kLoadLatency = 600;
/// The least that a load fetches from the second-level cache.
inline constexpr int64_t kSectorBytes = 32;
/// The bytes that shared memory, or the first-level cache, gives each cycle.
inline constexpr double kSharedBytesPerCycle = 128;
/// What a variant's second launch costs, before it does any work.
inline constexpr double kAnotherLaunch = 3000;
/// What a compressed weight takes in memory, with its share of a scale, and the
/// instructions that expand it.
inline constexpr double kCompressedBytes = 0.6, kInstructionsToExpand = 5;
/// A multiprocessor issues instructions for so many warps in a cycle.
inline constexpr double kSchedulers = 4;

/// One launch. Take 500 blocks on 100 multiprocessors that each hold two at a
/// time. Each multiprocessor does the work of five blocks, one after the other.
/// But blocks that are resident together wait together, so it waits only three
/// times.
class Grid {
public:
  Grid(const Gpu &gpu, double blocks, int64_t threads, int64_t sharedBytes = 0);

  /// The time of the launch, if a block keeps its multiprocessor busy for
  /// `work` cycles, and spends another `waiting` on loads and barriers.
  double cycles(double work, double waiting) const;
  /// How many blocks run on a multiprocessor at once.
  double residentBlocks() const { return std::min(queue, capacity); }

private:
  /// The blocks that a multiprocessor gets, and how many it can hold.
  double queue, capacity;
};

/// The time of a further launch that only moves `bytes`, on the whole GPU.
inline double cyclesToMove(const Gpu &gpu, double bytes) {
  return kAnotherLaunch + bytes / double(gpu.multiprocessors * gpu.loadRate);
}

/// How many times dearer a byte is where a warp accesses runs of only
/// `runBytes` adjacent bytes, and not whole cache lines.
double uncoalescedPenalty(double runBytes);

/// `extent` at `sample`, but at least 1.
inline double sizeAt(const Sample &sample, const Extent &extent) {
  return std::max(sample(extent), 1.0);
}

} // namespace onnxc::gpu

#endif // ONNXC_CODEGEN_GPU_CONFIGURE_COSTMODEL_H
