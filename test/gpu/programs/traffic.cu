// Accesses whose sectors and bank conflicts are known, for test_counts.py.

// Each thread reads a float, `stride` floats after its neighbour's.
extern "C" __global__ void __launch_bounds__(128) gather(float *data, int stride) {
  data[2048 + threadIdx.x] = data[threadIdx.x * stride];
}

// The same in shared memory, twice over, in a loop.
extern "C" __global__ void __launch_bounds__(128) spread(float *data, int stride) {
  for (int trip = 0; trip < 2; ++trip)
    ((float *)ptx_shared())[threadIdx.x * stride + trip * 4096] = 0;
}

// ldmatrix of four matrices, whose rows are `stride` chunks apart.
extern "C" __global__ void __launch_bounds__(128) rows(float *data, int stride) {
  uint32_t a, b, c, d;
  float sums[4] = {};
  ptx_load_matrices_x4(a, b, c, d, ptx_shared_address() + threadIdx.x * stride * 16);
  ptx_mma_f16(sums[0], sums[1], sums[2], sums[3], a, b, c, d, a, b);
}
