/* Prints layouts of NVIDIA's CuTe library, a line each: the name, the extent of
 * the first mode, and every offset. It runs on the host. */

#include <cute/tensor_impl.hpp>

#include <cute/atom/copy_traits_sm75.hpp>
#include <cute/atom/mma_traits_sm75.hpp>
#include <cute/atom/mma_traits_sm80.hpp>
#include <cute/atom/mma_traits_sm90_gmma.hpp>

using namespace cute;

template <typename Layout> void show(const char *name, const char *part, Layout layout) {
  printf("%s.%s %d", name, part, int(size<0>(layout)));
  for (int i = 0; i < size(layout); ++i)
    printf(" %d", int(layout(i)));
  printf("\n");
}

template <typename Instruction> void showMma(const char *name) {
  show(name, "a", typename MMA_Traits<Instruction>::ALayout{});
  show(name, "b", typename MMA_Traits<Instruction>::BLayout{});
  show(name, "c", typename MMA_Traits<Instruction>::CLayout{});
}

template <typename Instruction> void showCopy(const char *name) {
  show(name, "source", typename Copy_Traits<Instruction>::SrcLayout{});
  show(name, "target", typename Copy_Traits<Instruction>::DstLayout{});
}

int main() {
  showMma<SM75_16x8x8_F32F16F16F32_TN>("f16_k8");
  showMma<SM80_16x8x16_F32F16F16F32_TN>("f16");
  showMma<SM80_16x8x16_F32BF16BF16F32_TN>("bf16");
  showMma<SM80_16x8x8_F32TF32TF32F32_TN>("tf32");
  showMma<SM80_16x8x32_S32S8S8S32_TN>("s8");

  showCopy<SM75_U32x1_LDSM_N>("x1");
  showCopy<SM75_U32x2_LDSM_N>("x2");
  showCopy<SM75_U32x4_LDSM_N>("x4");
  showCopy<SM75_U16x2_LDSM_T>("x1_trans");
  showCopy<SM75_U16x4_LDSM_T>("x2_trans");
  showCopy<SM75_U16x8_LDSM_T>("x4_trans");

  show("group", "c", GMMA::CLayout_64xN<16>{});
  show("group", "bytes",
       tile_to_shape(GMMA::Layout_K_SW128_Atom<uint8_t>{}, Shape<_64, _128>{}));

  GmmaDescriptor start, stride, swizzle;
  start.bitfield.start_address_ = 1;
  stride.bitfield.stride_byte_offset_ = 1;
  swizzle.bitfield.layout_type_ = uint8_t(GMMA::LayoutType::B128);
  printf("group.descriptor 3 %lu %lu %lu\n", start.desc_, stride.desc_, swizzle.desc_);
}
