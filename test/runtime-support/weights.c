/* Tests of the shim's weight mapping. They write to the current folder. */
#include "check.h"
#include "onnxc_shim.h"

#include <errno.h>
#include <string.h>

static void write_file(const char *path, const char *text) {
  FILE *file = fopen(path, "w");
  CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

/* Maps a safetensors file of two words, and returns the status. */
static onnxc_status map_with(const char *metadata, const char *words) {
  char header[129];
  snprintf(header, sizeof header, "{\"__metadata__\":{%-109s}}", metadata);
  uint64_t length = sizeof header - 1;
  FILE *file = fopen("weights.safetensors", "wb");
  CHECK(file && fwrite(&length, sizeof length, 1, file) == 1);
  CHECK(fputs(header, file) >= 0 && fputs(words, file) >= 0);
  CHECK(fclose(file) == 0);

  onnxc_context context = {0};
  onnxc_status status = onnxc_map_weights(&context, "weights.safetensors");
  CHECK(status == ONNXC_OK || (errno == EBADMSG && !context.weights));
  CHECK(onnxc_check_weights(&context) == status);
  onnxc_unmap_weights(&context);
  return status;
}

/* Stored files hold such checksums, so this one must never change. */
static void test_checksum(void) {
  const char *metadata = "\"version\":\"1\",\"checksum\":\"5d6ee7c4edee8f46\"";
  CHECK(map_with(metadata, "abcdefgh01234567") == ONNXC_OK);
  CHECK(map_with(metadata, "abcdefgh01234566") == ONNXC_WRONG_WEIGHTS);
  CHECK(map_with(metadata, "01234567abcdefgh") == ONNXC_WRONG_WEIGHTS);
  /* The files of release 0.3.0 have none. */
  CHECK(map_with(
            "\"version\":\"1\",\"build\":\"3510c6e43506f4e85c59fc60cae86377\"",
            "abcdefgh01234567") == ONNXC_OK);
}

int main(void) {
  test_checksum();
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
