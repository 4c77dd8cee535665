/* Linked with --wrap=malloc, so that a model's own allocations are counted. */
#include "check.h"
#include "net.h"

static int allocations;

void *__real_malloc(size_t bytes);

void *__wrap_malloc(size_t bytes) {
  ++allocations;
  return __real_malloc(bytes);
}

int main(void) {
  static char workspace[NET_WORKSPACE_BYTES];
  static float x[NET_X_COUNT], y[NET_Y_COUNT];
  static int64_t picks[NET_PICKS_COUNT];
  onnxc_context context = {0};
  context.workspace = workspace;
  context.workspace_bytes = sizeof workspace;

  CHECK(net_run(&context, x, picks, y) == ONNXC_OK && allocations == 0);
  CHECK(net_run(NULL, x, picks, y) == ONNXC_OK && allocations > 0);
  return 0;
}
