//===- Device.h - CUDA C++ for a host compiler ------------------*- C++ -*-===//
//
// Comes before a generated .cu file, and stands in for CUDA's built-ins and for
// the file's own ptx_* helpers. It includes no C++ library, to compile quickly.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_TEST_GPU_EMULATION_DEVICE_H
#define ONNXC_TEST_GPU_EMULATION_DEVICE_H

#include "Instructions.h"

#define ONNXC_EMULATION 1

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define threadIdx (emulation::threadIndex())
#define blockIdx (emulation::blockIndex())
#define __syncthreads() emulation::barrier()

#define __float_as_uint(value) __builtin_bit_cast(uint32_t, float(value))
#define __uint_as_float(bits) __builtin_bit_cast(float, uint32_t(bits))
#define __double_as_longlong(value) __builtin_bit_cast(long long, double(value))
#define __longlong_as_double(bits) __builtin_bit_cast(double, (long long)(bits))

using cudaFunction_t = struct CUfunc_st *;
extern "C" int cudaGetFuncBySymbol(cudaFunction_t *function,
                                   const void *kernel);
#define cudaMemcpyFromSymbol(target, symbol, bytes)                            \
  __builtin_memcpy(target, &(symbol), bytes)

/// Faults are reported at the line that uses the instruction.
#define INSTRUCTION static inline __attribute__((always_inline, nodebug))

INSTRUCTION char *ptx_shared() { return emulation::sharedMemory(); }
INSTRUCTION int32_t ptx_shared_address() { return emulation::kSharedAddress; }
INSTRUCTION void ptx_prefetch(const void *) {}
INSTRUCTION void ptx_release_next() {}
INSTRUCTION void ptx_await_previous() { emulation::awaitPrevious(); }
template <int Distance>
INSTRUCTION uint32_t ptx_shuffle(uint32_t value) {
  return emulation::shuffle(value, Distance);
}

INSTRUCTION void ptx_copy_async(int32_t target, const char *source, int valid) {
  emulation::copyAsync(target, source, valid);
}
INSTRUCTION void ptx_commit_copies() { emulation::commitCopies(); }
template <int Pending>
INSTRUCTION void ptx_await_copies() {
  emulation::awaitCopies(Pending);
}

#define LOAD_MATRICES(SUFFIX, TRANSPOSED)                                      \
  INSTRUCTION uint32_t ptx_load_matrices_x1##SUFFIX(int32_t address) {         \
    uint32_t a;                                                                \
    emulation::loadMatrices(address, TRANSPOSED, &a);                          \
    return a;                                                                  \
  }                                                                            \
  INSTRUCTION void ptx_load_matrices_x2##SUFFIX(uint32_t &a, uint32_t &b,      \
                                                int32_t address) {             \
    emulation::loadMatrices(address, TRANSPOSED, &a, &b);                      \
  }                                                                            \
  INSTRUCTION void ptx_load_matrices_x4##SUFFIX(                               \
      uint32_t &a, uint32_t &b, uint32_t &c, uint32_t &d, int32_t address) {   \
    emulation::loadMatrices(address, TRANSPOSED, &a, &b, &c, &d);              \
  }
LOAD_MATRICES(, false)
LOAD_MATRICES(_trans, true)

#define __fmul_rn(a, b) ((a) * (b))
#define __dmul_rn(a, b) ((a) * (b))
#define ptx_ex2 emulation::exp2
#define ptx_rcp emulation::reciprocal
#define ptx_pack_f16 emulation::packF16
#define ptx_pack_bf16 emulation::packBF16
#define ptx_round_tf32 emulation::roundTF32
#define ptx_widen_f16 emulation::widenF16
#define ptx_narrow_f16 emulation::narrowF16

#define MMA(NAME, FORMAT, SUM)                                                 \
  INSTRUCTION void ptx_mma_##NAME(SUM &d0, SUM &d1, SUM &d2, SUM &d3,          \
                                  uint32_t a0, uint32_t a1, uint32_t a2,       \
                                  uint32_t a3, uint32_t b0, uint32_t b1) {     \
    emulation::mma(emulation::Format::FORMAT, &d0, &d1, &d2, &d3, a0, a1, a2,  \
                   a3, b0, b1);                                                \
  }                                                                            \
  template <typename... Operands>                                              \
  INSTRUCTION void ptx_group_mma_##NAME(Operands &&...operands) {              \
    const void *list[] = {&operands...};                                       \
    emulation::groupMma(emulation::Format::FORMAT, list,                       \
                        sizeof...(operands) - 2);                              \
  }
MMA(f16, F16, float)
MMA(bf16, BF16, float)
MMA(tf32, TF32, float)
MMA(s8, S8, uint32_t)

INSTRUCTION void ptx_mma_f16_k8(float &d0, float &d1, float &d2, float &d3,
                                uint32_t a0, uint32_t a1, uint32_t b0) {
  ptx_mma_f16(d0, d1, d2, d3, a0, a1, 0, 0, b0, 0);
}

INSTRUCTION void ptx_publish_shared() { emulation::publishShared(); }
INSTRUCTION void ptx_commit_mmas() { emulation::commitMmas(); }
template <typename... Sums>
INSTRUCTION void ptx_begin_mmas(Sums &...) {
  emulation::beginMmas();
}
template <int Pending, typename... Sums>
INSTRUCTION void ptx_await_mmas(Sums &...) {
  emulation::awaitMmas(Pending);
}

#undef INSTRUCTION
#undef LOAD_MATRICES
#undef MMA

namespace emulation {

/// Makes a kernel known to the driver for as long as its library is loaded.
template <typename... Parameters>
class Registration {
public:
  Registration(const char *name, void (*entry)(Parameters...), int threads)
      : kernel{name,    reinterpret_cast<void *>(entry),
               threads, call,
               sizes,   sizeof...(Parameters)} {
    addKernel(&kernel);
  }
  ~Registration() { removeKernel(&kernel); }

private:
  __attribute__((no_sanitize("thread"))) static void
  call(void *entry, const uint64_t *values) {
    struct Call {
      Call(void *entry, Parameters... arguments) {
        reinterpret_cast<void (*)(Parameters...)>(entry)(arguments...);
      }
    };
    Call{entry, (Parameters)*values++...}; // Braces fix the order.
  }

  static constexpr int sizes[] = {sizeof(Parameters)..., 0};
  Kernel kernel;
};

} // namespace emulation

#define EMULATE(NAME, THREADS)                                                 \
  static emulation::Registration emulated_##NAME(#NAME, NAME, THREADS);

#endif // ONNXC_TEST_GPU_EMULATION_DEVICE_H
