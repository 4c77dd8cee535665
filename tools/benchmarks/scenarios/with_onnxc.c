/* The engine that is an object from onnxc, with a workspace of its own. */
#include "engine.h"
#include "net.h"

static char workspace[NET_WORKSPACE_BYTES + 1];
static onnxc_context context;

int engine_load(const char *model) {
  (void)model;
  context.workspace = workspace;
  context.workspace_bytes = sizeof workspace;
  return 0;
}

int engine_run(void) { return net_run(&context, input, output) != ONNXC_OK; }
