//===- Updates.h - From a state's input to its output -----------*- C++ -*-===//

#ifndef ONNXC_LOWERING_NN_STATE_UPDATES_H
#define ONNXC_LOWERING_NN_STATE_UPDATES_H

#include "dialects/nn/Builder.h"

namespace onnxc::nn {

/// `whole`, with `part` at `starts`.
Tensor insert(Tensor whole, Tensor part, ShapeRef starts);

/// The steps that can be done in place: a concat that adds to the input, then
/// scatters, or either alone.
class Updates {
public:
  Updates(mlir::BlockArgument input, mlir::Value output);

  /// Whether those steps are all that there is between the two.
  bool areInPlace() const { return lead; }
  /// Whether the concat only makes room for scatters, as much as a tensor's
  /// values say. A buffer that past and present share has that room already.
  bool makeRoom() const;

  /// Replaces the steps by the same on `state`, whose front is the input.
  /// Unless it `grows`, the run fails if the concat would add anything.
  Tensor redoOn(Tensor state, bool grows) const;

  /// Gives the input the type `element`, and replaces the steps by the same in
  /// that type. Whatever else reads their results gets those widened again.
  Tensor redoAs(Builder &builder, mlir::Type element) const;

private:
  mlir::BlockArgument input;
  mutable ConcatOp concat;
  llvm::SmallVector<ScatterOp, 1> scatters;
  /// Whether the steps lead all the way from the input.
  bool lead;
};

} // namespace onnxc::nn

#endif // ONNXC_LOWERING_NN_STATE_UPDATES_H
