/* Compares the functions of library.mlir, for the C type REAL, with libm's long
 * doubles. The argument is the number of random pairs to try. */
#include "net.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define UNARY(name, limit) {#name, name##l, NULL, limit, 0}
#define BINARY(name, limit) {#name, NULL, name##l, limit, 0}

/* The limits, in units of the last place, are the manual's for float64. */
static struct {
  const char *name;
  long double (*unary)(long double), (*binary)(long double, long double);
  double limit, worst;
} functions[] = {
    UNARY(exp, 1),   UNARY(expm1, 2), UNARY(log, 1),    UNARY(log1p, 1),
    UNARY(erf, 16),  UNARY(sin, 3),   UNARY(cos, 3),    UNARY(tan, 5),
    UNARY(asin, 4),  UNARY(acos, 4),  UNARY(atan, 4),   UNARY(sinh, 3),
    UNARY(cosh, 2),  UNARY(tanh, 3),  UNARY(asinh, 3),  UNARY(acosh, 3),
    UNARY(atanh, 3), BINARY(pow, 16), BINARY(atan2, 4), BINARY(fmod, 0)};
enum {
  COUNT = sizeof functions / sizeof *functions,
  POW = COUNT - 3,
  /* math.c checks the approximations that float32 has of the first ones. */
  FIRST = sizeof(REAL) == 4 ? 5 : 0,
  DIGITS = sizeof(REAL) == 4 ? 23 : 52,
  LEAST_EXPONENT = sizeof(REAL) == 4 ? -126 : -1022
};

static double error_of(REAL got, long double exact) {
  if (isnan(exact) || isnan(got))
    return isnan(exact) && isnan(got) ? 0 : INFINITY;
  if (!signbit(got) != !signbit(exact))
    return INFINITY;
  if (isinf((REAL)exact) || exact == 0)
    return got == (REAL)exact ? 0 : INFINITY;
  int exponent =
      ilogbl(exact) < LEAST_EXPONENT ? LEAST_EXPONENT : ilogbl(exact);
  return (double)(fabsl(got - exact) / ldexpl(1, exponent - DIGITS));
}

static void check(REAL x, REAL y, int is_power_exact) {
  REAL in[] = {x, y}, out[COUNT];
  if (net_run(NULL, in, out))
    exit(2);
  for (int f = FIRST; f < COUNT; f++) {
    if (FIRST && functions[f].unary == tanhl)
      continue;
    double error =
        error_of(out[f], functions[f].unary ? functions[f].unary(x)
                                            : functions[f].binary(x, y));
    if (!(error <= (f == POW && is_power_exact ? 0 : functions[f].limit))) {
      printf("%s(%a, %a) gave %a, %g ulp out\n", functions[f].name, x, y,
             out[f], error);
      exit(1);
    }
    functions[f].worst = fmax(functions[f].worst, error);
  }
}

/* Its exponent is any, or within 10 of 0, or it is close to 1. */
static REAL random_number(void) {
  double fraction =
      (drand48() + ldexp(drand48(), -48)) * (lrand48() % 2 ? 1 : -1);
  switch (lrand48() % 4) {
  case 0:
    return (REAL)ldexp(
        fraction, LEAST_EXPONENT - DIGITS +
                      (int)(lrand48() % (DIGITS + 3 - 2 * LEAST_EXPONENT)));
  case 1:
    return (REAL)(1 + ldexp(fraction, -(int)(lrand48() % DIGITS)));
  default:
    return (REAL)ldexp(fraction, (int)(lrand48() % 14) - 3);
  }
}

int main(int argc, char **argv) {
  const double edges[] = {0,     0.5,   1,   2,    3,       1e-45,    5e-324,
                          709.7, 710.4, 745, 1e22, 1.7e308, INFINITY, NAN};
  const int count = 2 * (sizeof edges / sizeof *edges);
  for (int i = 0; i < count; i++)
    for (int j = 0; j < count; j++)
      check((REAL)(edges[i / 2] * (i % 2 ? -1 : 1)),
            (REAL)(edges[j / 2] * (j % 2 ? -1 : 1)), 0);
  /* A cast to an integer would make much of the least error in these. */
  for (int base = -300; base <= 300; base++) {
    for (int n = 0; n < 40 && fabs(pow(base, n)) < ldexp(1, DIGITS); n++)
      check((REAL)base, (REAL)n, 1);
    check((REAL)(base * base), (REAL)0.5, 1);
  }
  for (long left = strtol(argv[argc - 1], NULL, 10); left > 0; left--) {
    REAL x = random_number();
    check(x, random_number(), 0);
  }
  for (int f = FIRST; f < COUNT; f++)
    printf("%s %.2f\n", functions[f].name, functions[f].worst);
  return 0;
}
