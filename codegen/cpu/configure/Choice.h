//===- Choice.h - A configuration, as a tuning file names it ----*- C++ -*-===//

#ifndef ONNXC_CODEGEN_CPU_CONFIGURE_CHOICE_H
#define ONNXC_CODEGEN_CPU_CONFIGURE_CHOICE_H

#include "codegen/cpu/Config.h"
#include "codegen/schedule/Tuning.h"

namespace onnxc::cpu {

/// Such as `winograd edge=4` and `rows=7 columns=48 microkernel=fma`. The
/// panels and blocks are left out: they follow from the rest, and differ
/// between builds that one file should serve.
schedule::Choice choiceOf(ConfigAttr config);

} // namespace onnxc::cpu

#endif // ONNXC_CODEGEN_CPU_CONFIGURE_CHOICE_H
