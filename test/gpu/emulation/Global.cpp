//===- Global.cpp - The device's memory -----------------------------------===//

#include "Global.h"

#include "Counters.h"

#include <algorithm>
#include <cstring>
#include <sys/mman.h>

namespace emulation::global {
namespace {

constexpr size_t kAddressSpace = size_t(1) << 40, kLargest = size_t(4) << 30;
constexpr size_t kGranule = 1 << 16;

struct Allocation {
  char *begin;
  size_t bytes;
  bool writtenByKernel = false;

  bool contains(const void *address, size_t count) const {
    return count <= bytes &&
           uintptr_t(address) - uintptr_t(begin) <= bytes - count;
  }
  void protect(int protection) const { mprotect(begin, bytes, protection); }
};

/// In order of address.
std::vector<Allocation> allocations;

/// The last one that starts at or a little after `address`.
Allocation *nearest(const void *address) {
  auto after = std::ranges::upper_bound(
      allocations, uintptr_t(address) + kGranule / 2, {},
      [](const Allocation &item) { return uintptr_t(item.begin); });
  return after == allocations.begin() ? nullptr : &after[-1];
}

} // namespace

char *allocate(size_t bytes) {
  static void *const space =
      mmap(nullptr, kAddressSpace, PROT_NONE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  static size_t used = kGranule;
  if (space == MAP_FAILED || bytes > kLargest || used + bytes > kAddressSpace)
    return nullptr;
  Allocation fresh{static_cast<char *>(space) + used, bytes};
  used += (bytes / kGranule + 2) * kGranule;
  fresh.protect(PROT_READ | PROT_WRITE);
  memset(fresh.begin, 0xFF, bytes);
  fresh.protect(PROT_NONE);
  allocations.push_back(fresh);
  return fresh.begin;
}

bool release(const void *memory) {
  Allocation *found = nearest(memory);
  if (!found || found->begin != memory)
    return false;
  madvise(found->begin, found->bytes, MADV_DONTNEED);
  allocations.erase(allocations.begin() + (found - allocations.data()));
  return true;
}

size_t allocationCount() { return allocations.size(); }

bool contains(const void *address, size_t bytes) {
  Allocation *found = nearest(address);
  return found && found->contains(address, bytes);
}

void check(const void *address, size_t bytes, bool writes) {
  const char *verb = writes ? "writes" : "reads";
  Allocation *found = nearest(address);
  if (!found)
    fault("out of range: %s %zu bytes at %p", verb, bytes, address);
  if (!found->contains(address, bytes))
    fault("out of range: %s %zu bytes at %td of an allocation of %zu", verb,
          bytes, static_cast<const char *>(address) - found->begin,
          found->bytes);
  counters::noteAccess(writes ? counters::Access::GlobalWrite
                              : counters::Access::GlobalRead,
                       uintptr_t(address), bytes);
  found->writtenByKernel |= writes;
  if (found->writtenByKernel && !current->followsPrevious)
    fault("%s global memory before it has awaited the previous kernel", verb);
}

Access::Access() {
  for (const Allocation &allocation : allocations)
    allocation.protect(PROT_READ | PROT_WRITE);
}

Access::~Access() {
  for (const Allocation &allocation : allocations)
    allocation.protect(PROT_NONE);
}

} // namespace emulation::global
