//===- Rewriting.h - Walking and rewriting a graph of nn ops ----*- C++ -*-===//

#ifndef ONNXC_DIALECTS_NN_REWRITING_H
#define ONNXC_DIALECTS_NN_REWRITING_H

#include "dialects/nn/Builder.h"

namespace onnxc::nn {

/// The graph's ops in program order: those in branches and loops too, but not
/// the insides of kernels and routines.
llvm::SmallVector<mlir::Operation *> graphOps(mlir::Operation *root);

llvm::SmallVector<mlir::Operation *> anchorsOf(KernelOp kernel);
/// The inserts that give the kernel's main result, in order. The first is into
/// an input of the kernel, whose memory the result then shares.
llvm::SmallVector<InsertOp, 2> insertsOf(KernelOp kernel);
/// The tensor that a kernel computes: its main result, or the first part that
/// it inserts there.
mlir::Value coveredBy(KernelOp kernel);

void eraseDeadOps(mlir::Operation *root);

/// A copy of `op` on other operands, whose result has elements of `element`.
mlir::Value cloneWith(mlir::OpBuilder &builder, mlir::Operation *op,
                      mlir::ValueRange operands, mlir::Type element);

/// Whether few ops lead from constants to `value`.
bool isKnownEarly(mlir::Value value);
/// Whether neighbours along the last axis are neighbours in memory.
bool hasAdjacentLastAxis(Tensor x);
/// `x`, which fusion is to store if they are not.
Tensor withAdjacentLastAxis(Tensor x);
/// Builds right after the definition of `weights`, and so outside any loop that
/// they do not depend on.
Tensor besideWeights(Tensor weights, llvm::function_ref<Tensor(Tensor)> build);

/// Whether `op`, which may be null, maps by `fn`.
bool isMap(mlir::Operation *op, Fn fn);

/// What `view` does, to another tensor of its input's shape.
Tensor viewLike(mlir::Operation *view, Tensor x);
/// The window of a conv or pool, with as much padding as it reaches.
Window windowOf(mlir::Operation *op);
/// Amounts for the spatial axes, with zeros for the batch and the channels.
Shape aroundSpace(ShapeRef amounts);

/// Offers each op with one result to `rewrite`, in order, with the builder in
/// front of it. A tensor that is returned replaces that result.
mlir::LogicalResult
rewriteGraph(mlir::Operation *root,
             llvm::function_ref<Tensor(Builder &, mlir::Operation *)> rewrite);

} // namespace onnxc::nn

#endif // ONNXC_DIALECTS_NN_REWRITING_H
