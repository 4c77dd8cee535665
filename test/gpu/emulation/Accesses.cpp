//===- Accesses.cpp - Checks each load and store --------------------------===//
//
// Kernels are compiled with -fsanitize=thread, only for the call that this puts
// before each access. A copy of a struct counts as one access, as on a GPU.
//
//===----------------------------------------------------------------------===//

#include "Global.h"
#include "Shared.h"
#include "Threads.h"

#include <cstring>
#include <dlfcn.h>

using namespace emulation;

/// Whether it is a constant that the compiler has put beside the code.
static bool isLiteral(const void *address, const void *site) {
  Dl_info data, code;
  return dladdr(address, &data) && dladdr(site, &code) &&
         data.dli_fbase == code.dli_fbase;
}

static void check(const void *site, const void *address, size_t bytes,
                  bool writes) {
  if (!current || current->owns(address, bytes))
    return;
  current->site = site;
  if (!shared::check(address, bytes, writes)) {
    if (!writes && !global::contains(address, bytes) &&
        isLiteral(address, site))
      return;
    global::check(address, bytes, writes);
  }
  if (bytes <= 16 && uintptr_t(address) & (bytes - 1))
    fault("misaligned: an access of %zu bytes at %p", bytes, address);
}

#define ACCESSES(KIND, BYTES)                                                  \
  void __tsan_##KIND##read##BYTES(const void *address) {                       \
    check(CALLER, address, BYTES, false);                                      \
  }                                                                            \
  void __tsan_##KIND##write##BYTES(const void *address) {                      \
    check(CALLER, address, BYTES, true);                                       \
  }

extern "C" {

ACCESSES(, 1)
ACCESSES(, 2)
ACCESSES(, 4)
ACCESSES(, 8)
ACCESSES(, 16)
ACCESSES(unaligned_, 2)
ACCESSES(unaligned_, 4)
ACCESSES(unaligned_, 8)
ACCESSES(unaligned_, 16)

void __tsan_init() {}

void *__tsan_memmove(void *target, const void *source, size_t bytes) {
  check(CALLER, source, bytes, false);
  check(CALLER, target, bytes, true);
  return memmove(target, source, bytes);
}

void *__tsan_memcpy(void *, const void *, size_t)
    __attribute__((alias("__tsan_memmove")));

void *__tsan_memset(void *target, int value, size_t bytes) {
  check(CALLER, target, bytes, true);
  return memset(target, value, bytes);
}
}
