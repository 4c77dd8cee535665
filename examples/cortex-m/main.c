/* Spots keywords on bare metal, and reports through semihosting. */
#include "keywords.h"

#include "clips.h"

enum { WRITE = 0x04, EXIT = 0x18, SUCCESS = 0x20026, FAILURE = 0x20023 };

static void ask_host(int request, uintptr_t argument) {
  register int r0 __asm__("r0") = request;
  register uintptr_t r1 __asm__("r1") = argument;
  __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

static void print(const char *text) { ask_host(WRITE, (uintptr_t)text); }

/* Not inlined, as it may use the FPU only once that is on. */
__attribute__((noinline)) static int spot(const int8_t *spectrogram) {
  int8_t scores[KEYWORDS_SCORES_COUNT];
  /* With no context, the model uses its own static workspace. That needs no
   * initialization, so there is no start-up code. */
  if (keywords_run(NULL, spectrogram, scores) != ONNXC_OK)
    ask_host(EXIT, FAILURE);
  int best = 0;
  for (int i = 1; i < KEYWORDS_SCORES_COUNT; ++i)
    if (scores[i] > scores[best])
      best = i;
  return best;
}

void reset(void) {
  *(volatile uint32_t *)0xE000ED88 |= 0xF << 20; /* the FPU and Helium */
  __asm__ volatile("dsb; isb");

  int mistakes = 0;
  for (int word = 0; word < KEYWORDS_SCORES_COUNT; ++word) {
    int heard = spot(clips[word]);
    mistakes += heard != word;
    print("heard ");
    print(words[heard]);
    print("\n");
  }
  print(mistakes ? "some are wrong\n" : "all correct\n");
  ask_host(EXIT, mistakes ? FAILURE : SUCCESS);
}
