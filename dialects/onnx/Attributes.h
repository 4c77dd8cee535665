//===- Attributes.h - Attributes and types in protobuf ----------*- C++ -*-===//

#ifndef ONNXC_DIALECTS_ONNX_ATTRIBUTES_H
#define ONNXC_DIALECTS_ONNX_ATTRIBUTES_H

#include "mlir/IR/BuiltinAttributes.h"

#include <onnx/onnx_pb.h>

namespace onnxc::onnxir {

using AttributeKind = onnx::AttributeProto::AttributeType;

/// The declared kind, or in old files that of the field which is set.
AttributeKind kindOf(const onnx::AttributeProto &attribute);
AttributeKind kindOf(mlir::Attribute attribute);
std::string kindName(AttributeKind kind);

/// Reads a number, a string, a list of either or a type; null for other kinds.
mlir::Attribute readPlainAttribute(const onnx::AttributeProto &attribute,
                                   mlir::MLIRContext *context);

/// The inverse of `readPlainAttribute`, for all but types.
void writePlainAttribute(mlir::Attribute value,
                         onnx::AttributeProto &attribute);

/// The same value as another kind, or null if that would change it.
mlir::Attribute coerce(mlir::Attribute value, AttributeKind kind);

/// Extents that are not numbers become `?`. Null for what onnxc has no type.
mlir::Type readType(const onnx::TypeProto &type, mlir::MLIRContext *context);
onnx::TypeProto writeType(mlir::Type type);

} // namespace onnxc::onnxir

#endif // ONNXC_DIALECTS_ONNX_ATTRIBUTES_H
