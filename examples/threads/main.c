/* Classifies digits with the shim: a pool of threads, and mapped weights. */
#include "digits.h" /* onnxc digits.onnx -o digits.o --weights external */
#include "onnxc_shim.h"
#include "samples.h"

#include <stdio.h>

static onnxc_status classify_all(const onnxc_context *context) {
  for (int digit = 0; digit < 10; ++digit) {
    float probabilities[DIGITS_PROBABILITIES_COUNT];
    onnxc_status status = digits_run(context, samples[digit], probabilities);
    if (status != ONNXC_OK)
      return status;
    printf("%d: %.0f%%\n", digit, 100 * probabilities[digit]);
  }
  return ONNXC_OK;
}

int main(void) {
  onnxc_context context = {0};
  onnxc_pool *pool = onnxc_pool_create(0); /* a thread for each CPU */
  if (pool)
    context.executor = onnxc_pool_executor(pool);

  onnxc_status status = onnxc_map_weights(&context, DIGITS_WEIGHTS_FILE);
  if (status == ONNXC_OK)
    status = classify_all(&context);
  if (status != ONNXC_OK)
    fprintf(stderr, "%s\n", onnxc_status_text(status));

  onnxc_unmap_weights(&context);
  onnxc_pool_destroy(pool);
  return status;
}
