/* An allocator that keeps released blocks for the next run.
 *
 * malloc gives large blocks back to the system as they are freed, so that every
 * run would fault their pages in again. */

#include "onnxc_shim.h"

#include <stdlib.h>

/* So many blocks are kept. A run seldom has more at once. */
#define KEPT_BLOCKS 32

/* Lies before each block, and keeps malloc's alignment. */
typedef union header {
  size_t capacity;
  long double alignment;
  char size[16];
} header;

struct onnxc_cache {
  onnxc_allocator allocator;
  header *kept[KEPT_BLOCKS];
  size_t count;
};

static header *take(onnxc_cache *cache, size_t index) {
  header *block = cache->kept[index];
  cache->kept[index] = cache->kept[--cache->count];
  return block;
}

/* The index of the smallest kept block with at least `bytes`, or the count. */
static size_t smallest_with(const onnxc_cache *cache, size_t bytes) {
  size_t best = cache->count;
  for (size_t i = 0; i < cache->count; ++i) {
    size_t capacity = cache->kept[i]->capacity;
    if (capacity >= bytes &&
        (best == cache->count || capacity < cache->kept[best]->capacity))
      best = i;
  }
  return best;
}

static void *allocate(void *state, size_t bytes) {
  onnxc_cache *cache = state;
  size_t best = smallest_with(cache, bytes);
  if (best < cache->count)
    return take(cache, best) + 1;
  /* All kept blocks are too small. Freeing one for the new one means that there
   * are never more blocks than a run has had at once. */
  if (cache->count > 0)
    free(take(cache, smallest_with(cache, 0)));
  header *block = bytes <= SIZE_MAX - sizeof(header)
                      ? malloc(sizeof(header) + bytes)
                      : NULL;
  if (!block)
    return NULL;
  block->capacity = bytes;
  return block + 1;
}

static void release(void *state, void *memory) {
  onnxc_cache *cache = state;
  if (!memory)
    return;
  if (cache->count == KEPT_BLOCKS)
    free(take(cache, smallest_with(cache, 0)));
  cache->kept[cache->count++] = (header *)memory - 1;
}

onnxc_cache *onnxc_cache_create(void) {
  onnxc_cache *cache = calloc(1, sizeof *cache);
  if (cache)
    cache->allocator = (onnxc_allocator){allocate, release, cache};
  return cache;
}

const onnxc_allocator *onnxc_cache_allocator(const onnxc_cache *cache) {
  return &cache->allocator;
}

void onnxc_cache_destroy(onnxc_cache *cache) {
  while (cache && cache->count > 0)
    free(take(cache, 0));
  free(cache);
}
