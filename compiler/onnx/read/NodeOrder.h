//===- NodeOrder.h - Which nodes are needed, and in what order --*- C++ -*-===//

#ifndef ONNXC_COMPILER_ONNX_READ_NODEORDER_H
#define ONNXC_COMPILER_ONNX_READ_NODEORDER_H

#include "mlir/IR/Location.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringRef.h"

#include <onnx/onnx_pb.h>

namespace onnxc::onnxir {

using NodeList = google::protobuf::RepeatedPtrField<onnx::NodeProto>;
using Locator = llvm::function_ref<mlir::Location(const onnx::NodeProto &)>;

/// Appends a node's inputs, and what its subgraphs read from outside.
void appendUses(const onnx::NodeProto &node,
                llvm::SmallVector<llvm::StringRef> &names);

/// The nodes that `outputs` depend on, each after its producers and otherwise
/// in the file's order. The search stops at names for which `isGiven` holds.
/// Reports a cycle, or a name that two nodes define.
mlir::FailureOr<llvm::SmallVector<const onnx::NodeProto *>>
orderNodes(const NodeList &nodes, llvm::ArrayRef<llvm::StringRef> outputs,
           llvm::function_ref<bool(llvm::StringRef)> isGiven, Locator locate);

} // namespace onnxc::onnxir

#endif // ONNXC_COMPILER_ONNX_READ_NODEORDER_H
