/* Two models in one program: one feeds the other, in the same workspace. */
#include "body.h"
#include "head.h"
#include "samples.h"

#include <stdio.h>

static union {
  char body[BODY_WORKSPACE_BYTES + 1], head[HEAD_WORKSPACE_BYTES + 1];
} workspace;

int main(void) {
  onnxc_context context = {.workspace = &workspace,
                           .workspace_bytes = sizeof workspace};
  for (int digit = 0; digit < 10; ++digit) {
    float features[BODY_FEATURES_COUNT], scores[HEAD_PROBABILITIES_COUNT];
    onnxc_status status = body_run(&context, samples[digit], features);
    if (status == ONNXC_OK)
      status = head_run(&context, features, scores);
    if (status != ONNXC_OK) {
      fprintf(stderr, "%s\n", onnxc_status_text(status));
      return 1;
    }

    int best = 0;
    for (int i = 1; i < HEAD_PROBABILITIES_COUNT; ++i)
      if (scores[i] > scores[best])
        best = i;
    printf("%d%c", best, digit < 9 ? ' ' : '\n');
  }
  return 0;
}
