//===- AttentionPieces.cpp - Joins attention whose keys are split ---------===//

#include "codegen/gpu/kernels/AttentionPieces.h"

#include "codegen/elemental/RowFormulas.h"
#include "codegen/gpu/kernels/AttentionForm.h"
#include "codegen/gpu/kernels/Team.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {

AttentionPieces::AttentionPieces(KernelContext &context,
                                 const AttentionShape &shape)
    : count(context.config.getSplit()) {
  Extent rows = count * product(shape.batch) * shape.queries;
  states =
      context.scratch(rows * (2 + shape.valueWidth), context.code.getF32Type());
  sums = {states.advance(2 * rows), shape.batch};
  sums.shape.append({shape.queries, shape.valueWidth});
}

Buffer AttentionPieces::stateOf(const Extent &piece, ShapeRef row) const {
  Extent number = linearize(row, ShapeRef(sums.shape).drop_back());
  return states.advance(2 * (number * count + piece));
}

void joinAttentionPieces(KernelContext &context,
                         ArrayRef<Operation *> anchors) {
  Code &code = context.code;
  AttentionPieces pieces(context, AttentionShape(anchors));
  int64_t width = context.config.getWidth(), count = context.config.getSplit();
  Team team(context, floorDiv(product(pieces.sums.shape), width));
  Lanes lanes = Lanes::first(code, width, width);
  Shape index =
      delinearize(team.item.index * width + lanes.lane, pieces.sums.shape);
  ShapeRef row = ShapeRef(index).drop_back();
  Combiner add{Fn::Add, code.getF32Type()}, most{Fn::Max, add.element};
  Val zero = code.get(0, add.element), zeros = zero.spread(width);

  auto findLargest = [&](ArrayRef<Clamped> some, ValsRef before) {
    Val largest = before[0];
    for (const Clamped &piece : some)
      largest = largestOf(
          largest, laneOf(pieces.stateOf(piece.index, row).load(0, 2), 0));
    return Vals{largest};
  };
  Val largest =
      team.combine(most, team.share(count, code.get(-HUGE_VAL, add.element),
                                    findLargest)[0]);

  auto accumulate = [&](ArrayRef<Clamped> some, ValsRef before) {
    Val total = before[0], sums = before[1];
    for (const Clamped &piece : some) {
      Val state = pieces.stateOf(piece.index, row).load(0, 2);
      Val share = flushingExp(laneOf(state, 0) - shiftFor(largest));
      Val ownTotal = select(piece.inRange, laneOf(state, 1), 0);
      Val own = code.choose(
          equal(ownTotal, 0), [&] { return Vals{zeros}; },
          [&] { return Vals{pieces.sums.load(piece.index, index, lanes)}; })[0];
      total = fma(ownTotal, share, total);
      sums = fma(own, share, sums);
    }
    return Vals{total, sums};
  };
  Vals joined = team.share(count, {zero, zeros}, accumulate);
  Val total = team.combine(add, joined[0]), sums = team.combine(add, joined[1]);

  auto form = AttentionForm::create(context, anchors, row.drop_back());
  auto [factor, isZero] = form->scalingOf(row.back(), largest, total);
  context.finish(Result{form->resultIndex(row.back(), index.back()),
                        select(isZero, zeros, sums * factor), team.leads()},
                 lanes);
}

} // namespace onnxc::gpu
