//===- ConcatInPlace.cpp - Parts written straight to their place ----------===//
//
//     %a = conv ...                    %e0 = empty
//     %b = conv %a ...                 %a  = conv ...
//     %c = concat %a, %b      becomes  %e1 = insert %a into %e0
//                                      %b  = conv (slice %e1) ...
//                                      %c  = insert %b into %e1
//
// Each element of an empty tensor is inserted once, so all versions of it can
// share one buffer, and a slice of an earlier version stays valid.
//
//===----------------------------------------------------------------------===//

#include "dialects/nn/Indexing.h"
#include "dialects/nn/Rewriting.h"
#include "lowering/nn/Passes.h"
#include "lowering/nn/fusion/Plan.h"

using namespace mlir;

namespace onnxc::nn {
#define GEN_PASS_DEF_CONCATINPLACE
#include "lowering/nn/Passes.h.inc"

namespace {

/// A kernel that is to store fewer adjacent elements than this wastes lanes.
constexpr int64_t kShortestRun = 8;
/// One kernel for a concat of more parts would be slow to compile.
constexpr size_t kMostPartsInAKernel = 32;

/// The op that computes `tensor`, before any reshapes and transposes that
/// nothing else uses. Null if it is in memory already, or costs nothing.
Operation *computationOf(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  while (isa_and_present<ReshapeOp, TransposeOp>(op) &&
         op->getOperand(0).hasOneUse())
    op = op->getOperand(0).getDefiningOp();
  bool computes = op && (isAnchor(op) || isElemental(op)) &&
                  !fusion::isFree(op) && !isMarkedStored(op) &&
                  !isKnownEarly(tensor);
  return computes ? op : nullptr;
}

/// Whether `op` is an anchor, or a few elementwise steps after one. Its result
/// is then stored in any case.
bool followsAnchor(Operation *op, int64_t steps = 6) {
  if (isa_and_present<MapOp, ReshapeOp, TransposeOp>(op) && steps > 0)
    return llvm::any_of(op->getOperands(), [&](Value operand) {
      return followsAnchor(operand.getDefiningOp(), steps - 1);
    });
  return isAnchor(op);
}

/// Whether no user could take the elements of `op` straight from its parts.
bool isStoredAnyway(Operation *op) {
  if (!op->hasOneUse() || isMarkedStored(op))
    return true;
  Operation *user = *op->user_begin();
  if (isView(user))
    return isStoredAnyway(user);
  return !isElemental(user) && !isa<ReduceOp, SoftmaxOp, NormalizeOp>(user);
}

Tensor makeEmpty(Builder &builder, Type type) {
  return builder.wrap(EmptyOp::create(builder, type));
}

/// `whole`, with `part` at every `step`th position of `axis` from `start` on.
Tensor insertAlong(Tensor whole, Tensor part, int64_t axis, const Extent &start,
                   int64_t step = 1) {
  Shape starts(whole.rank(), 0), steps(whole.rank(), 1);
  starts[axis] = start;
  steps[axis] = step;
  return whole.builder().wrap(
      InsertOp::create(whole.builder(), whole.value().getType(), whole.value(),
                       part.value(), starts, steps));
}

/// A channel shuffle splits the last axis of a concat into [2, n], and then
/// swaps those axes. That is the same as storing the two parts alternately.
bool interleaveShuffle(Builder &builder, ConcatOp concat) {
  auto last = int64_t(shapeOf(concat.getType()).size()) - 1;
  auto onlyUser = [](Operation *op) {
    return op && op->hasOneUse() ? *op->user_begin() : nullptr;
  };
  auto split = dyn_cast_if_present<ReshapeOp>(onlyUser(concat));
  auto swap = dyn_cast_if_present<TransposeOp>(onlyUser(split));
  if (!swap || concat.getInputs().size() != 2 ||
      int64_t(concat.getAxis()) != last)
    return false;
  Shape half = shapeOf(concat.getInputs()[0]),
        groups = shapeOf(split.getType());
  auto rank = int64_t(groups.size());
  IntsRef order = swap.getOrder();
  std::array swapped = {rank - 1, rank - 2};
  if (rank < 2 || groups.back() != half.back() || groups[rank - 2] != 2 ||
      shapeOf(concat.getInputs()[1]) != half ||
      std::ranges::search(order, swapped).empty())
    return false;
  // The kernel of the part that is inserted first stores both.
  for (int64_t first : {1, 0}) {
    Value part = concat.getInputs()[first];
    if (!part.hasOneUse() || !followsAnchor(computationOf(part)))
      continue;
    Tensor whole = makeEmpty(builder, concat.getType());
    for (int64_t i : {first, 1 - first})
      whole =
          insertAlong(whole, builder.wrap(concat.getInputs()[i]), last, i, 2);
    std::swap(groups[rank - 2], groups[rank - 1]);
    Ints unswapped(order);
    std::iter_swap(llvm::find(unswapped, rank - 1),
                   llvm::find(unswapped, rank - 2));
    swap.replaceAllUsesWith(
        transpose(reshape(whole, groups), unswapped).value());
    return true;
  }
  return false;
}

/// Some positions along the concat's axis of a tensor.
struct Part {
  Value source;
  Extent start, size;

  bool isWhole(int64_t axis) const { return size == shapeOf(source)[axis]; }
};

class Rewriter {
public:
  explicit Rewriter(Operation *module)
      : ops(graphOps(module)), builder(module->getLoc(), module->getContext()) {
    size_t barriers = 0;
    for (auto [position, op] : llvm::enumerate(ops)) {
      barriers += isa<BindOp, CheckOp, IfOp, LoopOp>(op);
      places[op] = {position, barriers};
    }
  }

  /// Going backwards meets DenseNet's longest concat first. The shorter ones
  /// then turn out to be slices of it.
  void run() {
    for (Operation *op : llvm::reverse(ops))
      if (auto concat = dyn_cast<ConcatOp>(op); concat && !op->use_empty()) {
        builder.setInsertionPoint(op);
        builder.setLoc(op->getLoc());
        if (!interleaveShuffle(builder, concat))
          rewrite(concat);
      }
  }

private:
  void rewrite(ConcatOp concat) {
    auto axis = int64_t(concat.getAxis());
    SmallVector<Part> parts;
    for (Value input : concat.getInputs())
      collectParts(input, axis, parts);
    if (parts.size() == 1)
      concat.replaceAllUsesWith(tensorOf(parts[0], axis).value());
    else if (isWorthIt(concat, parts))
      concat.replaceAllUsesWith(
          insertParts(concat, groupShortParts(concat, parts)).value());
  }

  static bool isShort(ConcatOp concat, const Part &part) {
    Shape shape = shapeOf(concat.getType());
    Extent inner = product(ShapeRef(shape).drop_front(concat.getAxis() + 1));
    return provesLess(part.size * inner, kShortestRun);
  }

  /// Hundreds of single columns would each be a kernel to compile and launch,
  /// so neighbours become a small concat, which is inserted as one part.
  SmallVector<Part> groupShortParts(ConcatOp whole, ArrayRef<Part> parts) {
    auto axis = int64_t(whole.getAxis());
    SmallVector<Part> groups;
    while (!parts.empty()) {
      ArrayRef<Part> group =
          parts.take_front(kMostPartsInAKernel / 2)
              .take_while([&](const Part &p) { return isShort(whole, p); });
      if (group.size() < 2) {
        groups.push_back(parts.consume_front());
        continue;
      }
      Tensors members;
      for (const Part &part : group)
        members.push_back(tensorOf(part, axis));
      groups.push_back(partOf(concat(members, axis).value(), axis));
      parts = parts.drop_front(group.size());
    }
    return groups;
  }

  /// Looks into nested concats, and joins slices that are neighbours.
  void collectParts(Value tensor, int64_t axis, SmallVectorImpl<Part> &parts,
                    int64_t depth = kMostPartsInAKernel) const {
    if (auto inner = tensor.getDefiningOp<ConcatOp>();
        inner && int64_t(inner.getAxis()) == axis && depth > 0 &&
        parts.size() < kMostPartsInAKernel) {
      for (Value input : inner.getInputs())
        collectParts(input, axis, parts, depth - 1);
      return;
    }
    Part part = partOf(tensor, axis);
    if (!parts.empty() && parts.back().start + parts.back().size == part.start)
      if (Value both = holdingBoth(parts.back().source, part.source)) {
        parts.back() = {both, parts.back().start,
                        parts.back().size + part.size};
        return;
      }
    parts.push_back(part);
  }

  static Part partOf(Value tensor, int64_t axis) {
    Shape shape = shapeOf(tensor);
    if (auto slice = tensor.getDefiningOp<SliceOp>()) {
      Shape others = shapeOf(slice.getInput());
      others[axis] = shape[axis];
      if (others == shape &&
          llvm::all_of(slice.getSteps(),
                       [](const Extent &step) { return step == 1; }))
        return {slice.getInput(), slice.getStarts()[axis], shape[axis]};
    }
    return {tensor, 0, shape[axis]};
  }

  /// The later of two tensors, if they differ only by further inserts.
  Value holdingBoth(Value a, Value b) const {
    if (a == b)
      return a;
    Version first = versions.lookup(a), second = versions.lookup(b);
    if (!first.empty || first.empty != second.empty)
      return nullptr;
    return first.inserts > second.inserts ? a : b;
  }

  Tensor tensorOf(const Part &part, int64_t axis) {
    Tensor source = builder.wrap(part.source);
    return part.isWhole(axis) ? source
                              : sliceAxis(source, axis, part.start, part.size);
  }

  /// Whether the concat's result can be made right after `part`. No op may move
  /// up past a check or a bind, unless its extents are the part's own.
  bool canInsertEarly(ConcatOp concat, ArrayRef<Part> parts,
                      const Part &part) const {
    auto axis = int64_t(concat.getAxis());
    Operation *op = part.source.getDefiningOp();
    if (!places.contains(op) || op->getBlock() != concat->getBlock() ||
        !part.isWhole(axis) || !computationOf(part.source))
      return false;
    if (places.lookup(op).barriers == places.lookup(concat).barriers)
      return true;
    Shape shape = shapeOf(concat.getType());
    shape[axis] = part.size;
    return shape == shapeOf(part.source) &&
           llvm::all_of(parts,
                        [](const Part &any) { return any.size.isConstant(); });
  }

  /// A part that is in memory already has to be copied. That is no loss if the
  /// concat would have copied it too, but is one if a user could have read it.
  bool isWorthIt(ConcatOp concat, ArrayRef<Part> parts) const {
    if (parts.size() > kMostPartsInAKernel)
      return !llvm::all_of(
          parts, [](const Part &part) { return isKnownEarly(part.source); });
    auto axis = int64_t(concat.getAxis());
    size_t direct = 0, stored = 0;
    for (const Part &part : parts) {
      if (isShort(concat, part))
        return false;
      Operation *op = part.isWhole(axis) ? computationOf(part.source) : nullptr;
      if (op &&
          (part.source.hasOneUse() || canInsertEarly(concat, parts, part))) {
        ++direct;
        stored += followsAnchor(op);
      }
    }
    return isStoredAnyway(concat) ? 2 * direct >= parts.size()
                                  : stored == parts.size();
  }

  /// Inserts each part as early as it can be, and has its other users read it
  /// from its new place.
  Tensor insertParts(ConcatOp concat, ArrayRef<Part> parts) {
    struct Step {
      const Part *part;
      Extent start;
      /// The op that the insert follows: the part's own, or the concat.
      Operation *after;
    };
    SmallVector<Step> steps;
    DenseSet<Value> seen;
    Extent start = 0;
    for (const Part &part : parts) {
      bool isEarly = canInsertEarly(concat, parts, part) &&
                     seen.insert(part.source).second;
      steps.push_back({&part, std::exchange(start, start + part.size),
                       isEarly ? part.source.getDefiningOp() : concat});
    }
    llvm::sort(steps, [&](const Step &a, const Step &b) {
      return std::pair(places.lookup(a.after).position, a.part) <
             std::pair(places.lookup(b.after).position, b.part);
    });

    auto axis = int64_t(concat.getAxis());
    Tensor whole;
    Version version;
    SmallVector<std::pair<Operation *, Value>> readBack;
    for (const Step &step : steps) {
      if (step.after == concat)
        builder.setInsertionPoint(concat);
      else
        builder.setInsertionPointAfter(step.after);
      if (!whole)
        version.empty = (whole = makeEmpty(builder, concat.getType())).value();
      whole = insertAlong(whole, tensorOf(*step.part, axis), axis, step.start);
      ++version.inserts;
      versions[whole.value()] = version;
      if (step.after != concat)
        readBack.emplace_back(
            whole.value().getDefiningOp(),
            sliceAxis(whole, axis, step.start, step.part->size).value());
    }
    for (auto [insert, slice] : readBack)
      llvm::cast<InsertOp>(insert).getPart().replaceUsesWithIf(
          slice, [&](OpOperand &use) { return use.getOwner() != insert; });
    return whole;
  }

  struct Place {
    size_t position = 0;
    /// How many checks and binds, and ops that bind, come before.
    size_t barriers = 0;
  };
  /// A tensor that so many inserts have made of an empty one.
  struct Version {
    Value empty;
    int64_t inserts = 0;
  };

  SmallVector<Operation *> ops;
  Builder builder;
  DenseMap<Operation *, Place> places;
  DenseMap<Value, Version> versions;
};

struct ConcatInPlace : impl::ConcatInPlaceBase<ConcatInPlace> {
  void runOnOperation() override {
    Rewriter(getOperation()).run();
    eraseDeadOps(getOperation());
  }
};

} // namespace
} // namespace onnxc::nn
