//===- Instructions.h - What emulated kernels call --------------*- C++ -*-===//
//
// dialects/cuda/Cuda.td names the PTX instruction behind each of these.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_TEST_GPU_EMULATION_INSTRUCTIONS_H
#define ONNXC_TEST_GPU_EMULATION_INSTRUCTIONS_H

#include <stdint.h>

namespace emulation {

struct Kernel {
  const char *name;
  void *entry;
  int maxThreads;
  void (*call)(void *entry, const uint64_t *values);
  const int *parameterBytes;
  int parameterCount;
};
void addKernel(const Kernel *kernel);
void removeKernel(const Kernel *kernel);

struct Index {
  unsigned x;
};
Index threadIndex();
Index blockIndex();
void barrier();
uint32_t shuffle(uint32_t value, int distance);
void awaitPrevious();

/// Not zero, so that an offset that is used as an address shows.
inline constexpr int32_t kSharedAddress = 1024;
char *sharedMemory();
void copyAsync(int32_t target, const char *source, bool valid);
void commitCopies();
void awaitCopies(int pending);
void loadMatrices(int32_t address, bool transposed, uint32_t *first,
                  uint32_t *second = nullptr, uint32_t *third = nullptr,
                  uint32_t *fourth = nullptr);

float exp2(float value);
float reciprocal(float value);
uint32_t packF16(float low, float high);
uint32_t packBF16(float low, float high);
uint32_t roundTF32(float value);
float widenF16(uint16_t bits);
uint16_t narrowF16(float value);

enum class Format { F16, BF16, TF32, S8 };
void mma(Format format, void *d0, void *d1, void *d2, void *d3, uint32_t a0,
         uint32_t a1, uint32_t a2, uint32_t a3, uint32_t b0, uint32_t b1);

void publishShared();
void beginMmas();
/// `operands` point to the sums and then to the two descriptors.
void groupMma(Format format, const void *const *operands, int sums);
void commitMmas();
void awaitMmas(int pending);

} // namespace emulation

#endif // ONNXC_TEST_GPU_EMULATION_INSTRUCTIONS_H
