//===- Shape.h - Lists of extents -------------------------------*- C++ -*-===//

#ifndef ONNXC_SUPPORT_SYMBOLIC_SHAPE_H
#define ONNXC_SUPPORT_SYMBOLIC_SHAPE_H

#include "support/symbolic/Extent.h"

namespace onnxc::symbolic {

/// The extents of a tensor, or an index into one.
using Shape = llvm::SmallVector<Extent, 4>;
using ShapeRef = llvm::ArrayRef<Extent>;

inline llvm::hash_code hash_value(const Shape &shape) {
  return llvm::hash_combine_range(shape);
}
Extent product(ShapeRef shape);
Shape toShape(llvm::ArrayRef<int64_t> values);
/// The values, if all are constant.
std::optional<llvm::SmallVector<int64_t>> toConstants(ShapeRef shape);
/// Text such as `[batch, 3, 224]`.
std::string pretty(ShapeRef shape);

/// The row-major offset of `index`. Undoes `delinearize` symbolically.
Extent linearize(ShapeRef index, ShapeRef shape);
Shape delinearize(Extent offset, ShapeRef shape);

} // namespace onnxc::symbolic

#endif // ONNXC_SUPPORT_SYMBOLIC_SHAPE_H
