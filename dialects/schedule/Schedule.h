//===- Schedule.h - The schedule dialect ------------------------*- C++ -*-===//

#ifndef ONNXC_DIALECTS_SCHEDULE_SCHEDULE_H
#define ONNXC_DIALECTS_SCHEDULE_SCHEDULE_H

#include "dialects/kernel/Kernel.h"
#include "dialects/nn/NN.h"

#include "dialects/schedule/ScheduleDialect.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/schedule/ScheduleAttributes.h.inc"
#define GET_OP_CLASSES
#include "dialects/schedule/ScheduleOps.h.inc"

namespace onnxc::schedule {

inline constexpr int64_t kAlignment = 64;

/// The number of workers of this run.
inline nn::Extent workers() { return nn::Extent::symbol("$workers", 1); }
/// Which of the module's CPU levels this run is on; the best is 0.
inline nn::Extent level() { return nn::Extent::symbol("$level"); }

/// Attributes of the model's function and of its arguments. Each argument also
/// keeps its `nn.name`.
namespace attrs {
/// On an argument: the tensor type that the caller sees. An output whose type
/// has a symbol that is no dim is boxed.
inline constexpr llvm::StringLiteral kType = "schedule.type";
/// On an argument: it is an output.
inline constexpr llvm::StringLiteral kOutput = "schedule.output";
/// A shape: the symbols of the inputs, in order of first appearance.
inline constexpr llvm::StringLiteral kDims = "schedule.dims";
/// A shape: extents of the dims alone that must not be negative.
inline constexpr llvm::StringLiteral kRequires = "schedule.requires";
/// An extent: the bytes of workspace, from an aligned address.
inline constexpr llvm::StringLiteral kWorkspace = "schedule.workspace";
/// On a dispatch: the status word follows its other buffers.
inline constexpr llvm::StringLiteral kTakesStatus = "schedule.takes_status";
/// On an nn.bind: the kernel before it makes its check, and sets the status.
inline constexpr llvm::StringLiteral kDeferred = "schedule.deferred";
} // namespace attrs

} // namespace onnxc::schedule

#endif // ONNXC_DIALECTS_SCHEDULE_SCHEDULE_H
