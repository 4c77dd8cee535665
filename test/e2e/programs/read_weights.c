/* Reads a weights file without the shim. Prints the status of its check, and
 * for a GPU that of net_open. */
#include "check.h"
#include "net.h"
#include "onnxc_shim.h"

int main(int argc, char **argv) {
  static int64_t weights[NET_WEIGHTS_BYTES / sizeof(int64_t)];
  FILE *file = argc > 1 ? fopen(argv[1], "rb") : NULL;
  CHECK(file && fread(weights, sizeof weights, 1, file) == 1);
  CHECK(fclose(file) == 0);
  onnxc_context context = {.weights = weights, .weights_bytes = sizeof weights};
  printf("%d\n", (int)onnxc_check_weights(&context));
#ifdef NET_GPU
  printf("%d\n", (int)net_open(&context, NULL));
#endif
  return 0;
}
