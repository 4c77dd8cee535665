/* The __atomic builtins of GCC and Clang that the shim uses, for MSVC.
 *
 * They work on a size_t, and are sequentially consistent whatever the order. */
#ifndef ONNXC_ATOMIC_H
#define ONNXC_ATOMIC_H

#if defined(_WIN32) && !defined(__ATOMIC_RELAXED)

#include <stddef.h>
#include <windows.h>

static inline size_t atomic_read(const size_t *word) {
  size_t value = *(const volatile size_t *)word;
  MemoryBarrier();
  return value;
}

static inline size_t atomic_swap(size_t *word, size_t value) {
  return (size_t)InterlockedExchangePointer((void **)word, (void *)value);
}

static inline int atomic_swap_if(size_t *word, size_t *expected, size_t value) {
  size_t wanted = *expected;
  *expected = (size_t)InterlockedCompareExchangePointer(
      (void **)word, (void *)value, (void *)wanted);
  return *expected == wanted;
}

/* Returns the sum. */
static inline size_t atomic_add(size_t *word, size_t amount) {
  size_t before = atomic_read(word);
  while (!atomic_swap_if(word, &before, before + amount)) {
    /* Another thread came between. */
  }
  return before + amount;
}

#define __atomic_load_n(word, order) atomic_read(word)
#define __atomic_store_n(word, value, order) (void)atomic_swap(word, value)
#define __atomic_exchange_n(word, value, order) atomic_swap(word, value)
#define __atomic_compare_exchange_n(word, expected, value, weak, order, other) \
  atomic_swap_if(word, expected, value)
#define __atomic_add_fetch(word, amount, order) atomic_add(word, amount)
#define __atomic_sub_fetch(word, amount, order)                                \
  atomic_add(word, 0 - (size_t)(amount))
#define __atomic_thread_fence(order) MemoryBarrier()

#endif

#endif /* ONNXC_ATOMIC_H */
