/* Kernels for 128 threads, 16 KB of shared memory and a buffer of 1024 floats.
 * Each is right when `fault` is 0, and has a planted fault for other values. */

#define SHARED ((float *)ptx_shared())

struct alignas(16) Quad {
  float lanes[4];
};

extern "C" __global__ void __launch_bounds__(128) copy(float *data, int fault) {
  int i = threadIdx.x;
  Quad quad = *(Quad *)(data + 4 * i + (fault == 1));
  *(Quad *)(data + 512 + 4 * i + 4 * (fault == 2)) = quad;
  if (fault == 3)
    data[0] = data[-1];
}

extern "C" __global__ void __launch_bounds__(128) reverse(float *data, int fault) {
  int i = threadIdx.x;
  if (fault != 1 || i != 5)
    SHARED[i + 4096 * (fault == 2)] = data[i];
  if (fault != 3)
    __syncthreads();
  data[i] = SHARED[127 - i];
  if (fault != 4)
    __syncthreads();
  SHARED[i] = 0;
  if (fault == 5 && i < 64)
    __syncthreads();
  if (fault == 6 && i % 2)
    ptx_shuffle<1>(0);
}

/* Each block writes the same place. */
extern "C" __global__ void __launch_bounds__(128) collide(float *data, int) {
  data[0] = 128 * blockIdx.x + threadIdx.x;
}

extern "C" __global__ void __launch_bounds__(128) stage(float *data, int fault) {
  int i = threadIdx.x, base = ptx_shared_address();
  for (int group = 0; group < 2; ++group) {
    ptx_copy_async(base + 2048 * group + 16 * i + 8 * (fault == 1),
                   (char *)(data + 4 * i + (fault == 2) + 4096 * (i >= 64)),
                   i < 64 || fault == 3);
    if (fault != 4)
      ptx_commit_copies();
  }
  ptx_await_copies<1>();
  if (fault != 5)
    __syncthreads();
  data[512 + i] = SHARED[512 * (fault == 6) + 4 * (127 - i)];
}

extern "C" __global__ void __launch_bounds__(128) multiply(float *data, int fault) {
  int i = threadIdx.x;
  for (int j = i; j < 4096; j += 128)
    SHARED[j] = 1;
  if (fault != 1)
    ptx_publish_shared();
  __syncthreads();
  uint64_t matrix = (ptx_shared_address() + 128 * (fault == 2)) >> 4 |
                    uint64_t(1024 >> 4) << 32 | uint64_t(1) << 62;
  float a = 0, b = 0, c = 0, d = 0;
  if (fault != 3)
    ptx_begin_mmas(a, b, c, d);
  ptx_group_mma_tf32(a, b, c, d, matrix, matrix);
  ptx_commit_mmas();
  if (fault != 4)
    ptx_await_mmas<0>(a, b, c, d);
  __syncthreads();
  SHARED[i] = 0;
  data[i] = a + b + c + d;
}

extern "C" __global__ void __launch_bounds__(128) follow(float *data, int fault) {
  if (!fault)
    ptx_await_previous();
  data[threadIdx.x] += 1;
}
