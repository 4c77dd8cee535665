//===- Conclusions.h - What code assumes of its weights ---------*- C++ -*-===//
//
// A layer whose old filters were sparse is convolved directly. Its new filters
// may suit Winograd's algorithm, but `onnxc pack` must lay them out for the
// code that exists. So a choice that looks at weights goes through here: a
// compile notes it, and `pack` makes it again.
//
// A choice that does not go through here cannot give a wrong result. It only
// makes `pack` refuse more models.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_CODEGEN_SCHEDULE_CONCLUSIONS_H
#define ONNXC_CODEGEN_SCHEDULE_CONCLUSIONS_H

#include "mlir/IR/Operation.h"

namespace onnxc::schedule {

/// On the module: a dictionary of the choices so far. None is noted without it.
inline constexpr llvm::StringLiteral kConclusionsAttr = "onnxc.conclusions";
/// On the module: the place of the first property that was relied on but does
/// not hold, with that property as its metadata.
inline constexpr llvm::StringLiteral kBrokenAttr = "onnxc.broken";

/// For a choice about `op` that only bears on speed: the one that was noted for
/// `topic`, or else `preferred`.
int64_t conclude(mlir::Operation *op, llvm::StringRef topic, int64_t preferred);

/// Whether the code for `op` may rely on a `property` of its weights, such as
/// "suit Winograd's algorithm". It never does unless that `holds`.
bool mayRelyOn(mlir::Operation *op, llvm::StringRef property, bool holds);

} // namespace onnxc::schedule

#endif // ONNXC_CODEGEN_SCHEDULE_CONCLUSIONS_H
