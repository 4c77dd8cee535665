//===- ElementTypes.h - ONNX's element types in MLIR ------------*- C++ -*-===//
//
// Signed integers are signless `iN`, unsigned ones `uiN`, bool is `i1`, floats
// are builtin and a string is `!nn.string`. The numbers are those of
// TensorProto.DataType, and so of the ABI's `onnxc_type`.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_DIALECTS_ONNX_ELEMENTTYPES_H
#define ONNXC_DIALECTS_ONNX_ELEMENTTYPES_H

#include "mlir/IR/Types.h"

namespace onnxc::onnxir {

/// Null for a complex type or an unknown number.
mlir::Type elementType(mlir::MLIRContext *context, int64_t number);

/// 0 for a type that ONNX lacks.
int32_t elementTypeNumber(mlir::Type type);

/// As ONNX's text format spells it: "float", "int64". Empty if unknown.
llvm::StringRef elementTypeName(int64_t number);

/// The bits that an element takes in a file or at the C interface: 8 for bool,
/// 4 for int4, and 0 for a string or an unknown number.
unsigned storageBits(int64_t number);

} // namespace onnxc::onnxir

#endif // ONNXC_DIALECTS_ONNX_ELEMENTTYPES_H
