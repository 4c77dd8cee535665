/* What JavaScript calls. The module imports nothing. */
#include "digits.h"
#include "samples.h"

static char workspace[DIGITS_WORKSPACE_BYTES];
static const onnxc_context context = {.workspace = workspace,
                                      .workspace_bytes = sizeof workspace};
static float probabilities[DIGITS_PROBABILITIES_COUNT];

__attribute__((export_name("sample"))) const float *sample(int digit) {
  return samples[digit];
}

/* Returns the probability of each digit, or NULL. */
__attribute__((export_name("classify"))) const float *
classify(const float *image) {
  return digits_run(&context, image, probabilities) ? NULL : probabilities;
}
