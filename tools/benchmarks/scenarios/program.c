/* `program MODEL INPUT OUTPUT` prints the monotonic clock at its first result,
 * its peak memory in bytes by then, and the median seconds of a later call. */
#include "engine.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { BATCHES = 21 };

/* Long enough that reading the clock counts for nothing. */
static const double batch_seconds = 1e-3;

float input[INPUT_COUNT], output[OUTPUT_COUNT];

static void require(int holds, const char *what) {
  if (!holds) {
    fprintf(stderr, "cannot %s\n", what);
    exit(1);
  }
}

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* getrusage would count the process that started this one. */
static long peak_bytes(void) {
  FILE *status = fopen("/proc/self/status", "r");
  require(status != NULL, "read the peak memory");
  char line[256];
  long kilobytes = 0;
  while (!kilobytes && fgets(line, sizeof line, status))
    sscanf(line, "VmHWM: %ld", &kilobytes);
  fclose(status);
  return 1024 * kilobytes;
}

static double time_calls(int count) {
  double start = now();
  for (int call = 0; call < count; ++call)
    require(engine_run() == 0, "run the model");
  return now() - start;
}

static int compare(const void *left, const void *right) {
  double a = *(const double *)left, b = *(const double *)right;
  return (a > b) - (a < b);
}

static double median_call(void) {
  int count = 1;
  while (time_calls(count) < batch_seconds)
    count *= 2;
  double seconds[BATCHES];
  for (int batch = 0; batch < BATCHES; ++batch)
    seconds[batch] = time_calls(count) / count;
  qsort(seconds, BATCHES, sizeof *seconds, compare);
  return seconds[BATCHES / 2];
}

int main(int count, char **arguments) {
  require(count == 4, "do without MODEL INPUT OUTPUT");
  FILE *given = fopen(arguments[2], "rb");
  require(given && fread(input, sizeof input, 1, given), "read the input");
  require(engine_load(arguments[1]) == 0, "load the model");
  time_calls(1);
  double answered = now();
  long peak = peak_bytes();

  FILE *taken = fopen(arguments[3], "wb");
  require(taken && fwrite(output, sizeof output, 1, taken), "write the output");
  printf("%.6f %ld %g\n", answered, peak, median_call());
  return 0;
}
