/* Compares the functions of math.mlir with libm's doubles. The argument is the
 * step between the f32 bit patterns that are tried. */
#include "net.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The limits, in units of the last place, are those that the manual states. */
static struct {
  const char *name;
  double (*exact)(double);
  double limit, worst;
} functions[] = {
    {"exp", exp, 3, 0},     {"expm1", expm1, 3, 0}, {"log", log, 2, 0},
    {"log1p", log1p, 2, 0}, {"tanh", tanh, 4, 0},   {"erf", erf, 8, 0},
    {"sin", sin, 3, 0},     {"cos", cos, 3, 0},     {"atan", atan, 2, 0}};
enum { COUNT = sizeof functions / sizeof *functions, LANES = 8 };

static float x[LANES], y[COUNT][LANES], back[LANES];
static double wide[LANES];
static uint16_t halves[LANES];

static void fail(const char *name, double input, double output) {
  printf("%s(%a) gave %a\n", name, input, output);
  exit(1);
}

static void run(void) {
  if (net_run(NULL, x, wide, y[0], halves, back))
    exit(2);
}

static double error_of(float got, double exact) {
  if (isnan(exact) || isinf((float)exact) || exact == 0)
    return got == (float)exact || (isnan(got) && isnan(exact)) ? 0 : INFINITY;
  int exponent = ilogb(exact) < -126 ? -126 : ilogb(exact);
  return fabs(got - exact) / ldexp(1, exponent - 23);
}

static void check_functions(void) {
  run();
  for (int f = 0; f < COUNT; f++) {
    for (int lane = 0; lane < LANES; lane++) {
      double exact = functions[f].exact(x[lane]), got = y[f][lane];
      double error = error_of(y[f][lane], exact);
      /* Gates rely on these being exact at their ends, and never beyond. */
      int saturates = functions[f].exact == tanh || functions[f].exact == erf;
      if (!(error <= functions[f].limit) ||
          (saturates && (fabs(got) > 1 || (fabs(exact) == 1 && got != exact))))
        fail(functions[f].name, x[lane], got);
      functions[f].worst = fmax(functions[f].worst, error);
    }
  }
}

static double half_value(int bits) {
  int exponent = bits >> 10, fraction = bits & 1023;
  return exponent ? ldexp(1024 + fraction, exponent - 25)
                  : ldexp(fraction, -24);
}

/* Tries each f16, and the doubles around the tie between it and the next. */
static void check_halves(void) {
  for (int bits = 0; bits < 0x7c00; bits++) {
    double value = half_value(bits), tie = (value + half_value(bits + 1)) / 2;
    double inputs[] = {value, nextafter(tie, 0), tie, nextafter(tie, 1e9)};
    int expected[] = {bits, bits, bits + (bits & 1), bits + 1};
    for (int i = 0; i < LANES; i++)
      wide[i] = i < 4 ? inputs[i] : -inputs[i - 4];
    run();
    for (int i = 0; i < LANES; i++) {
      int want = expected[i % 4];
      double size = want < 0x7c00 ? half_value(want) : INFINITY;
      if (halves[i] != (want | (i < 4 ? 0 : 0x8000)) ||
          back[i] != (i < 4 ? size : -size))
        fail("f16", wide[i], back[i]);
    }
  }
  wide[0] = NAN, wide[1] = 1e300, wide[2] = 1e-300;
  run();
  if (!isnan(back[0]) || halves[1] != 0x7c00 || halves[2] != 0)
    fail("f16", NAN, back[0]);
}

int main(int argc, char **argv) {
  const float edges[] = {0,      1,         INFINITY,  NAN,
                         1e-45f, 88.72283f, 88.72284f, 1e6f};
  for (float sign = -1; sign <= 1; sign += 2) {
    for (int lane = 0; lane < LANES; lane++)
      x[lane] = sign * edges[lane];
    check_functions();
  }
  uint64_t step = strtoull(argv[argc - 1], NULL, 10);
  for (uint64_t next = 0; next <= UINT32_MAX;) {
    for (int lane = 0; lane < LANES; lane++, next += step) {
      uint32_t bits = (uint32_t)next;
      memcpy(&x[lane], &bits, sizeof bits);
    }
    check_functions();
  }
  check_halves();
  for (int f = 0; f < COUNT; f++)
    printf("%s %.2f\n", functions[f].name, functions[f].worst);
  return 0;
}
