//===- ReducedAxes.h - What a reduction keeps and combines ------*- C++ -*-===//

#ifndef ONNXC_CODEGEN_ELEMENTAL_REDUCEDAXES_H
#define ONNXC_CODEGEN_ELEMENTAL_REDUCEDAXES_H

#include "dialects/nn/NN.h"

namespace onnxc::elemental {

/// The input's shape as two: what is kept and what is reduced. Each has 1 where
/// the other has the extent, so an index into each adds up to one of the input.
struct ReducedAxes {
  explicit ReducedAxes(nn::ReduceOp op)
      : kept(nn::shapeOf(op.getType())), reduced(kept.size(), 1) {
    for (int64_t axis : op.getAxes())
      reduced[axis] = nn::shapeOf(op.getInput())[axis];
  }

  /// The number of trailing axes that are all of the kind of `part`.
  size_t trailing(const nn::Shape &part) const {
    const nn::Shape &other = &part == &kept ? reduced : kept;
    auto isLong = [](const nn::Extent &extent) { return extent != 1; };
    return llvm::find_if(llvm::reverse(other), isLong) - other.rbegin();
  }
  /// The elements along those axes.
  nn::Extent rowLength(const nn::Shape &part) const {
    return nn::product(nn::ShapeRef(part).take_back(trailing(part)));
  }
  bool keepsLastAxis() const { return trailing(kept) > trailing(reduced); }

  nn::Shape kept, reduced;
};

} // namespace onnxc::elemental

#endif // ONNXC_CODEGEN_ELEMENTAL_REDUCEDAXES_H
