/* A model written by hand against version 1 of the ABI, with one input and one
 * output of each kind. It must load in every later release. */
#include "onnxc_abi.h"

#include <stdlib.h>
#include <string.h>

#ifndef FACTOR
#define FACTOR 2
#endif

enum { ROWS, PAST, MAX_PAST = 4, COUNT = 5 };

static const onnxc_dim_info dims[] = {{0, 100, "rows", NULL},
                                      {0, MAX_PAST, "past", NULL}};

#define SHAPE(...)                                                             \
  (const int64_t[]) { __VA_ARGS__ }
#define DIMS(...)                                                              \
  (const int32_t[]) { __VA_ARGS__ }
#define LIST (ONNXC_TENSOR_BOXED | ONNXC_TENSOR_SEQUENCE)
#define MAYBE (ONNXC_TENSOR_BOXED | ONNXC_TENSOR_OPTIONAL)

static const onnxc_tensor_info inputs[COUNT] = {
    {"x", SHAPE(-1, 2), DIMS(ROWS, -1), ONNXC_TYPE_FLOAT, 2, 0, -1},
    {"past", SHAPE(2, -1), DIMS(-1, PAST), ONNXC_TYPE_INT32, 2, 0, 1},
    {"words", SHAPE(2), DIMS(-1), ONNXC_TYPE_STRING, 1, 0, -1},
    {"nibbles", SHAPE(3), DIMS(-1), ONNXC_TYPE_INT4, 1, 0, -1},
    {"list", SHAPE(-1), DIMS(-1), ONNXC_TYPE_UINT8, 1, LIST | MAYBE, -1}};

static const onnxc_tensor_info outputs[COUNT] = {
    {"scaled", SHAPE(-1, 2), DIMS(ROWS, -1), ONNXC_TYPE_FLOAT, 2, 0, -1},
    {"present", SHAPE(2, -1), DIMS(-1, -1), ONNXC_TYPE_INT32, 2, 0, 1},
    {"swapped", SHAPE(2), DIMS(-1), ONNXC_TYPE_STRING, 1, 0, -1},
    {"pairs", SHAPE(4), DIMS(-1), ONNXC_TYPE_UINT2, 1, 0, -1},
    {"last", SHAPE(-1), DIMS(-1), ONNXC_TYPE_UINT8, 1, LIST | MAYBE, -1}};

static size_t workspace_bytes(const int64_t *extents, size_t workers) {
  (void)workers;
  return extents[PAST] < MAX_PAST ? (size_t)extents[ROWS] * 8 : SIZE_MAX;
}

static onnxc_status output_shape(const int64_t *extents, size_t output,
                                 int64_t *shape) {
  memcpy(shape, outputs[output].shape, (size_t)outputs[output].rank * 8);
  if (output == 0)
    shape[0] = extents[ROWS];
  if (output == 1)
    shape[1] = extents[PAST] + 1;
  return ONNXC_OK;
}

/* The last element of a sequence, as a sequence of its own. */
static onnxc_status take_last(const onnxc_tensor *list, onnxc_tensor *result) {
  *result = *list;
  if (list->type == ONNXC_TYPE_NONE)
    return ONNXC_OK;
  if (list->shape[0] == 0)
    return ONNXC_BAD_INDEX;
  const onnxc_tensor *last = (onnxc_tensor *)list->data + list->shape[0] - 1;
  onnxc_tensor *block = malloc(sizeof *last + (size_t)last->shape[0]);
  *block = *last;
  block->data = memcpy(block + 1, last->data, (size_t)last->shape[0]);
  result->shape[0] = 1;
  result->data = block;
  return ONNXC_OK;
}

static onnxc_status run(const onnxc_context *context, const int64_t *extents,
                        void *const *in) {
  void *const *out = in + COUNT;
  size_t bytes = workspace_bytes(extents, 1);
  if (context->workspace_bytes < bytes)
    return ONNXC_SHORT_WORKSPACE;
  const float *x = memcpy(context->workspace, in[0], bytes);
  for (int64_t i = 0; i < 2 * extents[ROWS]; ++i)
    ((float *)out[0])[i] = FACTOR * x[i];

  int32_t *state = out[1];
  state[extents[PAST]] = (int32_t)context->seed;
  state[MAX_PAST + extents[PAST]] =
      context->executor ? (int32_t)context->executor->workers : 1;

  for (int i = 0; i < 2; ++i)
    ((onnxc_string *)out[2])[i] = ((const onnxc_string *)in[2])[1 - i];
  memcpy(out[3], context->weights ? context->weights : in[3], 1);
  return take_last(in[4], out[4]);
}

static void free_tensor(const onnxc_context *context, onnxc_tensor *tensor) {
  (void)context;
  free(tensor->data);
}

const onnxc_model *fixture_model(void) {
  static const onnxc_model model = {.abi_version = 1,
                                    .input_count = COUNT,
                                    .output_count = COUNT,
                                    .dim_count = 2,
                                    .name = "fixture",
                                    .inputs = inputs,
                                    .outputs = outputs,
                                    .dims = dims,
                                    .run = run,
                                    .workspace_bytes = workspace_bytes,
                                    .output_shape = output_shape,
#ifdef WEIGHTS
                                    .weights_file = "fixture.weights",
#endif
                                    .free_tensor = free_tensor};
  return &model;
}
