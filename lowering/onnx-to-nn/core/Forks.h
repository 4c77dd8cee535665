//===- Forks.h - Nodes whose rank depends on the run ------------*- C++ -*-===//
//
// Squeeze gives `i` rank 0 if there is one match, and otherwise rank 1:
//
//     i = Squeeze(NonZero(mask))
//     b = Gather(boxes, i)
//     y = Reshape(b, [-1, 4])
//
// Ranks are fixed at compile time, so lowering forks there. The nodes that
// follow are lowered once for each side of the condition, until the ranks agree
// again: here, at `y`. The two sides then become the branches of an nn.if.
//
// Only one side is compiled if a node does not fit the other, or if their ranks
// differ to the end of the graph. A run that would take the other side fails.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_LOWERING_ONNX_TO_NN_CORE_FORKS_H
#define ONNXC_LOWERING_ONNX_TO_NN_CORE_FORKS_H

#include "lowering/onnx-to-nn/core/Node.h"

namespace onnxc::lowering {

struct Fork {
  /// A rank-0 bool, which holds on side 0.
  Tensor condition;
  /// The outputs on one side. It is given a copy of the node, which may fork
  /// again.
  llvm::function_ref<Values(Node &, unsigned side)> lower;
  /// Fails the runs that do not take this side, when it alone is compiled.
  llvm::function_ref<void(unsigned side)> assume;
  /// The side to compile if nothing else decides.
  unsigned likelier = 0;
  /// Whether that side is compiled in any case.
  bool needsLikelier = false;
  /// For a Squeeze, the extent that is 1 on side 0. If the model's outputs lack
  /// only such axes on that side, they get them back and both sides are kept.
  std::optional<Extent> squeezed;
};

/// Lowers the node, and as many after it as the fork takes in. The node's
/// lowering must return the result at once.
Values lowerFork(Node &node, const Fork &fork);

} // namespace onnxc::lowering

#endif // ONNXC_LOWERING_ONNX_TO_NN_CORE_FORKS_H
