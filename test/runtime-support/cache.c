/* The cache hands out separate, aligned blocks, and reuses those released. */

#include "check.h"
#include "onnxc_shim.h"

#include <string.h>

enum { BLOCKS = 100 };

int main(void) {
  onnxc_cache *cache = onnxc_cache_create();
  CHECK(cache);
  const onnxc_allocator *allocator = onnxc_cache_allocator(cache);
  void *state = allocator->state;

  void *large = allocator->allocate(state, 1 << 20);
  void *small = allocator->allocate(state, 1000);
  allocator->release(state, large);
  allocator->release(state, small);
  CHECK(allocator->allocate(state, 900) == small);
  CHECK(allocator->allocate(state, 1 << 19) == large);
  allocator->release(state, small);
  allocator->release(state, large);
  CHECK(allocator->allocate(state, SIZE_MAX - 1) == NULL);

  /* More blocks than it keeps, in sizes that change from round to round. */
  for (size_t round = 1; round <= 3; ++round) {
    unsigned char *blocks[BLOCKS];
    for (size_t i = 0; i < BLOCKS; ++i) {
      blocks[i] = allocator->allocate(state, 1 + i * round * 37);
      CHECK(blocks[i] && (uintptr_t)blocks[i] % (2 * sizeof(void *)) == 0);
      memset(blocks[i], (int)i, 1 + i * round * 37);
    }
    for (size_t i = 0; i < BLOCKS; ++i) {
      CHECK(blocks[i][0] == i && blocks[i][i * round * 37] == i);
      allocator->release(state, blocks[i]);
    }
  }
  onnxc_cache_destroy(cache);
  onnxc_cache_destroy(NULL);
  return 0;
}
