//===- Work.h - What a profile knows of a launch ----------------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_SCHEDULE_WORK_H
#define ONNXC_CODEGEN_SCHEDULE_WORK_H

#include "llvm/ADT/StringRef.h"

namespace onnxc::schedule {

/// On a kernel, and later its dispatch and launch: a shape of two extents, the
/// operations that it does and the bytes that it reads and writes.
inline constexpr llvm::StringLiteral kWorkAttr = "schedule.work";
/// Beside it: what sort of kernel that is, such as "conv".
inline constexpr llvm::StringLiteral kKindAttr = "schedule.kind";

} // namespace onnxc::schedule

#endif // ONNXC_CODEGEN_SCHEDULE_WORK_H
