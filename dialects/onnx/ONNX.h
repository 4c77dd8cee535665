//===- ONNX.h - The dialect that mirrors an ONNX file -----------*- C++ -*-===//
//
// Its ops have no C++ classes: ONNX's schemas define them, and they are checked
// against those when they are made. They use MLIR's generic syntax:
//
//   func.func @main(%x: tensor<1x3xf32> {nn.name = "x"})
//       -> (!onnx.value {nn.name = "y"}) {
//     %none = "onnx.None"() : () -> !onnx.value
//     %top = "onnx.Constant"() {value = dense<6.0> : tensor<f32>}
//         : () -> tensor<f32>
//     %y = "onnx.Clip"(%x, %none, %top) {onnx.names = ["y"]}
//         : (tensor<1x3xf32>, !onnx.value, tensor<f32>) -> !onnx.value
//     return %y : !onnx.value
//   }
//
// Names. `onnx.Op` in the default domain, `onnx.domain.Op` elsewhere. Unknown
// operators are ops like any other.
//
// Versions. Every op is in its newest opset's form, with the schema's attribute
// defaults filled in. Operators outside the standard stay as they were written.
//
// Attributes are builtin ones: i64, f32, string, DenseI64Array, DenseF32Array,
// ArrayAttr of strings, ElementsAttr and TypeAttr.
//
// Operands. An absent input is the result of `onnx.None`, or past the end.
//
// Results. One for each output that the node lists, up to the last named one.
// Their type is `!onnx.value`, as is that of a region's arguments: lowering
// infers all types. `onnx.names` holds the tensors' names, where they have any.
//
// Constants. Initializers and all forms of Constant are `onnx.Constant`, whose
// `value` is a DenseElementsAttr if small, a DenseStringElementsAttr if text,
// and otherwise a DenseResourceElementsAttr, aligned to its element. Each
// element of a resource takes whole bytes: a bool is 0 or 1, and a type of 2, 4
// or 6 bits lies in a byte's low bits with zeros above.
//
// Regions stand for graph attributes: `then_branch` and then `else_branch` for
// If, and otherwise in order of their names. They read outer values by SSA and
// end in `onnx.Yield`, whose `onnx.declared` holds the types that the file
// gives.
//
// Locations are the nodes' names (`nodeLocation` in support/Diagnostics.h).
//
// The model is `@main`, and `nn.name` holds each argument's and result's ONNX
// name. An argument is a ranked tensor whose dynamic extents are symbols, an
// `!onnx.sequence`, an `!onnx.optional` or an `!onnx.map`. ElementTypes.h lists
// the elements.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_DIALECTS_ONNX_ONNX_H
#define ONNXC_DIALECTS_ONNX_ONNX_H

#include "mlir/IR/Builders.h"
#include "mlir/IR/Dialect.h"

namespace onnxc::onnxir {

class ONNXDialect : public mlir::Dialect {
public:
  explicit ONNXDialect(mlir::MLIRContext *context);
  static constexpr llvm::StringLiteral getDialectNamespace() { return "onnx"; }

  mlir::Type parseType(mlir::DialectAsmParser &parser) const override;
  void printType(mlir::Type type,
                 mlir::DialectAsmPrinter &printer) const override;

  /// Does the work of `expandFunction`. The standard's bodies are protobuf, so
  /// the compiler's reader of model files supplies this.
  mlir::FailureOr<llvm::SmallVector<mlir::Value>> (*functionReader)(
      mlir::Operation *, llvm::ArrayRef<mlir::Type>,
      mlir::OpBuilder &) = nullptr;
};

/// `!onnx.value`: a tensor, sequence or optional whose type is not yet known.
struct ValueType
    : mlir::Type::TypeBase<ValueType, mlir::Type, mlir::TypeStorage> {
  using Base::Base;
  static constexpr llvm::StringLiteral name = "onnx.value";
};

struct ContainerStorage;

/// `!onnx.sequence<T>`. In T, an extent that may differ between the elements is
/// a plain `?`, and T is unranked if the file gives no shape.
struct SequenceType
    : mlir::Type::TypeBase<SequenceType, mlir::Type, ContainerStorage> {
  using Base::Base;
  static constexpr llvm::StringLiteral name = "onnx.sequence";
  static SequenceType get(mlir::Type element);
  mlir::Type getElementType() const;
};

/// `!onnx.optional<T>`.
struct OptionalType
    : mlir::Type::TypeBase<OptionalType, mlir::Type, ContainerStorage> {
  using Base::Base;
  static constexpr llvm::StringLiteral name = "onnx.optional";
  static OptionalType get(mlir::Type element);
  mlir::Type getElementType() const;
};

/// `!onnx.map<K, V>`, where both are element types.
struct MapType : mlir::Type::TypeBase<MapType, mlir::Type, ContainerStorage> {
  using Base::Base;
  static constexpr llvm::StringLiteral name = "onnx.map";
  static MapType get(mlir::Type key, mlir::Type value);
  mlir::Type getKeyType() const;
  mlir::Type getValueType() const;
};

/// On an op: the names of the tensors that it defines.
inline constexpr llvm::StringLiteral tensorNamesAttr = "onnx.names";
/// On an op, or a result of @main: the types that the file declares for what it
/// defines (an array, with unit where there is none, and a type). Only a hint.
inline constexpr llvm::StringLiteral declaredTypesAttr = "onnx.declared";

/// "Conv" or "com.microsoft.Gelu"; empty for null or an op of another dialect.
llvm::StringRef operatorName(mlir::Operation *op);

/// Whether an optional input is left out.
bool isAbsent(mlir::Value value);

/// The operand at `index`, or null if it is absent.
mlir::Value optionalOperand(mlir::Operation *op, unsigned index);

/// The value of an `onnx.Constant`, or null for anything else.
mlir::ElementsAttr constantValue(mlir::Value value);

/// Whether the standard defines `op` by a function body.
bool hasFunctionBody(mlir::Operation *op);

/// Builds the standard's function body for `op` at `builder`'s insertion point,
/// as onnx ops on `op`'s operands, and returns what stands for its results.
/// `operandTypes` has a tensor, SequenceType or OptionalType for each operand
/// (null where absent). `op` stays, and its regions are cloned. Reports why on
/// failure.
mlir::FailureOr<llvm::SmallVector<mlir::Value>>
expandFunction(mlir::Operation *op, llvm::ArrayRef<mlir::Type> operandTypes,
               mlir::OpBuilder &builder);

} // namespace onnxc::onnxir

#endif // ONNXC_DIALECTS_ONNX_ONNX_H
