/* Continues a text with the likeliest tokens: generate COUNT TOKEN...
 *
 * A decoder has an input and an output for each of its dozens of caches. So
 * this calls it through its descriptor, which takes them as one array. */
#include "decoder.h"
#include "onnxc_shim.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A prompt is read in pieces of this many tokens, to keep the workspace small.
 */
enum { PIECE = 64, MOST_DIMS = 8 };

typedef struct {
  const onnxc_model *model;
  onnxc_context context;
  /* The inputs, and then the outputs. */
  void **tensors;
  /* Each has room for CONTEXT tokens. The first `cached` have been read. */
  int64_t *tokens, *positions, *ones;
  int64_t cached;
} decoder;

static void fail(const char *message) {
  fprintf(stderr, "generate: %s\n", message);
  exit(1);
}

static void check(onnxc_status status) {
  if (status != ONNXC_OK)
    fail(onnxc_status_text(status));
}

static void *zeros(int64_t count, size_t size) {
  void *memory = calloc((size_t)count + 1, size);
  if (!memory)
    fail("out of memory");
  return memory;
}

/* A cache that cannot be empty is a sliding window. It keeps its length, and
 * slides less often with spare room. Gives 0 for a cache that grows. */
static int64_t window_length(const decoder *self, int32_t dim) {
  int64_t least = self->model->dims[dim].min;
  return least > 0 ? least + PIECE : 0;
}

/* One buffer serves a cache's past and its present. The first axis is the
 * batch, and one that grows is laid out at its bound. */
static void *allocate_cache(const decoder *self,
                            const onnxc_tensor_info *past) {
  int64_t count = 1;
  for (int32_t axis = 1; axis < past->rank; ++axis) {
    int32_t dim = past->dims[axis];
    int64_t extent = dim < 0 ? past->shape[axis] : window_length(self, dim);
    count *= extent > 0 ? extent : CONTEXT;
  }
  return zeros(count, sizeof(float));
}

static decoder open_decoder(const onnxc_pool *pool) {
  const onnxc_model *model = decoder_model();
  if (model->outputs[0].type != ONNXC_TYPE_FLOAT ||
      model->dim_count > MOST_DIMS)
    fail("this is not a decoder whose logits are float");
  decoder self = {.model = model,
                  .context.executor = onnxc_pool_executor(pool)};
  self.tensors =
      zeros(model->input_count + model->output_count, sizeof(void *));
  for (int32_t i = 0; i < model->input_count; ++i) {
    int32_t present = model->inputs[i].partner;
    if (present >= 0)
      self.tensors[i] = self.tensors[model->input_count + present] =
          allocate_cache(&self, &model->inputs[i]);
  }
  self.tokens = zeros(CONTEXT, sizeof(int64_t));
  self.positions = zeros(CONTEXT, sizeof(int64_t));
  self.ones = zeros(CONTEXT, sizeof(int64_t));
  for (int64_t i = 0; i < CONTEXT; ++i) {
    self.positions[i] = i;
    self.ones[i] = 1;
  }
  return self;
}

/* Points the inputs at the `count` tokens after those that are cached. */
static void bind_inputs(decoder *self, int64_t count, int64_t *dims) {
  for (int32_t i = 0; i < self->model->input_count; ++i) {
    const onnxc_tensor_info *input = &self->model->inputs[i];
    int64_t length = count;
    if (input->partner >= 0) {
      length = self->cached;
    } else if (strcmp(input->name, "input_ids") == 0) {
      self->tensors[i] = self->tokens + self->cached;
    } else if (strcmp(input->name, "position_ids") == 0) {
      self->tensors[i] = self->positions + self->cached;
    } else if (strcmp(input->name, "attention_mask") == 0) {
      self->tensors[i] = self->ones;
      length = self->cached + count;
    }
    for (int32_t axis = 0; axis < input->rank; ++axis) {
      int32_t dim = input->dims[axis];
      if (dim < 0)
        continue;
      int64_t window = input->partner >= 0 ? window_length(self, dim) : 0;
      dims[dim] = axis == 0 ? 1 : window > 0 ? window : length;
    }
  }
}

/* Reads `count` more tokens, and returns the likeliest to follow them. */
static int64_t advance(decoder *self, int64_t count) {
  int64_t dims[MOST_DIMS] = {0}, shape[ONNXC_MAX_RANK];
  bind_inputs(self, count, dims);
  check(self->model->output_shape(dims, 0, shape)); /* [1, rows, vocabulary] */
  float *logits = zeros(shape[1] * shape[2], sizeof(float));
  self->tensors[self->model->input_count] = logits;

  onnxc_context *context = &self->context;
  size_t needed =
      self->model->workspace_bytes(dims, context->executor->workers);
  if (needed > context->workspace_bytes) {
    free(context->workspace);
    context->workspace = zeros((int64_t)needed, 2);
    context->workspace_bytes = 2 * needed;
  }
  check(self->model->run(context, dims, self->tensors));
  self->cached += count;

  const float *last = logits + (shape[1] - 1) * shape[2];
  int64_t best = 0;
  for (int64_t token = 1; token < shape[2]; ++token)
    if (last[token] > last[best])
      best = token;
  free(logits);
  return best;
}

int main(int argc, char **argv) {
  if (argc < 3)
    fail("give the number of tokens to generate, and then the prompt's");
  onnxc_pool *pool = onnxc_pool_create(0);
  if (!pool)
    fail("cannot start threads");
  decoder self = open_decoder(pool);
  int64_t length = argc - 2, end = length + atoi(argv[1]);
  if (end > CONTEXT || length > CONTEXT)
    fail("the text would be longer than the context");
  for (int i = 2; i < argc; ++i)
    self.tokens[i - 2] = atoll(argv[i]);

  while (length - self.cached > PIECE)
    advance(&self, PIECE);
  for (; length < end; ++length) {
    self.tokens[length] = advance(&self, length - self.cached);
    printf("%lld%c", (long long)self.tokens[length],
           length + 1 < end ? ' ' : '\n');
    fflush(stdout);
  }
  onnxc_pool_destroy(pool);
  return 0;
}
