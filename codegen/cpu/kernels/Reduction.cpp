//===- Reduction.cpp - Reductions along any axes --------------------------===//

#include "codegen/cpu/kernels/Generators.h"
#include "codegen/elemental/ReducedAxes.h"
#include "dialects/nn/Indexing.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {

/// Sums are taken in blocks of this many steps, which keeps the rounding error
/// of a long one small.
constexpr int64_t kStepsPerBlock = 512;

/// The index into `shape` of position `inner` in row `outer`.
static Shape indexOf(const Extent &outer, const Extent &inner, ShapeRef shape,
                     size_t rowAxes) {
  Shape index = delinearize(outer, shape.drop_back(rowAxes));
  index.append(delinearize(inner, shape.take_back(rowAxes)));
  return index;
}

/// Each lane reduces its own column.
Work reduceColumns(const KernelContext &context, ReduceOp op,
                   ConfigAttr config) {
  ReducedAxes split(op);
  Code &code = context.code;
  Type element = elementTypeOf(op);
  size_t rowAxes = split.trailing(split.kept);
  VectorLoop columns{code, split.rowLength(split.kept), config.getColumns()};
  Shape grid = {product(ShapeRef(split.kept).drop_back(rowAxes)),
                columns.pieces(1)};
  VectorLoop steps{code, product(split.reduced), 1};

  auto emitItem = [=, &context, &code](const Extent &item) mutable {
    Shape at = delinearize(item, grid);
    columns.runPiece(at[1], 1, [&](const Extent &start, const Lanes &lanes) {
      Shape index = indexOf(at[0], start + lanes.lane, split.kept, rowAxes);
      Accumulator total(code, op.getCombine(), element, lanes.count);
      code.loop(steps.pieces(kStepsPerBlock), [&](const Extent &block) {
        Accumulator part(code, op.getCombine(), element, lanes.count);
        steps.runPiece(block, kStepsPerBlock, [&](const Extent &step, auto &) {
          Shape source = addIndices(index, delinearize(step, split.reduced));
          part.add(context.tensors.read(op.getInput(), source, lanes));
        });
        total.add(part.vector());
      });
      context.tensors.finish(index, total.vector(), lanes);
    });
  };
  return {product(grid),
          product(grid) * steps.count * 4 * context.elementalCycles, emitItem};
}

/// The lanes share one row, and are combined at the end.
Work reduceRows(const KernelContext &context, ReduceOp op, ConfigAttr config) {
  ReducedAxes split(op);
  Code &code = context.code;
  Type element = elementTypeOf(op);
  size_t rowAxes = split.trailing(split.reduced);
  Extent length = split.rowLength(split.reduced);
  Extent rows = product(ShapeRef(split.reduced).drop_back(rowAxes));
  int64_t width = config.getColumns();
  VectorLoop row{code, length, width, /*narrowsTail=*/false};

  auto emitItem = [=, &context, &code](const Extent &item) mutable {
    Shape index = delinearize(item, split.kept);
    Accumulator total(code, op.getCombine(), element, width);
    Shape grid = {rows, row.pieces(kStepsPerBlock)};
    code.loop(product(grid), [&](const Extent &block) {
      Shape at = delinearize(block, grid);
      Accumulator part(code, op.getCombine(), element, width);
      row.runPiece(
          at[1], kStepsPerBlock, [&](const Extent &start, const Lanes &lanes) {
            Shape source = addIndices(index, indexOf(at[0], start + lanes.lane,
                                                     split.reduced, rowAxes));
            part.add(context.tensors.read(op.getInput(), source, lanes), lanes);
          });
      total.add(part.vector());
    });
    context.tensors.finish(index, total.total(), {});
  };
  Extent items = product(split.kept);
  return {items,
          items * (rows * ceilDiv(length, width) * 4 * context.elementalCycles +
                   10),
          emitItem};
}

} // namespace onnxc::cpu
