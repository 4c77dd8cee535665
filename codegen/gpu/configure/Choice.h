//===- Choice.h - A configuration, as a tuning file names it ----*- C++ -*-===//

#ifndef ONNXC_CODEGEN_GPU_CONFIGURE_CHOICE_H
#define ONNXC_CODEGEN_GPU_CONFIGURE_CHOICE_H

#include "codegen/gpu/Config.h"
#include "codegen/schedule/Tuning.h"

namespace onnxc::gpu {

/// Such as `tiles` and `rows=64 columns=128 stages=4 split=2`. The fields that
/// follow from these, or from the kernel's epilogue, are left out.
schedule::Choice choiceOf(ConfigAttr config);

} // namespace onnxc::gpu

#endif // ONNXC_CODEGEN_GPU_CONFIGURE_CHOICE_H
