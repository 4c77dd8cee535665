/* One tensor-core instruction on registers from memory: 8 words a thread. */

#define LOAD(NAME, ...) ptx_load_matrices_##NAME(__VA_ARGS__, address)
#define MMA(NAME, SUM, ...)                                                    \
  ptx_mma_##NAME(((SUM *)c)[0], ((SUM *)c)[1], ((SUM *)c)[2], ((SUM *)c)[3],   \
                 __VA_ARGS__)
#define GROUP_MMA(NAME, SUM)                                                   \
  ptx_group_mma_##NAME(((SUM *)c)[0], ((SUM *)c)[1], ((SUM *)c)[2],            \
                       ((SUM *)c)[3], ((SUM *)c)[4], ((SUM *)c)[5],            \
                       ((SUM *)c)[6], ((SUM *)c)[7], matrices[0], matrices[1])

static void fill(const char *image) {
  for (int i = 0; threadIdx.x == 0 && i < 16384; ++i)
    ptx_shared()[i] = image[i];
  ptx_publish_shared();
  __syncthreads();
}

extern "C" __global__ void __launch_bounds__(32)
    mma(uint32_t *c, uint32_t *a, uint32_t *b, int form) {
  a += 8 * threadIdx.x, b += 8 * threadIdx.x, c += 8 * threadIdx.x;
  switch (form) {
  case 0: return MMA(f16, float, a[0], a[1], a[2], a[3], b[0], b[1]);
  case 1: return MMA(bf16, float, a[0], a[1], a[2], a[3], b[0], b[1]);
  case 2: return MMA(tf32, float, a[0], a[1], a[2], a[3], b[0], b[1]);
  case 3: return MMA(s8, uint32_t, a[0], a[1], a[2], a[3], b[0], b[1]);
  case 4: return MMA(f16_k8, float, a[0], a[1], b[0]);
  }
}

extern "C" __global__ void __launch_bounds__(32)
    load(uint32_t *c, char *image, int32_t *offsets, int form) {
  fill(image);
  c += 8 * threadIdx.x;
  int32_t address = ptx_shared_address() + offsets[threadIdx.x];
  switch (form) {
  case 0: c[0] = ptx_load_matrices_x1(address); return;
  case 1: c[0] = ptx_load_matrices_x1_trans(address); return;
  case 2: return LOAD(x2, c[0], c[1]);
  case 3: return LOAD(x2_trans, c[0], c[1]);
  case 4: return LOAD(x4, c[0], c[1], c[2], c[3]);
  case 5: return LOAD(x4_trans, c[0], c[1], c[2], c[3]);
  }
}

/* The descriptors count from the start of the block's shared memory. */
extern "C" __global__ void __launch_bounds__(128)
    group(uint32_t *c, char *image, uint64_t *descriptors, int form) {
  fill(image);
  c += 8 * threadIdx.x;
  uint64_t start = ptx_shared_address() >> 4;
  uint64_t matrices[] = {descriptors[0] + start, descriptors[1] + start};
  ptx_begin_mmas();
  switch (form) {
  case 0: GROUP_MMA(f16, float); break;
  case 1: GROUP_MMA(bf16, float); break;
  case 2: GROUP_MMA(tf32, float); break;
  case 3: GROUP_MMA(s8, uint32_t); break;
  }
  ptx_commit_mmas();
  ptx_await_mmas<0>();
}
