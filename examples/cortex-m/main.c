/* Classifies ten digits on bare metal, and reports through semihosting. */
#include "digits.h"
#include "samples.h"

/* A workspace needs no initialization, so there is no start-up code. */
static char workspace[DIGITS_WORKSPACE_BYTES];
static const onnxc_context context = {.workspace = workspace,
                                      .workspace_bytes = sizeof workspace};

enum { WRITE = 0x04, EXIT = 0x18, SUCCESS = 0x20026, FAILURE = 0x20023 };

static void ask_host(int request, uintptr_t argument) {
  register int r0 __asm__("r0") = request;
  register uintptr_t r1 __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

/* Not inlined, as it may use the FPU only once that is on. */
__attribute__((noinline)) static int classify(const float *image) {
  float probabilities[DIGITS_PROBABILITIES_COUNT];
  if (digits_run(&context, image, probabilities) != ONNXC_OK)
    return -1;
  int best = 0;
  for (int i = 1; i < DIGITS_PROBABILITIES_COUNT; ++i)
    if (probabilities[i] > probabilities[best])
      best = i;
  return best;
}

void reset(void) {
  *(volatile uint32_t *)0xE000ED88 |= 0xF << 20; /* turns the FPU on */
  __asm__ volatile("dsb; isb");

  int correct = 0;
  for (int digit = 0; digit < 10; ++digit)
    correct += classify(samples[digit]) == digit;
  const char *report =
      correct == 10 ? "10 of 10 correct\n" : "some are wrong\n";
  ask_host(WRITE, (uintptr_t)report);
  ask_host(EXIT, correct == 10 ? SUCCESS : FAILURE);
}
