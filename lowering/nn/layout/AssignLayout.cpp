//===- AssignLayout.cpp - Sinks transposes until they cancel --------------===//
//
// Convolutions take their channels last, so lowering puts each between two
// transposes. Two of them with a ReLU between are
//
//     conv(toNHWC(relu(toNCHW(conv(x)))))
//
// This pass goes through the ops in order, and moves each transpose past the op
// that reads it: relu(toNCHW(y)) becomes toNCHW(relu(y)). The builder then
// cancels the transposes that meet, which leaves conv(relu(conv(x))).
//
//===----------------------------------------------------------------------===//

#include "dialects/nn/BuilderSupport.h"
#include "dialects/nn/Indexing.h"
#include "dialects/nn/Rewriting.h"
#include "lowering/nn/Passes.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace onnxc::nn {
#define GEN_PASS_DEF_ASSIGNLAYOUT
#include "lowering/nn/Passes.h.inc"

namespace {

/// The function of `op` on other operands.
Tensor mapLike(MapOp op, TensorsRef operands) {
  if (op.getFn() > Fn::Select || op.getFn() == Fn::Narrow)
    return buildMap(op.getFn(), Tensors(operands), elementTypeOf(op));
  if (op.getFn() == Fn::Cast)
    return cast(operands[0], elementTypeOf(op));
  if (op.getFn() == Fn::Bitcast)
    return bitcast(operands[0], elementTypeOf(op));
  return map(op.getFn(), llvm::to_vector_of<Operand>(operands));
}

bool movesLastAxis(TransposeOp op) {
  return op.getOrder().back() + 1 != int64_t(op.getOrder().size());
}

/// Builds an op again on untransposed operands. `before` undoes the transpose
/// by `order`, for a tensor or for a list with an entry for each axis.
struct Sinker {
  Sinker(Builder &builder, IntsRef order)
      : builder(builder), order(order),
        inverse(invertPermutationVector(order)) {}

  Tensor before(Value operand) const {
    return transpose(builder.wrap(operand), inverse);
  }
  Tensors before(ValueRange operands) const {
    return llvm::map_to_vector<4>(operands, [&](Value v) { return before(v); });
  }
  Shape before(ShapeRef perAxis) const {
    return Shape(applyPermutation(perAxis, inverse));
  }

  Tensor rebuild(MapOp op) const { return mapLike(op, before(op.getInputs())); }

  Tensor rebuild(SliceOp op) const {
    return slice(before(op.getInput()), before(op.getStarts()),
                 before(shapeOf(op.getType())), before(op.getSteps()));
  }

  Tensor rebuild(PadOp op) const {
    Shape high = shapeOf(op.getType());
    for (auto [extent, low, inner] :
         llvm::zip(high, op.getLow(), shapeOf(op.getInput())))
      extent -= low + inner;
    return pad(before(op.getInput()), before(op.getLow()), before(high),
               builder.wrap(op.getFill()));
  }

  Tensor rebuild(ConcatOp op) const {
    return concat(before(op.getInputs()), order[op.getAxis()]);
  }

  Tensor rebuild(ReduceOp op) const {
    auto moved = [&](int64_t axis) { return order[axis]; };
    return reduce(op.getCombine(), before(op.getInput()),
                  llvm::map_to_vector(op.getAxes(), moved));
  }

  Tensor rebuild(GatherOp op) const {
    if (shapeOf(op.getType()).size() != order.size())
      return {};
    Ints axes(order.size());
    Tensors indices(order.size());
    auto next = op.getIndices().begin();
    for (auto [axis, source] : llvm::zip(order, op.getAxes())) {
      axes[axis] = source < 0 ? -1 : order[source];
      if (source < 0)
        indices[axis] = before(*next++);
    }
    llvm::erase_if(indices, [](Tensor index) { return !index; });
    return gather(before(op.getInput()), indices, axes,
                  before(shapeOf(op.getType())));
  }

  Builder &builder;
  IntsRef order;
  Ints inverse;
};

/// reshape(transpose(x)) as transpose(reshape(x)), which exists if the axes
/// that are merged are neighbours in x too.
Tensor sinkThroughReshape(Tensor x, IntsRef order, ShapeRef shape) {
  Shape source = x.shape();
  SmallVector<AxisGroup> groups =
      matchAxes(applyPermutation(ShapeRef(source), order), shape);
  if (llvm::any_of(groups, [](auto &group) { return group.from.empty(); }))
    return {};
  llvm::sort(groups, [&](const AxisGroup &a, const AxisGroup &b) {
    return order[a.from.front()] < order[b.from.front()];
  });
  Ints sourceAxes, resultAxes;
  for (auto [axis, extent] : llvm::enumerate(shape))
    if (extent == 1)
      resultAxes.push_back(int64_t(axis));
  for (const AxisGroup &group : groups) {
    for (int64_t axis : group.from)
      sourceAxes.push_back(order[axis]);
    llvm::append_range(resultAxes, group.to);
  }
  if (!llvm::is_sorted(sourceAxes))
    return {};
  return transpose(reshape(x, applyPermutation(shape, resultAxes)),
                   invertPermutationVector(resultAxes));
}

/// The same for reshape(broadcast(transpose(x))), which is how upsampling
/// repeats pixels. Each repeated axis is moved right behind the axis that the
/// reshape merges it with.
Tensor sinkThroughRepeat(Builder &builder, ReshapeOp op) {
  auto repeat = op.getInput().getDefiningOp<BroadcastOp>();
  auto earlier =
      repeat ? repeat.getInput().getDefiningOp<TransposeOp>() : nullptr;
  if (!earlier || !movesLastAxis(earlier))
    return {};
  Shape unrepeated = shapeOf(earlier.getType()),
        whole = shapeOf(repeat.getType());
  Ints positions(earlier.getOrder()),
      axes = llvm::to_vector(llvm::seq<int64_t>(std::ssize(unrepeated)));
  for (size_t axis = 1; axis < unrepeated.size(); ++axis)
    if (unrepeated[axis] == 1)
      positions[axis] = positions[axis - 1];
  llvm::sort(axes, [&](int64_t a, int64_t b) {
    return std::pair(positions[a], a) < std::pair(positions[b], b);
  });
  Tensor repeated = broadcastTo(transpose(builder.wrap(earlier), axes),
                                applyPermutation(ShapeRef(whole), axes));
  return sinkThroughReshape(repeated, invertPermutationVector(axes),
                            shapeOf(op.getType()));
}

/// Splits each axis of `to` wherever an axis of `from` ends. From [6, 4] to
/// [2, 12] that gives [2] and [3, 4]. Nothing if the extents do not divide.
std::optional<SmallVector<Shape>> refine(Shape from, ShapeRef to) {
  llvm::erase(from, 1);
  SmallVector<Shape> parts(to.size());
  for (auto [extent, pieces] : llvm::reverse(llvm::zip(to, parts)))
    for (Extent left = extent; left != 1;) {
      if (from.empty())
        return std::nullopt;
      Extent piece = exactDiv(left, from.back()) ? from.back() : left;
      std::optional<Extent> rest = exactDiv(from.back(), piece);
      if (!rest)
        return std::nullopt;
      pieces.insert(pieces.begin(), piece);
      left = *exactDiv(left, piece);
      if ((from.back() = *rest) == 1)
        from.pop_back();
    }
  return parts;
}

Tensor sinkTranspose(Builder &builder, Operation *op);

/// `x`, with any transpose sunk through the op that gives it.
Tensor sunk(Tensor x) {
  Operation *op = x.value().getDefiningOp();
  Tensor result = op ? sinkTranspose(x.builder(), op) : Tensor();
  return result ? reshape(result, x.shape()) : x;
}

/// A transpose cannot pass a reshape that merges axes which it has separated,
/// as group normalization merges channels with pixels. But a map or a reduction
/// after that reshape can work on the unmerged axes, and then the transpose
/// passes it.
Tensor sinkThroughMerge(Builder &builder, Operation *op) {
  std::optional<SmallVector<Shape>> parts;
  for (Value operand : op->getOperands())
    if (auto merge = operand.getDefiningOp<ReshapeOp>())
      if (auto earlier = merge.getInput().getDefiningOp<TransposeOp>();
          earlier && !parts && movesLastAxis(earlier))
        parts = refine(shapeOf(earlier.getType()), shapeOf(operand));
  auto isMerged = [](const Shape &pieces) { return pieces.size() > 1; };
  if (!parts || llvm::none_of(*parts, isMerged))
    return {};

  Tensors operands;
  for (Value operand : op->getOperands()) {
    Tensor distinct = unbroadcast(builder.wrap(operand));
    Shape fine, full;
    for (auto [extent, pieces] : llvm::zip(distinct.shape(), *parts)) {
      if (extent != 1 && extent != product(pieces))
        return {};
      fine.append(extent == 1 ? Shape(pieces.size(), 1) : pieces);
      full.append(pieces);
    }
    operands.push_back(broadcastTo(sunk(reshape(distinct, fine)), full));
  }
  if (auto map = dyn_cast<MapOp>(op))
    return sunk(mapLike(map, operands));
  auto reduction = llvm::cast<ReduceOp>(op);
  Ints axes;
  int64_t next = 0;
  for (auto [axis, pieces] : llvm::enumerate(*parts))
    for (size_t i = 0; i < pieces.size(); ++i, ++next)
      if (llvm::is_contained(reduction.getAxes(), int64_t(axis)))
        axes.push_back(next);
  return sunk(reduce(reduction.getCombine(), operands[0], axes));
}

/// `tensor`, or its input if it is a broadcast that may well repeat nothing:
/// one between dynamic extents that are equal unless one of them is 1.
Value beforeUnlikelyBroadcast(Value tensor) {
  auto broadcast = tensor.getDefiningOp<BroadcastOp>();
  if (!broadcast)
    return tensor;
  for (auto [from, to] :
       llvm::zip(shapeOf(broadcast.getInput()), shapeOf(tensor)))
    if (from == 1 && to != 1)
      return tensor;
  return broadcast.getInput();
}

/// The transpose that is worth sinking through `op`, if any.
TransposeOp pickTranspose(Operation *op) {
  ValueRange data = op->getOperands();
  if (!isa<MapOp, ConcatOp>(op))
    data = data.take_front();
  for (Value operand : data) {
    if (isa<MapOp>(op))
      operand = beforeUnlikelyBroadcast(operand);
    auto candidate = operand.getDefiningOp<TransposeOp>();
    if (!candidate)
      continue;
    // A transpose that moves the last axis ruins vector loads, so it is sunk
    // even if the other operands must then be transposed. The exception is one
    // that a norm reads: later norms want that layout too, and a residual
    // stream would be transposed anew for each. Any other transpose is sunk
    // only if that is free for the other operands.
    auto agrees = [&](Value other) {
      auto transpose = other.getDefiningOp<TransposeOp>();
      return transpose ? transpose.getOrder() == candidate.getOrder()
                       : isa_and_present<BroadcastOp, ConstantOp>(
                             other.getDefiningOp());
    };
    bool isNormalized =
        llvm::any_of(candidate->getUsers(), llvm::IsaPred<NormalizeOp>);
    if ((movesLastAxis(candidate) && !isNormalized) ||
        llvm::all_of(data, agrees))
      return candidate;
  }
  return nullptr;
}

Tensor sinkTranspose(Builder &builder, Operation *op) {
  if (op->getNumOperands() == 0)
    return {};
  TransposeOp earlier = pickTranspose(op);
  if (auto later = dyn_cast<TransposeOp>(op);
      later && isView(later.getInput().getDefiningOp()))
    return transpose(builder.wrap(later.getInput()), later.getOrder());
  if (auto later = dyn_cast<ReshapeOp>(op);
      later && later.getInput().getDefiningOp<ReshapeOp>())
    return sunk(
        reshape(builder.wrap(later.getInput()), shapeOf(later.getType())));
  if (auto later = dyn_cast<ReshapeOp>(op); later && !earlier)
    return sinkThroughRepeat(builder, later);
  if (!earlier)
    return isa<MapOp, ReduceOp>(op) ? sinkThroughMerge(builder, op) : Tensor();
  if (isa<ReshapeOp>(op))
    return sinkThroughReshape(builder.wrap(earlier.getInput()),
                              earlier.getOrder(), shapeOf(op->getResult(0)));
  Sinker sinker(builder, earlier.getOrder());
  Tensor result =
      TypeSwitch<Operation *, Tensor>(op)
          .Case<MapOp, SliceOp, PadOp, ConcatOp, ReduceOp, GatherOp>(
              [&](auto op) { return sinker.rebuild(op); })
          .Default(Tensor());
  return result ? transpose(result, earlier.getOrder()) : result;
}

struct AssignLayout : impl::AssignLayoutBase<AssignLayout> {
  using AssignLayoutBase::AssignLayoutBase;

  void runOnOperation() override {
    if (!channelsFirst) {
      if (failed(rewriteGraph(getOperation(), sinkTranspose)))
        signalPassFailure();
      return;
    }
    for (Operation *op : graphOps(getOperation()))
      if (isa<ConvOp, PoolOp>(op))
        if (auto transpose = op->getOperand(0).getDefiningOp<TransposeOp>())
          markStored(transpose.getInput());
  }
};

} // namespace
} // namespace onnxc::nn
