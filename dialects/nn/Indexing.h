//===- Indexing.h - How indices pass through views --------------*- C++ -*-===//

#ifndef ONNXC_DIALECTS_NN_INDEXING_H
#define ONNXC_DIALECTS_NN_INDEXING_H

#include "dialects/nn/NN.h"

namespace onnxc::nn {

Shape addIndices(Shape a, ShapeRef b);
/// Over the axes that `index` has.
Extent dot(ShapeRef index, ShapeRef strides);

/// Runs of axes, one in each of two shapes, that hold the same elements.
/// Axes of extent 1 belong to no run.
struct AxisGroup {
  llvm::SmallVector<int64_t, 2> from, to;
};

/// The shortest such runs: [2, 3, 4] and [6, 2, 2] give {0, 1} with {0}, and
/// {2} with {1, 2}.
llvm::SmallVector<AxisGroup> matchAxes(ShapeRef from, ShapeRef to);

/// The index in the shape `to` of the element at `index` in the shape `from`.
Shape reshapeIndex(ShapeRef index, ShapeRef from, ShapeRef to);

/// Where in its input `view` finds the element at `index`.
Shape indexIntoInput(mlir::Operation *view, ShapeRef index);

/// A tensor whose element i is at offset + dot(strides, i) in `base`.
struct Strided {
  mlir::Value base;
  Extent offset;
  Shape strides;

  /// Whether the elements of `shape` lie side by side, in order.
  bool isDense(ShapeRef shape) const;
};

/// `tensor` in terms of what lies under its views, if strides can express that.
/// A view for which `isStored` holds is not looked through.
std::optional<Strided>
asStrided(mlir::Value tensor,
          llvm::function_ref<bool(mlir::Operation *)> isStored = nullptr);

/// Asks fusion to put a tensor in memory just as it is.
void markStored(mlir::Value tensor);
bool isMarkedStored(mlir::Operation *op);

/// Asks that an op be neither folded nor stored, but computed wherever it is
/// read: weights stay small that way.
void markRecomputed(mlir::Value tensor);
bool isMarkedRecomputed(mlir::Operation *op);
/// The op that gives `tensor`, or what it is a view of. Null for an argument.
mlir::Operation *sourceOfViews(mlir::Value tensor);

} // namespace onnxc::nn

#endif // ONNXC_DIALECTS_NN_INDEXING_H
