/* Uses a GPU model's C interface, and counts what that asks of the driver.
 *
 * The model is y = Softmax(table[ids]) of shape [n, 4], where row i of the
 * table is i * {0, 1, 2, 3} / 8, and it has 5 rows. */
#include "Controls.h"
#include "check.h"
#include "net.h"

#include <math.h>
#include <string.h>

enum { WIDTH = 4, MOST = 300, LAUNCH_FAILED = 719 };

static int64_t ids[MOST];
static float y[MOST * WIDTH];

static const onnxc_gpu_calls *calls(void) { return net_model()->gpu; }

static void check_values(int64_t n) {
  for (int64_t i = 0; i < n; ++i) {
    double sum = 0, step = (double)ids[i] / 8;
    for (int j = 0; j < WIDTH; ++j)
      sum += exp(step * j);
    for (int j = 0; j < WIDTH; ++j)
      CHECK(fabs(y[i * WIDTH + j] - exp(step * j) / sum) < 1e-5);
  }
  memset(y, 0, sizeof y);
}

/* Runs with the tensors at `memory`, and `skew` elements further on. */
static onnxc_status run_at(const onnxc_context *context, char *memory,
                           int64_t n, int skew) {
  int64_t *input = (int64_t *)memory + skew;
  float *output = (float *)(memory + 2 * sizeof ids) + skew;
  net_dims dims = {n};
  CHECK(!calls()->upload(context, input, ids, (size_t)n * sizeof *ids));
  onnxc_status status = net_run(context, &dims, input, output);
  if (status == ONNXC_OK)
    status = net_wait(context);
  CHECK(!calls()->download(context, y, output, (size_t)n * WIDTH * sizeof *y));
  if (status == ONNXC_OK)
    check_values(n);
  return status;
}

static void graphs_are_replayed(const onnxc_context *context, char *memory) {
  CHECK(!run_at(context, memory, MOST, 0));
  long graphs = emulation_count("cuGraphInstantiateWithFlags");
  long allocations = emulation_count("cuMemAlloc_v2");
  long updates = emulation_count("cuGraphExecKernelNodeSetParams");
  long launches = emulation_count("cuGraphLaunch");
  CHECK(!run_at(context, memory, MOST, 0));
  CHECK(emulation_count("cuGraphExecKernelNodeSetParams") == updates);
  CHECK(!run_at(context, memory, MOST, 4));
  CHECK(emulation_count("cuGraphExecKernelNodeSetParams") > updates);
  CHECK(!run_at(context, memory, 3, 4));
  CHECK(emulation_count("cuGraphLaunch") == launches + 3);
  CHECK(emulation_count("cuGraphInstantiateWithFlags") == graphs);
  CHECK(emulation_count("cuMemAlloc_v2") == allocations);
  CHECK(emulation_count("cuLaunchKernel") == 0);
}

static void failures_are_reported_once(onnxc_context context, char *memory) {
  ids[1] = 5;
  CHECK(run_at(&context, memory, 3, 0) == ONNXC_BAD_INDEX);
  CHECK(net_wait(&context) == ONNXC_OK);
  net_dims dims = {3};
  CHECK(net_run_host(&context, &dims, ids, y) == ONNXC_BAD_INDEX);
  ids[1] = 1;
  CHECK(!run_at(&context, memory, 3, 0));
  CHECK(run_at(&context, memory, 0, 0) == ONNXC_OK);

  context.workspace_bytes = net_workspace_bytes(&dims, 1);
  char *workspace = calls()->allocate(&context, context.workspace_bytes + 1);
  context.workspace = workspace + 1;
  CHECK(!run_at(&context, memory, 3, 0));
  --context.workspace_bytes;
  CHECK(run_at(&context, memory, 3, 0) == ONNXC_SHORT_WORKSPACE);
  calls()->release(&context, workspace);

  CHECK(net_run(NULL, &dims, ids, y) == ONNXC_BAD_ARGUMENT);
  CHECK(strstr(net_error(), "handle"));
}

static void weights_are_shared(onnxc_context *first) {
  onnxc_context second = {0};
  long uploaded = emulation_count("bytes uploaded");
  CHECK(!net_open(&second, first));
  CHECK(emulation_count("bytes uploaded") == uploaded);
  net_close(first);
  net_close(first);
  net_dims dims = {7};
  CHECK(!net_run_host(&second, &dims, ids, y));
  check_values(7);
  net_close(&second);
}

/* Each call of the driver fails in its turn. */
static void failures_leak_nothing(int error) {
  net_dims dims = {2};
  for (long skipped = 0;; ++skipped) {
    emulation_fail(NULL, skipped, error);
    onnxc_status status = net_run_host(NULL, &dims, ids, y);
    int was_spared = emulation_fail(NULL, 0, 0);
    if (status == ONNXC_OK)
      check_values(2);
    else
      CHECK(!was_spared && strstr(net_error(), "cu"));
    if (was_spared)
      return;
    CHECK(status == ONNXC_OK || emulation_count("objects") == 0);
  }
}

static void a_device_is_needed(void) {
  onnxc_context context = {0};
  emulation_set_capability(61);
  CHECK(net_open(&context, NULL) == ONNXC_NO_DEVICE && !context.gpu);
  CHECK(strstr(net_error(), NET_GPU) && strstr(net_error(), "sm_61"));
  emulation_set_capability(0);
  CHECK(net_open(&context, NULL) == ONNXC_NO_DEVICE && !context.gpu);
}

int main(void) {
  for (int i = 0; i < MOST; ++i)
    ids[i] = i % 5;
  onnxc_context context = {0};
  CHECK(!net_open(&context, NULL));
  char *memory = calls()->allocate(&context, 2 * (sizeof ids + sizeof y));
  graphs_are_replayed(&context, memory);
  CHECK(!run_at(&context, memory, 9, 1)); /* aligned only as their types are */
  failures_are_reported_once(context, memory);
  calls()->release(&context, memory);
  weights_are_shared(&context);
  CHECK(emulation_count("objects") == 0);
  a_device_is_needed();
  emulation_set_capability(90);
  failures_leak_nothing(LAUNCH_FAILED);
  return 0;
}
