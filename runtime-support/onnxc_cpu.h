/* The thread pool's few needs that differ from one processor to another. */
#ifndef ONNXC_CPU_H
#define ONNXC_CPU_H

#include <stdint.h>

/* A float_mode is the rounding mode and the treatment of subnormal numbers. */

#if defined(__SSE2__) || (defined(_M_X64) && !defined(_M_ARM64EC))

#include <emmintrin.h>

typedef uint32_t float_mode;

static inline float_mode current_float_mode(void) {
  const uint32_t exception_flags = 0x3f;
  return _mm_getcsr() & ~exception_flags;
}

static inline void adopt_float_mode(float_mode mode) {
  if (mode != current_float_mode())
    _mm_setcsr(mode);
}

static inline void pause_cpu(void) { _mm_pause(); }

#elif defined(__aarch64__)

typedef uint64_t float_mode;

static inline float_mode current_float_mode(void) {
  float_mode mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}

static inline void adopt_float_mode(float_mode mode) {
  if (mode != current_float_mode())
    __asm__ volatile("msr fpcr, %0" : : "r"(mode));
}

static inline void pause_cpu(void) { __asm__ volatile("yield"); }

#else

#include <fenv.h>

typedef fenv_t float_mode;

static inline float_mode current_float_mode(void) {
  float_mode mode;
  fegetenv(&mode);
  return mode;
}

static inline void adopt_float_mode(float_mode mode) { fesetenv(&mode); }

static inline void pause_cpu(void) {}

#endif

#endif /* ONNXC_CPU_H */
