/* Tests of the shim's weight mapping. They write to the current folder. */
#include "check.h"
#include "onnxc_shim.h"

#include <errno.h>
#include <string.h>

static void write_file(const char *path, const char *text) {
  FILE *file = fopen(path, "w");
  CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

int main(void) {
  onnxc_context context = {0};
  write_file("empty", "");
  write_file("weights.bin", "0123456789");

  CHECK(onnxc_map_weights(&context, NULL) == ONNXC_BAD_ARGUMENT);
  CHECK(onnxc_map_weights(&context, "missing") == ONNXC_WRONG_WEIGHTS);
  CHECK(errno == ENOENT);
  CHECK(onnxc_map_weights(&context, "empty") == ONNXC_WRONG_WEIGHTS);
  CHECK(onnxc_map_weights(&context, ".") == ONNXC_WRONG_WEIGHTS);
  CHECK(!context.weights && context.weights_bytes == 0);

  CHECK(onnxc_map_weights(&context, "weights.bin") == ONNXC_OK);
  CHECK(context.weights_bytes == 10);
  CHECK(memcmp(context.weights, "0123456789", 10) == 0);

  onnxc_unmap_weights(&context);
  CHECK(!context.weights && context.weights_bytes == 0);
  onnxc_unmap_weights(&context);
  return 0;
}
