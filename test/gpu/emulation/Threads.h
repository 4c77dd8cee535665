//===- Threads.h - Blocks and warps, as fibers ------------------*- C++ -*-===//
//
// One block runs at a time. Each of its warps runs as far as it can, which is
// to the next barrier, before another gets a turn.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_TEST_GPU_EMULATION_THREADS_H
#define ONNXC_TEST_GPU_EMULATION_THREADS_H

#include "Instructions.h"

#include <csetjmp>
#include <span>
#include <string>
#include <vector>

/// The place in the kernel that called this function.
#define CALLER __builtin_return_address(0)

namespace emulation {

inline constexpr int kWarpSize = 32, kMaxThreads = 1024;

struct Launch {
  const Kernel *kernel = nullptr;
  unsigned blocks = 0, threads = 0, sharedBytes = 0;
  std::vector<uint64_t> arguments;
  /// It has a programmatic dependency on the kernel before it.
  bool isDependentLaunch = false;
};

struct Thread;
using Warp = std::span<Thread, kWarpSize>;

struct Thread {
  int index = 0;
  /// Its latest instruction or memory access.
  const void *site = nullptr;
  bool followsPrevious = false;

  enum class State { Fresh, AtInstruction, AtBarrier, Done } state{};
  void (*instruction)(Warp) = nullptr;
  void *operands = nullptr;
  template <typename T>
  T &get() const {
    return *static_cast<T *>(operands);
  }

  char *stack = nullptr;
  jmp_buf start, resume;
  bool owns(const void *address, size_t bytes) const;
};

/// Null while host code runs.
extern constinit thread_local Thread *current
    __attribute__((tls_model("initial-exec")));

/// Returns a description of the first fault, which ends the launch, or "".
/// `backwards` reverses the order of blocks, warps and lanes.
std::string run(const Launch &launch, bool backwards);

/// Waits for the whole warp to get to `site`, where `instruction` is done once.
void meet(const void *site, void (*instruction)(Warp), void *operands);

/// Ends the launch, and blames the current thread.
[[noreturn]] void fault(const char *format, ...)
    __attribute__((format(printf, 1, 2)));

} // namespace emulation

#endif // ONNXC_TEST_GPU_EMULATION_THREADS_H
