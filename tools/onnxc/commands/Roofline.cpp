//===- Roofline.cpp - The most that this machine can do -------------------===//
//
// This file is always optimized: see CMakeLists.txt.
//
//===----------------------------------------------------------------------===//

#include "tools/onnxc/commands/Roofline.h"

#include <algorithm>
#include <chrono>
#include <vector>

namespace onnxc {
namespace {

/// One worker's share of a trial: `steps` passes over `count` floats, or with
/// none of them, over registers.
struct Trial {
  const float *data;
  size_t count, steps;
  /// What one worker does in a step; the first of them sets it.
  size_t operations = 0;
};

/// There are enough independent sums to hide the latency on every unit.
template <size_t Lanes, size_t Sums>
[[gnu::always_inline]] inline void exercise(Trial &trial, size_t share) {
  typedef float Vector // NOLINT(modernize-use-using): GCC needs a typedef.
      __attribute__((vector_size(4 * Lanes), aligned(4), may_alias));
  volatile float opaque = 1e-3F;
  Vector sums[Sums], addend = Vector{} + opaque, factor = addend - opaque * 2;
  for (Vector &sum : sums)
    sum = addend + opaque;
  if (!trial.count)
    for (size_t step = 0; step < trial.steps; ++step)
#pragma GCC unroll 24
      for (Vector &sum : sums)
        sum = sum * factor + addend;
  const auto *begin =
      reinterpret_cast<const Vector *>(trial.data + share * trial.count);
  for (size_t step = 0; trial.count && step < trial.steps; ++step)
    for (const Vector *at = begin; at < begin + trial.count / Lanes; at += 8)
#pragma GCC unroll 8
      for (size_t i = 0; i < 8; ++i)
        sums[i] += at[i];
  for (const Vector &sum : sums)
    addend += sum;
  for (size_t lane = 0; lane < Lanes; ++lane)
    opaque = addend[lane];
  if (share == 0)
    trial.operations = 2 * Lanes * Sums;
}

#ifdef __x86_64__
[[gnu::target("avx512f"), clang::min_vector_width(512)]] void
exerciseAvx512(Trial &trial, size_t share) {
  exercise<16, 24>(trial, share);
}

[[gnu::target("avx2,fma")]] void exerciseAvx2(Trial &trial, size_t share) {
  exercise<8, 12>(trial, share);
}
#endif

void exerciseWidest(void *closure, size_t share, size_t) {
  Trial &trial = *static_cast<Trial *>(closure);
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f"))
    return exerciseAvx512(trial, share);
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    return exerciseAvx2(trial, share);
  exercise<4, 12>(trial, share);
#else
  exercise<4, 24>(trial, share);
#endif
}

/// The steps a second, of all workers, in the best of several trials.
double stepRate(const onnxc_executor &executor, Trial &trial) {
  using Clock = std::chrono::steady_clock;
  constexpr int kTrials = 9;
  double least = 1e9;
  for (int i = 0; i < kTrials; ++i) {
    Clock::time_point start = Clock::now();
    executor.parallel_for(executor.state, executor.workers, exerciseWidest,
                          &trial);
    least = std::min(
        least, std::chrono::duration<double>(Clock::now() - start).count());
  }
  return double(trial.steps * executor.workers) / least;
}

} // namespace

Roofline::Roofline(const onnxc_executor &executor) : executor(executor) {
  Trial trial = {nullptr, 0, 1'000'000};
  operations = stepRate(executor, trial);
  operations *= double(trial.operations);
}

double Roofline::byteRate(double bytes) {
  constexpr size_t kLeast = 16 << 10, kMost = 256 << 20, kTrialBytes = 64 << 20,
                   kLine = 16, kStep = 8 * kLine;
  size_t size = kLeast;
  while (size < kMost && double(size) * 4 <= bytes)
    size *= 4;
  double &rate = bySize[size];
  if (rate > 0)
    return rate;
  size_t count = (size / sizeof(float) / executor.workers / kStep + 1) * kStep;
  std::vector<float> data(count * executor.workers + kLine, 1);
  size_t skew =
      -reinterpret_cast<uintptr_t>(data.data()) / sizeof(float) % kLine;
  Trial trial = {data.data() + skew, count,
                 kTrialBytes / (count * sizeof(float)) + 1};
  return rate = stepRate(executor, trial) * double(count * sizeof(float));
}

} // namespace onnxc
