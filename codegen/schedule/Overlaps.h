//===- Overlaps.h - Results that overwrite their inputs ---------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_SCHEDULE_OVERLAPS_H
#define ONNXC_CODEGEN_SCHEDULE_OVERLAPS_H

#include "dialects/schedule/Schedule.h"

namespace onnxc::schedule {

namespace attrs {
/// On a kernel's input: the result may overlap it, if it starts at least so
/// many bytes earlier. With 0 the two must have one address, or else be apart.
inline constexpr llvm::StringLiteral kLead = "schedule.lead";
/// On that result.
inline constexpr llvm::StringLiteral kOverwrites = "schedule.overwrites";
/// On a microcontroller's launch: the bytes of buffers of fixed sizes in use.
inline constexpr llvm::StringLiteral kLiveBytes = "schedule.live_bytes";
} // namespace attrs

/// Whether the memory of a kernel's argument may overlap another's.
inline bool mayOverlap(mlir::func::FuncOp kernel, unsigned argument) {
  return kernel.getArgAttr(argument, attrs::kLead) ||
         kernel.getArgAttr(argument, attrs::kOverwrites);
}

/// A buffer, and the positions of the ops between which it holds something.
struct Lifetime {
  BufferOp op;
  nn::Extent bytes;
  size_t first, last;
  /// The op at `last`.
  mlir::Operation *lastUser = nullptr;
};

/// Offsets for `buffers`, whose sizes are fixed, at which results overlap their
/// inputs where that saves memory. They are multiples of `alignment`.
llvm::SmallVector<int64_t> packWithOverlaps(llvm::ArrayRef<Lifetime> buffers,
                                            int64_t alignment);

} // namespace onnxc::schedule

#endif // ONNXC_CODEGEN_SCHEDULE_OVERLAPS_H
