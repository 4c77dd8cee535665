//===- Axes.cpp - Walks through strided memory ----------------------------===//

#include "codegen/cpu/microkernels/Axes.h"

#include "support/symbolic/Functions.h"

#include "llvm/ADT/SmallVectorExtras.h"

using namespace mlir;
using namespace onnxc::symbolic;

namespace onnxc::cpu {

Axes mergeAxes(ArrayRef<Axis> axes) {
  Axes merged;
  for (const Axis &axis : axes) {
    if (axis.size == 1)
      continue;
    if (!merged.empty() && merged.back().stride == axis.size * axis.stride)
      merged.back() = {merged.back().size * axis.size, axis.stride};
    else
      merged.push_back(axis);
  }
  return merged;
}

Extent sizeOf(ArrayRef<Axis> axes) {
  Extent size = 1;
  for (const Axis &axis : axes)
    size *= axis.size;
  return size;
}

Extent offsetAlong(ArrayRef<Axis> axes, const Extent &position) {
  Shape sizes =
      llvm::map_to_vector<4>(axes, [](auto &axis) { return axis.size; });
  Extent offset = 0;
  for (auto [axis, index] : llvm::zip(axes, delinearize(position, sizes)))
    offset += index * axis.stride;
  return offset;
}

Axes inStepsOf(ArrayRef<Axis> axes, int64_t length) {
  Axes steps = mergeAxes(axes);
  if (!steps.empty())
    steps.back() = {floorDiv(steps.back().size, length),
                    steps.back().stride * length};
  return mergeAxes(steps);
}

} // namespace onnxc::cpu
