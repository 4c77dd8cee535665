//===- NN.h - The nn dialect ------------------------------------*- C++ -*-===//
//
// Tensors are builtin ranked tensors. A dynamic one carries all its extents as
// its encoding: tensor<?x3xf32, #nn.shape<batch, 3>>. Signed integers are
// signless, unsigned ones are uiN and bool is i1.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_DIALECTS_NN_NN_H
#define ONNXC_DIALECTS_NN_NN_H

#include "support/symbolic/Functions.h"
#include "support/symbolic/Inequalities.h"
#include "support/symbolic/Shape.h"
#include "support/symbolic/Substitution.h"

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace onnxc::nn {
using namespace symbolic;
} // namespace onnxc::nn

#include "dialects/nn/NNDialect.h.inc"
#include "dialects/nn/NNEnums.h.inc"
#define GET_ATTRDEF_CLASSES
#include "dialects/nn/NNAttributes.h.inc"
#define GET_TYPEDEF_CLASSES
#include "dialects/nn/NNTypes.h.inc"
#define GET_OP_CLASSES
#include "dialects/nn/NNOps.h.inc"

namespace onnxc::nn {

/// On the model's arguments and results: the tensor's name in the ONNX file.
inline constexpr llvm::StringLiteral kNameAttr = "nn.name";
/// Requests to fusion, on an op with one result; see Indexing.h.
inline constexpr llvm::StringLiteral kStoredAttr = "nn.stored",
                                     kRecomputedAttr = "nn.recomputed";

mlir::RankedTensorType tensorType(ShapeRef shape, mlir::Type element);
Shape shapeOf(mlir::Type tensor);
inline Shape shapeOf(mlir::Value tensor) { return shapeOf(tensor.getType()); }
mlir::Type elementTypeOf(mlir::Value tensor);

/// The bytes that a number takes in memory: at least one.
int64_t byteWidth(mlir::Type element);
Extent byteSize(mlir::Type tensor);
/// Whether this is a float type that is stored but not computed with.
bool isNarrowFloat(mlir::Type element);

unsigned arity(Fn fn);
/// The element that leaves the other operand of add, mul, min or max unchanged.
mlir::TypedAttr identityOf(Fn combine, mlir::Type element);

/// Whether `op` only rearranges its one input: it costs nothing once fused.
bool isView(mlir::Operation *op);
/// Whether each element of `op` can be computed from its index alone.
bool isElemental(mlir::Operation *op);
/// Whether `op` needs a loop nest of its own.
bool isAnchor(mlir::Operation *op);
/// Whether each channel of `conv` is convolved alone, into one channel.
bool isDepthwise(ConvOp conv);

/// How the weights of a matmul or conv are packed; null if they are not.
PackingAttr packingOf(mlir::Operation *op);
/// Those of a kernel or routine; none before a back end has configured it.
llvm::SmallVector<VariantAttr> variantsOf(mlir::Operation *op);
void setVariants(mlir::Operation *op, llvm::ArrayRef<VariantAttr> variants);

/// Appends the symbols that `op` and its regions mention and `found` lacks.
void collectSymbols(mlir::Operation *op, llvm::SmallVectorImpl<Extent> &found);

} // namespace onnxc::nn

#endif // ONNXC_DIALECTS_NN_NN_H
