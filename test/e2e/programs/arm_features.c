/* Stands in for what Apple's systems and Windows say of an AArch64 CPU, so that
 * code for them can run on Linux. It asks Linux. */
#include <string.h>
#include <sys/auxv.h>

static int has_dot_products(void) {
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
}

static int has_i8mm(void) { return (getauxval(AT_HWCAP2) & HWCAP2_I8MM) != 0; }

/* As on an old system, a feature that is missing has no name either. */
int sysctlbyname(const char *name, int *answer, const size_t *bytes,
                 const void *replacement, size_t replacement_bytes) {
  int is_known =
      (!strcmp(name, "hw.optional.arm.FEAT_DotProd") && has_dot_products()) ||
      (!strcmp(name, "hw.optional.arm.FEAT_I8MM") && has_i8mm());
  if (!is_known || *bytes != sizeof *answer || replacement || replacement_bytes)
    return -1;
  *answer = 1;
  return 0;
}

int IsProcessorFeaturePresent(unsigned feature) {
  enum { PF_ARM_V82_DP = 43, PF_ARM_V82_I8MM = 66 };
  return (feature == PF_ARM_V82_DP && has_dot_products()) ||
         (feature == PF_ARM_V82_I8MM && has_i8mm());
}
