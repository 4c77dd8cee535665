/* Uses two models, `net` and `dyn`, as a C program would. The argument picks a
 * test; each leaves net's and dyn's results in the file "results". Valid as C99
 * and as C++. */
#include "check.h"
#include "dyn.h"
#include "net.h"

#include <pthread.h>
#include <string.h>

/* `dyn` is `net` with a batch of 0 to MAX_BATCH in place of BATCH. */
enum { BATCH = 3, MAX_BATCH = 8, WIDTH = NET_X_COUNT / BATCH, THREADS = 4 };

typedef struct results {
  float net[NET_Y_COUNT], dyn[NET_Y_COUNT];
} results;

static float x[NET_X_COUNT];
static const int64_t picks[NET_PICKS_COUNT] = {4, -1};
static const dyn_dims dims = {BATCH};
static char workspace[NET_WORKSPACE_BYTES + DYN_WORKSPACE_BYTES + 64];
static results expected;

static onnxc_context empty_context(void) {
  onnxc_context context;
  memset(&context, 0, sizeof context);
  return context;
}

static void check_both(const onnxc_context *context) {
  results got;
  CHECK(net_run(context, x, picks, got.net) == ONNXC_OK);
  CHECK(dyn_run(context, &dims, x, picks, got.dyn) == ONNXC_OK);
  CHECK(memcmp(&got, &expected, sizeof got) == 0);
}

typedef struct ledger {
  int allocated, released, refuse;
} ledger;

static void *allocate(void *state, size_t bytes) {
  ledger *book = (ledger *)state;
  if (book->refuse)
    return NULL;
  ++book->allocated;
  return malloc(bytes);
}

static void release(void *state, void *memory) {
  ++((ledger *)state)->released;
  free(memory);
}

static void test_workspace(void) {
  ledger book = {0, 0, 0};
  onnxc_allocator allocator = {allocate, release, &book};
  onnxc_context context = empty_context();
  size_t sizes[2] = {net_workspace_bytes(1), dyn_workspace_bytes(&dims, 1)};
  CHECK(sizes[0] > 0 && sizes[0] <= NET_WORKSPACE_BYTES);
  context.allocator = &allocator;
  context.workspace_bytes = sizes[0] > sizes[1] ? sizes[0] : sizes[1];

  for (size_t offset = 0; offset < 64; ++offset) {
    memset(workspace, 0xff, sizeof workspace);
    context.workspace = workspace + offset;
    check_both(&context);
    for (size_t i = 0; i < sizeof workspace; ++i)
      if (i < offset || i >= offset + context.workspace_bytes)
        CHECK((unsigned char)workspace[i] == 0xff);
  }
  CHECK(book.allocated == 0);
}

static void test_allocator(void) {
  ledger book = {0, 0, 0};
  onnxc_allocator allocator = {allocate, release, &book};
  onnxc_context context = empty_context();
  const int64_t bad_picks[NET_PICKS_COUNT] = {0, 1000};
  float y[NET_Y_COUNT];
  context.allocator = &allocator;

  check_both(&context);
  CHECK(net_run(&context, x, bad_picks, y) == ONNXC_BAD_INDEX);
  CHECK(book.allocated > 0 && book.released == book.allocated);
  book.refuse = 1;
  CHECK(net_run(&context, x, picks, y) == ONNXC_NO_MEMORY);
}

static void test_failures(void) {
  onnxc_context context = empty_context();
  float y[NET_Y_COUNT];
  const int64_t bad[] = {-1, MAX_BATCH + 1, INT64_MAX, INT64_MIN};
  for (size_t i = 0; i < sizeof bad / sizeof *bad; ++i) {
    const dyn_dims bad_dims = {bad[i]};
    const int64_t bad_picks[NET_PICKS_COUNT] = {i ? bad[i] : -1000, 1000};
    CHECK(dyn_run(NULL, &bad_dims, x, picks, y) == ONNXC_BAD_EXTENT);
    CHECK(dyn_workspace_bytes(&bad_dims, 1) == SIZE_MAX);
    CHECK(net_run(NULL, x, bad_picks, y) == ONNXC_BAD_INDEX);
  }
  CHECK(net_run(NULL, NULL, picks, y) == ONNXC_BAD_ARGUMENT);
  CHECK(net_run(NULL, x, picks, NULL) == ONNXC_BAD_ARGUMENT);
  CHECK(dyn_run(NULL, NULL, x, picks, y) == ONNXC_BAD_ARGUMENT);

  context.workspace = workspace;
  context.workspace_bytes = 1;
  CHECK(net_run(&context, x, picks, y) == ONNXC_SHORT_WORKSPACE);
  check_both(NULL);
}

static void test_dims(void) {
  for (int64_t batch = 0; batch <= MAX_BATCH; ++batch) {
    dyn_dims extents;
    int64_t shape[2];
    extents.batch = batch;
    CHECK(dyn_workspace_bytes(&extents, 1) <= DYN_WORKSPACE_BYTES);
    CHECK(dyn_model()->output_shape(&batch, 0, shape) == ONNXC_OK);
    CHECK(shape[0] == batch && shape[1] == NET_PICKS_COUNT);
  }
}

static void test_descriptor(void) {
  const onnxc_model *model = dyn_model();
  float y[NET_Y_COUNT];
  void *tensors[] = {x, (void *)picks, y};
  CHECK(model->abi_version == ONNXC_ABI_VERSION && !strcmp(model->name, "dyn"));
  CHECK(model->input_count == 2 && model->output_count == 1);
  CHECK(model->dim_count == 1 && !strcmp(model->dims[0].name, "batch"));
  CHECK(model->dims[0].min == 0 && model->dims[0].max == MAX_BATCH);
  CHECK(model->inputs[0].shape[0] == -1 && model->inputs[0].dims[0] == 0);
  CHECK(model->inputs[0].shape[1] == WIDTH);
  CHECK(model->inputs[1].type == ONNXC_TYPE_INT64);
  CHECK(model->run(NULL, &dims.batch, tensors) == ONNXC_OK);
  CHECK(memcmp(y, expected.dyn, sizeof y) == 0);
  CHECK(net_model()->dim_count == 0 && !net_model()->weights_file);
}

/* Any order of tasks, on any worker, must do. */
static void run_backwards(void *state, size_t count, onnxc_task task,
                          void *closure) {
  (void)state;
  while (count-- > 0)
    task(closure, count, count % THREADS);
}

static void test_executor(void) {
  const onnxc_executor executor = {run_backwards, NULL, THREADS};
  onnxc_context context = empty_context();
  context.executor = &executor;
  check_both(&context);
}

static void *run_repeatedly(void *unused) {
  for (int i = 0; i < 500; ++i)
    check_both(NULL);
  return unused;
}

static void test_threads(void) {
  pthread_t threads[THREADS];
  for (int i = 0; i < THREADS; ++i)
    CHECK(pthread_create(&threads[i], NULL, run_repeatedly, NULL) == 0);
  for (int i = 0; i < THREADS; ++i)
    pthread_join(threads[i], NULL);
}

static const struct {
  const char *name;
  void (*run)(void);
} tests[] = {{"workspace", test_workspace},   {"allocator", test_allocator},
             {"failures", test_failures},     {"dims", test_dims},
             {"descriptor", test_descriptor}, {"executor", test_executor},
             {"threads", test_threads}};

int main(int argc, char **argv) {
  int ran = 0;
  for (int i = 0; i < NET_X_COUNT; ++i)
    x[i] = (float)(i % 7 - 3);
  CHECK(net_run(NULL, x, picks, expected.net) == ONNXC_OK);
  CHECK(dyn_run(NULL, &dims, x, picks, expected.dyn) == ONNXC_OK);

  for (size_t i = 0; argc == 2 && i < sizeof tests / sizeof *tests; ++i) {
    if (strcmp(argv[1], tests[i].name) == 0) {
      tests[i].run();
      ran = 1;
    }
  }
  FILE *file = fopen("results", "wb");
  CHECK(ran && file && fwrite(&expected, sizeof expected, 1, file) == 1);
  return fclose(file);
}
