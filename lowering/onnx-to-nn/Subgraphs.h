//===- Subgraphs.h - What branches and loops share --------------*- C++ -*-===//

#ifndef ONNXC_LOWERING_ONNX_TO_NN_SUBGRAPHS_H
#define ONNXC_LOWERING_ONNX_TO_NN_SUBGRAPHS_H

#include "lowering/onnx-to-nn/Containers.h"
#include "lowering/onnx-to-nn/Routines.h"

namespace onnxc::lowering {

/// Form's functions, for lists of values.
using Forms = SmallVector<Form>;
Forms formsOf(ArrayRef<Lowered> values);
Forms join(Forms forms, ArrayRef<Lowered> values);
void flatten(Builder &builder, const Forms &forms, ArrayRef<Lowered> values,
             Tensors &parts);
Values rebuild(const Forms &forms, TensorsRef &parts);
/// The first of `forms` that joins tensors of different ranks.
std::optional<unsigned> findRankConflict(const Forms &forms);

/// Primitives that are built aside, and join the model only if they are kept.
class Draft {
public:
  explicit Draft(Node &node) : node(node) {}

  /// Whether `build` succeeds. A fault in the node's data is kept in `error`.
  bool attempt(function_ref<Values()> build);
  /// Moves the primitives to the builder's insertion point.
  Values keep();

  Values results;
  StringPool strings;
  std::optional<NodeError> error;

private:
  Node &node;
  mlir::Block block;
};

} // namespace onnxc::lowering

#endif // ONNXC_LOWERING_ONNX_TO_NN_SUBGRAPHS_H
