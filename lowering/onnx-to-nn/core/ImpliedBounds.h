//===- ImpliedBounds.h - What checks say of the inputs ----------*- C++ -*-===//

#ifndef ONNXC_LOWERING_ONNX_TO_NN_CORE_IMPLIEDBOUNDS_H
#define ONNXC_LOWERING_ONNX_TO_NN_CORE_IMPLIEDBOUNDS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace onnxc::lowering {

/// Raises the lower bounds of `model`'s dynamic extents past the values for
/// which `lowered`, its nn form, always fails a check. Returns whether any
/// changed.
///
/// A window of 10 needs a length of 10. Once that is known, `length - 9` is no
/// longer clamped at 0 by a Slice, nor checked by each later window.
bool raiseLowerBounds(mlir::func::FuncOp model, mlir::func::FuncOp lowered);

} // namespace onnxc::lowering

#endif // ONNXC_LOWERING_ONNX_TO_NN_CORE_IMPLIEDBOUNDS_H
