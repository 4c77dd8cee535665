//===- Graph.h - Lowers the nodes of a graph in order -----------*- C++ -*-===//

#ifndef ONNXC_LOWERING_ONNX_TO_NN_CORE_GRAPH_H
#define ONNXC_LOWERING_ONNX_TO_NN_CORE_GRAPH_H

#include "lowering/onnx-to-nn/core/Node.h"

namespace onnxc::lowering {

/// The known branch of an If is lowered as a part of the graph around it, where
/// its Yield stands for the If. This is that If, or else `op` itself.
inline mlir::Operation *nodeAt(mlir::Operation *op) {
  return op->getNextNode() ? op : op->getParentOp();
}

/// Reads onnx ops and builds their primitives elsewhere, so that a subgraph can
/// be lowered more than once.
class Graph {
public:
  Graph(Builder &builder, State &state) : state(state), builder(builder) {}

  /// Returns what `block` yields. A failure leaves the builder's location at
  /// the node that failed.
  Values lowerBlock(mlir::Block &block, ArrayRef<Lowered> arguments);
  /// The same, but reports each failure and goes on with the nodes that do not
  /// depend on it.
  mlir::FailureOr<Values> lowerModel(mlir::Block &block,
                                     ArrayRef<Lowered> arguments);
  /// See Node::expand.
  Values expand(const Node &node);

  /// Lowers one node, and returns the op to go on with.
  mlir::Operation *lowerNode(mlir::Operation *op);
  /// The same, by `lowering` in place of the operator's own.
  mlir::Operation *lowerNode(mlir::Operation *op,
                             llvm::function_ref<Values(Node &)> lowering);
  void bind(mlir::Value value, const Lowered &to);
  Values lookUp(mlir::ValueRange operands) const;
  /// Takes over what `copy` has lowered since it was made from this graph.
  void adopt(Graph &&copy) { lowered = std::move(copy.lowered); }

  State &state;
  /// The op that ends the graph or subgraph being lowered.
  mlir::Operation *terminator = nullptr;

private:
  void bindArguments(mlir::Block &block, ArrayRef<Lowered> arguments);
  Values apply(Node &node);

  Builder &builder;
  llvm::DenseMap<mlir::Value, Lowered> lowered;
};

} // namespace onnxc::lowering

#endif // ONNXC_LOWERING_ONNX_TO_NN_CORE_GRAPH_H
