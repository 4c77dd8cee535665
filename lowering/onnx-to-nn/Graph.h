//===- Graph.h - Lowers the nodes of a graph in order -----------*- C++ -*-===//

#ifndef ONNXC_LOWERING_ONNX_TO_NN_GRAPH_H
#define ONNXC_LOWERING_ONNX_TO_NN_GRAPH_H

#include "lowering/onnx-to-nn/Node.h"

namespace onnxc::lowering {

/// Reads onnx ops and builds their primitives elsewhere, so that a subgraph can
/// be lowered more than once.
class Graph {
public:
  Graph(Builder &builder, State &state) : state(state), builder(builder) {}

  /// Returns what `block` yields. Throws NodeError at the first failure.
  Values lowerBlock(mlir::Block &block, ArrayRef<Lowered> arguments);
  /// The same, but reports each failure and goes on with the nodes that do not
  /// depend on it.
  mlir::FailureOr<Values> lowerModel(mlir::Block &block,
                                     ArrayRef<Lowered> arguments);
  /// See Node::expand.
  Values expand(const Node &node);
  /// See Node's functions of these names.
  Values lowerRestWith(mlir::Operation *op, const Values &outputs);
  bool restLowersWith(mlir::Operation *op, const Values &outputs);

  State &state;

private:
  void bind(mlir::Value value, const Lowered &to);
  void bindArguments(mlir::Block &block, ArrayRef<Lowered> arguments);
  Values lookUp(mlir::ValueRange operands) const;
  Values lowerFrom(mlir::Operation *first);
  void lowerNode(mlir::Operation *op);
  Values apply(Node &node);

  Builder &builder;
  llvm::DenseMap<mlir::Value, Lowered> lowered;
};

} // namespace onnxc::lowering

#endif // ONNXC_LOWERING_ONNX_TO_NN_GRAPH_H
