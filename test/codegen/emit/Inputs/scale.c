/* Holds the model of scale.mlir to the contract of the generated interface. */
#include "net.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                                       \
  ((condition) ? (void)0 : (printf("line %d\n", __LINE__), exit(1)))

enum { ROWS = 1001 };
static float x[ROWS * 4], y[ROWS * 4];
static char workspace[NET_WORKSPACE_BYTES + 1];
static onnxc_context base;
static int live, allowed;
static size_t ranges;

static void *allocate(void *state, size_t bytes) {
  CHECK(state == &live);
  return allowed-- > 0 ? (live++, malloc(bytes)) : NULL;
}

static void release(void *state, void *memory) {
  CHECK(state == &live);
  live--, free(memory);
}

static void backwards(void *state, size_t count, onnxc_task task,
                      void *closure) {
  CHECK(state == &ranges);
  for (ranges = count; count--;)
    task(closure, count, count % 3);
}

/* Runs the model, checks its outputs if it succeeds, and frees them. */
static onnxc_status run(const onnxc_context *context, int64_t rows,
                        int64_t count) {
  net_dims dims = {rows};
  onnxc_tensor kept;
  memset(y, 0, sizeof y);
  memset(&kept, 0xff, sizeof kept);
  onnxc_status status =
      net_run(context, &dims, rows ? x : NULL, &count, rows ? y : NULL, &kept);
  if (status == ONNXC_OK) {
    for (int i = 0; i < ROWS * 4; i++)
      CHECK(y[i] == (i < rows * 4 ? x[i] * (float)(i % 4 + 1) + 0.5f : 0));
    CHECK(kept.type == ONNXC_TYPE_FLOAT && kept.rank == 2);
    CHECK(kept.shape[0] == count && kept.shape[1] == 4);
    CHECK(!memcmp(kept.data, y, (size_t)count * 16));
  }
  CHECK((status == ONNXC_OK) == (kept.data != NULL));
  net_free(context, &kept);
  CHECK(!kept.data && !live);
  return status;
}

static void check_arguments(void) {
  net_dims dims = {1};
  int64_t count = 0;
  onnxc_tensor kept;
  CHECK(run(&base, ROWS, 70) == ONNXC_OK);
  CHECK(run(&base, 0, 0) == ONNXC_OK);
  CHECK(run(&base, -1, 0) == ONNXC_BAD_EXTENT);
  CHECK(run(&base, 100000, 0) == ONNXC_BAD_EXTENT); /* schedule.requires */
  CHECK(run(&base, INT64_C(1) << 32, 0) == ONNXC_BAD_EXTENT);
  CHECK(run(&base, 3, -1) == ONNXC_BAD_EXTENT);
  CHECK(net_run(&base, NULL, x, &count, y, &kept) == ONNXC_BAD_ARGUMENT);
  CHECK(net_run(&base, &dims, NULL, &count, y, &kept) == ONNXC_BAD_ARGUMENT);
  CHECK(net_run(&base, &dims, x, &count, y, NULL) == ONNXC_BAD_ARGUMENT);
}

static void check_memory(void) {
  onnxc_allocator allocator = {allocate, release, &live};
  onnxc_context context = base;
  context.allocator = &allocator;
  allowed = 100;
  CHECK(run(&context, 5, 6) == ONNXC_BAD_INDEX);
  /* The workspace, the block at 0, 32, 96 and 224 bytes, and the output. */
  for (int limit = 0; limit <= 6; limit++) {
    allowed = limit;
    CHECK(run(&context, 9, 9) == (limit < 6 ? ONNXC_NO_MEMORY : ONNXC_OK));
  }
  net_dims dims = {9};
  context.workspace = workspace + 1;
  context.workspace_bytes = net_workspace_bytes(&dims, 1);
  allowed = 5;
  CHECK(run(&context, 9, 9) == ONNXC_OK);
  context.workspace_bytes--;
  CHECK(run(&context, 9, 9) == ONNXC_SHORT_WORKSPACE);
  CHECK(net_workspace_bytes(&dims, 3) == 9 * 16 + 3 * 64 + 64);
  CHECK(net_workspace_bytes(&dims, 0) == net_workspace_bytes(&dims, 1));
  dims.rows = -1;
  CHECK(net_workspace_bytes(&dims, 1) == SIZE_MAX);
}

static void check_threads(void) {
  onnxc_executor executor = {backwards, &ranges, 3};
  onnxc_context context = base;
  context.executor = &executor;
  CHECK(run(&context, 99, 1) == ONNXC_OK && ranges == 0);
  CHECK(run(&context, 100, 1) == ONNXC_OK && ranges == 3);
  CHECK(run(&context, ROWS, 1) == ONNXC_OK && ranges == 18);
}

static void check_descriptor(void) {
  const onnxc_model *model = net_model();
  CHECK(model->abi_version == ONNXC_ABI_VERSION && !strcmp(model->name, "net"));
  CHECK(model->input_count == 2 && model->output_count == 2);
  CHECK(model->dim_count == 1 && model->dims[0].max == 100000);
  CHECK(!strcmp(model->dims[0].name, "rows"));
  CHECK(model->inputs[0].shape[0] == -1 && model->inputs[0].dims[0] == 0);
  CHECK(model->inputs[1].type == ONNXC_TYPE_INT64 && !model->inputs[1].rank);
  CHECK(!strcmp(model->outputs[1].name, "kept"));
  CHECK(model->outputs[1].flags == ONNXC_TENSOR_BOXED);
  CHECK(model->outputs[1].partner == -1 && model->free_tensor == net_free);

  net_dims dims = {7};
  int64_t shape[2];
  CHECK(!net_output_shape(&dims, NET_Y_INDEX, shape) && shape[0] == 7);
  CHECK(!model->output_shape(&dims.rows, NET_KEPT_INDEX, shape));
  CHECK(shape[0] == -1 && shape[1] == 4);
  CHECK(net_output_shape(&dims, 2, shape) == ONNXC_BAD_ARGUMENT);
}

#ifdef NET_WEIGHTS_FILE
static void load_weights(const char *path) {
  static int64_t weights[NET_WEIGHTS_BYTES / 8 + 1];
  FILE *file = fopen(path, "rb");
  CHECK(file && run(NULL, 1, 1) == ONNXC_WRONG_WEIGHTS);
  base.weights = weights;
  base.weights_bytes = fread(weights, 1, sizeof weights, file) - 1;
  fclose(file);
  CHECK(run(&base, 1, 1) == ONNXC_WRONG_WEIGHTS);
  base.weights_bytes++;
  char *build = strstr((char *)weights + 8, "\"build\":\"") + 9;
  *build ^= 1;
  CHECK(run(&base, 1, 1) == ONNXC_WRONG_WEIGHTS);
  *build ^= 1;
  CHECK(!strcmp(net_model()->weights_file, "net.safetensors"));
}
#endif

int main(int argc, char **argv) {
  for (int i = 0; i < ROWS * 4; i++)
    x[i] = (float)i;
#ifdef NET_WEIGHTS_FILE
  load_weights(argv[argc - 1]);
#else
  (void)argc, (void)argv;
  CHECK(run(NULL, 2, 1) == ONNXC_OK && !net_model()->weights_file);
#endif
  check_arguments();
  check_memory();
  check_threads();
  check_descriptor();
  return 0;
}
