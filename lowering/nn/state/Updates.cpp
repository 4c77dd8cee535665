//===- Updates.cpp - From a state's input to its output -------------------===//

#include "lowering/nn/state/Updates.h"

#include "dialects/onnx/TypeText.h"

using namespace mlir;

namespace onnxc::nn {

Tensor insert(Tensor whole, Tensor part, ShapeRef starts) {
  Builder &b = whole.builder();
  return b.wrap(InsertOp::create(b, whole.value().getType(), whole.value(),
                                 part.value(), starts,
                                 Shape(starts.size(), 1)));
}

Updates::Updates(BlockArgument input, Value output) : input(input) {
  // Whatever else read a tensor before a scatter would see it change.
  while (auto scatter = output.getDefiningOp<ScatterOp>()) {
    if (!scatter.getInput().hasOneUse())
      break;
    scatters.insert(scatters.begin(), scatter);
    output = scatter.getInput();
  }
  if (auto joined = output.getDefiningOp<ConcatOp>();
      joined && joined.getInputs().size() == 2 &&
      (scatters.empty() || input.hasOneUse())) {
    concat = joined;
    output = joined.getInputs()[0];
  }
  lead = output == input && (concat || !scatters.empty());
}

bool Updates::makeRoom() const {
  return lead && concat && !scatters.empty() &&
         dependsOnValues(shapeOf(concat.getType())[concat.getAxis()]);
}

Tensor Updates::redoOn(Tensor state, bool grows) const {
  Builder &b = state.builder();
  Shape origin(state.rank(), 0), steps(state.rank(), 1);
  auto replace = [&](Operation *old) {
    old->getResult(0).replaceAllUsesWith(
        slice(state, origin, shapeOf(old->getResult(0)), steps).value());
    old->erase();
  };
  if (concat) {
    b.setInsertionPoint(concat);
    auto axis = int64_t(concat.getAxis());
    Tensor more = b.wrap(concat.getInputs()[1]);
    Shape end = origin;
    end[axis] = shapeOf(concat.getInputs()[0])[axis];
    if (grows)
      state = insert(state, more, end);
    else
      b.requireLessEqual(end[axis] + more.dim(axis), end[axis],
                         "the rows that the state needs and those that it has");
    replace(concat);
  }
  for (ScatterOp scatter : scatters) {
    b.setInsertionPoint(scatter);
    Operation *copy = b.clone(*scatter);
    copy->setOperand(0, state.value());
    copy->getResult(0).setType(state.value().getType());
    state = b.wrap(copy->getResult(0));
    replace(scatter);
  }
  return state;
}

Tensor Updates::redoAs(Builder &b, Type element) const {
  Type wide = elementTypeOf(input);
  auto narrowed = [&](Value part) {
    return strictCast(b.wrap(part), element).value();
  };
  SmallVector<Operation *> steps(scatters.begin(), scatters.end());
  if (concat)
    steps.insert(steps.begin(), concat);
  // Both kinds of step have the state and then the new elements as operands.
  SmallVector<Value> versions = {input};
  for (Operation *step : steps) {
    b.setInsertionPoint(step);
    step->setOperand(1, narrowed(step->getOperand(1)));
    versions.push_back(step->getResult(0));
  }
  for (Value version : versions) {
    auto uses = llvm::to_vector(llvm::make_pointer_range(version.getUses()));
    version.setType(tensorType(shapeOf(version), element));
    for (OpOperand *use : uses)
      if (!llvm::is_contained(steps, use->getOwner())) {
        b.setInsertionPoint(use->getOwner());
        use->set(cast(b.wrap(version), wide).value());
      }
  }
  return b.wrap(versions.back());
}

} // namespace onnxc::nn
