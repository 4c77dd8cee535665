/* All that a .wasm needs of a C library, so that it imports nothing. onnxc
 * carries this as an object, and links it to each model. */
#include "onnxc_abi.h"

#define EXPORT(name) __attribute__((export_name(#name)))

enum { PAGE_BYTES = 1 << 16, ALIGNMENT = 64 };

/* This precedes the memory that malloc gives, and counts among its `bytes`. */
typedef struct block {
  _Alignas(ALIGNMENT) size_t bytes;
  struct block *next;
} block;

/* In order of their addresses. No two are adjacent. A run holds only a few
 * blocks, so a list is quick enough. */
static block *free_blocks;

static block *end_of(block *it) { return it + it->bytes / sizeof(block); }

static void merge_with_next(block *it) {
  if (it && end_of(it) == it->next) {
    it->bytes += it->next->bytes;
    it->next = it->next->next;
  }
}

static void give_back(block *it) {
  block *before = NULL, **link = &free_blocks;
  for (; *link && *link < it; link = &before->next)
    before = *link;
  it->next = *link;
  *link = it;
  merge_with_next(it);
  merge_with_next(before);
}

/* Cuts `bytes` from the first free block that has them; NULL if none has. */
static block *take(size_t bytes) {
  block **link = &free_blocks;
  while (*link && (*link)->bytes < bytes)
    link = &(*link)->next;
  block *it = *link;
  if (!it)
    return NULL;
  size_t spare = it->bytes - bytes;
  it->bytes = bytes;
  *link = it->next;
  if (spare) {
    *link = end_of(it);
    (*link)->bytes = spare;
    (*link)->next = it->next;
  }
  return it;
}

/* Lengthens the memory, if it can, until it ends in `bytes` that are free. */
static void grow(size_t bytes) {
  size_t old_pages = __builtin_wasm_memory_size(0);
  for (block *it = free_blocks; it; it = it->next)
    if ((uintptr_t)end_of(it) == old_pages * PAGE_BYTES)
      bytes -= it->bytes;
  size_t pages = (bytes - 1) / PAGE_BYTES + 1;
  /* Without the last page, the end of a block never wraps around to zero. */
  if (old_pages + pages > SIZE_MAX / PAGE_BYTES ||
      __builtin_wasm_memory_grow(0, pages) == SIZE_MAX)
    return;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): pages have only numbers.
  block *added = (block *)(old_pages * PAGE_BYTES);
  added->bytes = pages * PAGE_BYTES;
  give_back(added);
}

EXPORT(malloc) void *malloc(size_t bytes) {
  if (bytes > SIZE_MAX - 2 * sizeof(block))
    return NULL;
  bytes = (bytes + 2 * sizeof(block) - 1) / sizeof(block) * sizeof(block);
  block *it = take(bytes);
  if (!it) {
    grow(bytes);
    it = take(bytes);
  }
  return it ? it + 1 : NULL;
}

EXPORT(free) void free(void *memory) {
  if (memory)
    give_back((block *)memory - 1);
}

/* Random operators read the clock so that each process draws other numbers.
 * WebAssembly has no clock, so its host gives a number to stand for the time.
 */
static int64_t entropy;

EXPORT(onnxc_set_entropy) void onnxc_set_entropy(int64_t number) {
  entropy = number;
}

int timespec_get(int64_t *seconds, int base) {
  *seconds = entropy;
  return base;
}

EXPORT(onnxc_describe_status)
const char *onnxc_describe_status(onnxc_status status) {
  return onnxc_status_text(status);
}
