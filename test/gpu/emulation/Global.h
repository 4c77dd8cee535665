//===- Global.h - The device's memory ---------------------------*- C++ -*-===//
//
// Allocations start out as NaN, lie far apart and never reuse an address.
// Host code that touches one gets a segmentation fault.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_TEST_GPU_EMULATION_GLOBAL_H
#define ONNXC_TEST_GPU_EMULATION_GLOBAL_H

#include <cstddef>

namespace emulation::global {

/// Null if there is no room.
char *allocate(size_t bytes);
bool release(const void *memory);
size_t allocationCount();

/// Whether the bytes lie within one allocation.
bool contains(const void *address, size_t bytes);

/// Checks an access by the current thread.
void check(const void *address, size_t bytes, bool writes);

/// The memory can be touched while one of these lives.
struct Access {
  Access();
  ~Access();
};

} // namespace emulation::global

#endif // ONNXC_TEST_GPU_EMULATION_GLOBAL_H
