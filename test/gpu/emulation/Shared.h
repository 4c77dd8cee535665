//===- Shared.h - A block's shared memory -----------------------*- C++ -*-===//
//
// It starts out as NaN. Each byte remembers who last read and wrote it, and
// between which barriers, so a race is a fault in any order of the threads.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_TEST_GPU_EMULATION_SHARED_H
#define ONNXC_TEST_GPU_EMULATION_SHARED_H

#include <cstddef>
#include <cstdint>

namespace emulation::shared {

void beginBlock(size_t bytes, size_t threads);
void passBarrier();
void endThread();
/// Drops whatever an abandoned launch had in flight.
void forget();

/// Checks an access by the current thread, unless it is nowhere near.
bool check(const void *address, size_t bytes, bool writes);

/// The aligned 16 bytes at a shared address, which a whole warp reads.
const char *readRow(int64_t address);
/// The same for a wgmma, which goes on reading them until it is awaited.
const char *holdRow(int64_t address);

} // namespace emulation::shared

#endif // ONNXC_TEST_GPU_EMULATION_SHARED_H
