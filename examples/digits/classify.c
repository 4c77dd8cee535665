/* Classifies ten handwritten digits with the compiled model. */
#include "digits.h" /* onnxc digits.onnx -o digits.o */
#include "samples.h"

#include <stdio.h>

static void draw_samples(void) {
  for (int row = 0; row < 8; ++row) {
    for (int digit = 0; digit < 10; ++digit)
      for (int column = 0; column < 8; ++column)
        putchar(" .+##"[(int)samples[digit][8 * row + column] / 4]);
    putchar('\n');
  }
}

int main(void) {
  int correct = 0;
  draw_samples();
  for (int digit = 0; digit < 10; ++digit) {
    float probabilities[DIGITS_PROBABILITIES_COUNT];
    onnxc_status status = digits_run(NULL, samples[digit], probabilities);
    if (status != ONNXC_OK) {
      fprintf(stderr, "%s\n", onnxc_status_text(status));
      return 1;
    }

    int best = 0;
    for (int i = 1; i < DIGITS_PROBABILITIES_COUNT; ++i)
      if (probabilities[i] > probabilities[best])
        best = i;
    printf(" %d %3.0f%% ", best, 100 * probabilities[best]);
    correct += best == digit;
  }
  printf("\n\n%d of 10 correct\n", correct);
  return correct != 10;
}
