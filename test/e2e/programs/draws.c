/* Prints the first number of both outputs for three runs, with the seed given
 * if any. */
#include "check.h"
#include "net.h"

int main(int argc, char **argv) {
  double unseeded[NET_FREE_COUNT], seeded[NET_FIXED_COUNT];
  onnxc_context context = {0};
  if (argc > 1)
    context.seed = strtoull(argv[1], NULL, 10);
  for (int run = 0; run < 3; ++run) {
    CHECK(net_run(argc > 1 ? &context : NULL, unseeded, seeded) == ONNXC_OK);
    printf("%.17g %.17g\n", unseeded[0], seeded[0]);
  }
  return 0;
}
