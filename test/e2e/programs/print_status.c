/* Runs `net` on zeros, with the weights file given if any, and prints the
 * status. */
#include "check.h"
#include "net.h"
#include "onnxc_shim.h"

int main(int argc, char **argv) {
  static float x[NET_X_COUNT], y[NET_Y_COUNT];
  static int64_t picks[NET_PICKS_COUNT];
  onnxc_context context = {0};
  onnxc_status status =
      argc > 1 ? onnxc_map_weights(&context, argv[1]) : ONNXC_OK;
  printf("%d", (int)(status ? status : net_run(&context, x, picks, y)));
  onnxc_unmap_weights(&context);
  return 0;
}
