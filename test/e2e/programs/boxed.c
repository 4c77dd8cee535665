/* Runs a NonZero, whose result comes from the allocator. */
#include "check.h"
#include "net.h"

int main(void) {
  const float x[NET_X_COUNT] = {0, 3, 0, 0, 5};
  onnxc_tensor y;
  CHECK(net_run(NULL, x, &y) == ONNXC_OK);
  CHECK(y.type == ONNXC_TYPE_INT64 && y.rank == 2);
  CHECK(y.shape[0] == 1 && y.shape[1] == 2);
  CHECK(((int64_t *)y.data)[0] == 1 && ((int64_t *)y.data)[1] == 4);
  net_free(NULL, &y);
  return 0;
}
