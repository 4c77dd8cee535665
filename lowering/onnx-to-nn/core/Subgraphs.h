//===- Subgraphs.h - What branches and loops share --------------*- C++ -*-===//

#ifndef ONNXC_LOWERING_ONNX_TO_NN_CORE_SUBGRAPHS_H
#define ONNXC_LOWERING_ONNX_TO_NN_CORE_SUBGRAPHS_H

#include "lowering/onnx-to-nn/core/Containers.h"
#include "lowering/onnx-to-nn/core/Routines.h"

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

/// A BuildError that was caught, and the node in which it arose.
struct Failure {
  BuildError error;
  mlir::Location location;

  /// Whether the node's inputs do not fit it, so that no runtime could run it.
  bool isMisfit() const;
  [[noreturn]] void rethrow(Builder &builder) const;
};

/// Primitives that are built aside, and join the model only if they are kept.
class Draft {
public:
  explicit Draft(Node &node);

  /// Adds what `step` builds to the draft, and sets `results`.
  void build(function_ref<Values()> step);
  /// The same, but returns false and sets `failure` if `step` fails.
  bool attempt(function_ref<Values()> step);
  /// Moves the primitives to the builder's insertion point.
  Values keep();

  Values results;
  StringPool strings;
  std::optional<Failure> failure;

private:
  Builder &builder;
  State &state;
  mlir::Block block;
  decltype(State::droppedBranches) droppedBranches;
};

/// The results of one draft where `condition` holds, and else of the other.
/// Their ranks must agree.
Values joinBranches(Node &node, Tensor condition, Draft &onTrue,
                    Draft &onFalse);

} // namespace onnxc::lowering

#endif // ONNXC_LOWERING_ONNX_TO_NN_CORE_SUBGRAPHS_H
