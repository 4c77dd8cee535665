/* Prints what the shim finds of the CUDA driver. With -DSTAND_IN, this is a
 * driver instead, whose one device is an sm_86. */
#include "onnxc_cuda_state.h"

#ifdef STAND_IN

#pragma GCC diagnostic ignored "-Wunused-parameter"
#define SUCCEED(symbol, parameters)                                            \
  int symbol parameters { return 0; }

#define cuDeviceGetAttribute defined_below
ONNXC_DRIVER_CALLS(SUCCEED)
#undef cuDeviceGetAttribute

int cuDeviceGetAttribute(int *value, int attribute, int device) {
  *value = attribute == CUDA_CAPABILITY_MAJOR ? 8 : 6;
  return 0;
}

#else

#include <stdio.h>

int main(void) {
  int capability = onnxc_cuda_capability();
  printf("%d %s", capability, onnxc_cuda_error());
  return 0;
}

#endif
