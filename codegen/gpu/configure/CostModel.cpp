//===- CostModel.cpp - The time that a grid of blocks takes ---------------===//

#include "codegen/gpu/configure/CostModel.h"

namespace onnxc::gpu {

Grid::Grid(const Gpu &gpu, double blocks, int64_t threads, int64_t sharedBytes)
    : queue(std::ceil(blocks / double(gpu.multiprocessors))) {
  // Registers allow about so many threads, and CUDA reserves a little shared
  // memory for each block.
  constexpr int64_t kResidentThreads = 1024, kReservedBytes = 1024;
  capacity = double(
      std::clamp<int64_t>(gpu.sharedBytes / (sharedBytes + kReservedBytes), 1,
                          kResidentThreads / threads));
}

double Grid::cycles(double work, double waiting) const {
  constexpr double kLaunch = 900;
  return kLaunch + queue * work + std::ceil(queue / capacity) * waiting;
}

double uncoalescedPenalty(double runBytes) {
  return runBytes >= Gpu::kLineBytes ? 1 : 1 + kSectorBytes / runBytes;
}

} // namespace onnxc::gpu
