//===- GraphWriter.h - From the onnx dialect to protobuf --------*- C++ -*-===//

#ifndef ONNXC_COMPILER_ONNX_WRITE_GRAPHWRITER_H
#define ONNXC_COMPILER_ONNX_WRITE_GRAPHWRITER_H

#include "compiler/onnx/downgrade/Downgrade.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <onnx/onnx_pb.h>

#include <map>

namespace onnxc::onnxir {

/// The opset of each domain; the default domain is "".
using Opsets = std::map<std::string, int>;

/// Whether `op` is written as a node.
bool isNode(mlir::Operation *op);

/// The domain and the operator in what `operatorName` gives.
std::pair<llvm::StringRef, llvm::StringRef> splitDomain(llvm::StringRef name);

/// Sets all but the name.
void writeTensor(mlir::ElementsAttr value, onnx::TensorProto &tensor);

/// Gives each output of each graph a node of its own, if need be an Identity.
void separateOutputs(mlir::func::FuncOp main);

/// Writes `main`, whose outputs are separate and whose ops all have a form in
/// `opsets`. Constants become initializers, and all but small ones those of
/// the outermost graph. Tensors keep their names if they can.
void writeGraph(mlir::func::FuncOp main, const Opsets &opsets,
                TypeOracle typeOf, onnx::GraphProto &graph);

} // namespace onnxc::onnxir

#endif // ONNXC_COMPILER_ONNX_WRITE_GRAPHWRITER_H
