/* Prints the float32 GFLOP/s that `fma_peak THREADS` threads reach together on
 * nothing but fused multiply-adds of the widest vectors. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* There are enough independent sums to hide the latency on every FMA unit. */
#if defined(__AVX512F__)
enum { LANES = 16, SUMS = 24 };
#elif defined(__AVX__)
enum { LANES = 8, SUMS = 12 };
#elif defined(__aarch64__)
enum { LANES = 4, SUMS = 24 };
#else
enum { LANES = 4, SUMS = 12 };
#endif

enum { STEPS = 10 * 1000 * 1000, TRIALS = 15 };

typedef float vector __attribute__((vector_size(4 * LANES)));

static volatile float source = 1e-3f, sink;

#ifdef __clang__
__attribute__((min_vector_width(32 * LANES)))
#endif
static void *multiply_and_add(void *unused) {
  vector sums[SUMS], total = {0}, factor = total - source;
  for (int i = 0; i < SUMS; ++i)
    sums[i] = total + source * (float)i + 1;
  vector addend = total + source;

  for (int step = 0; step < STEPS; ++step) {
#pragma GCC unroll 24
    for (int i = 0; i < SUMS; ++i)
      sums[i] = sums[i] * factor + addend;
  }

  for (int i = 0; i < SUMS; ++i)
    total += sums[i];
  for (int lane = 0; lane < LANES; ++lane)
    sink += total[lane];
  return unused;
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

int main(int argc, char **argv) {
  int count = argc > 1 ? atoi(argv[1]) : 1;
  pthread_t threads[count];
  double best = 0;
  for (int trial = 0; trial < TRIALS; ++trial) {
    double start = now();
    for (int i = 0; i < count; ++i)
      if (pthread_create(&threads[i], NULL, multiply_and_add, NULL) != 0)
        return 1;
    for (int i = 0; i < count; ++i)
      pthread_join(threads[i], NULL);
    double rate = 2e-9 * LANES * SUMS * STEPS * count / (now() - start);
    best = rate > best ? rate : best;
  }
  printf("%.1f\n", best);
  return 0;
}
