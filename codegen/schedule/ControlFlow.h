//===- ControlFlow.h - Branches and loops in the host program ---*- C++ -*-===//

#ifndef ONNXC_CODEGEN_SCHEDULE_CONTROLFLOW_H
#define ONNXC_CODEGEN_SCHEDULE_CONTROLFLOW_H

#include "codegen/schedule/HostBuilder.h"

namespace onnxc::schedule {

/// Each writes the op's host code, and gives its results their places.
void lowerIf(HostBuilder &host, nn::IfOp op);
void lowerLoop(HostBuilder &host, nn::LoopOp op);

} // namespace onnxc::schedule

#endif // ONNXC_CODEGEN_SCHEDULE_CONTROLFLOW_H
