/* Status texts for programs that cannot include the header. */
#include "onnxc_shim.h"

const char *onnxc_describe_status(onnxc_status status) {
  return onnxc_status_text(status);
}
