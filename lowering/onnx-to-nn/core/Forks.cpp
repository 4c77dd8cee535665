//===- Forks.cpp - Nodes whose rank depends on the run --------------------===//

#include "lowering/onnx-to-nn/core/Forks.h"

#include "dialects/nn/Rewriting.h"
#include "dialects/onnx/ONNX.h"
#include "lowering/onnx-to-nn/core/Graph.h"
#include "lowering/onnx-to-nn/core/Subgraphs.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/Support/SaveAndRestore.h"

namespace onnxc::lowering {

using mlir::Operation;
using mlir::Value;

/// Each open fork doubles the code, so those within this many keep one side.
constexpr int64_t kMostOpenForks = 4;

namespace {

/// The ops from a fork to the end of its graph, in the order of lowering.
class Path {
public:
  Path(Operation *first, Operation *terminator) {
    for (Operation *op = first; op != terminator;
         op = nodeAt(op)->getNextNode())
      ops.push_back(op);
    ops.push_back(terminator);
    for (auto [position, op] : llvm::enumerate(ops))
      positions[op] = position;
  }

  Operation *at(size_t position) const { return ops[position]; }
  bool isLast(size_t position) const { return position == ops.size() - 1; }
  bool contains(Operation *op) const { return positions.contains(op); }
  size_t positionOf(Operation *op) const { return positions.at(op); }

  /// The values that are defined on the path before `position`, and read there
  /// or later. The position must not go back from one call to the next.
  SmallVector<Value> liveAt(size_t position) {
    for (; passed < position; ++passed)
      for (Value result : nodeAt(ops[passed])->getResults())
        live.emplace_back(result, lastUse(result));
    llvm::erase_if(live, [&](auto entry) { return entry.second < position; });
    return llvm::to_vector(llvm::make_first_range(live));
  }

private:
  size_t lastUse(Value value) const {
    size_t last = 0;
    for (Operation *user : value.getUsers()) {
      while (!contains(user))
        user = user->getParentOp();
      last = std::max(last, positionOf(user));
    }
    return last;
  }

  SmallVector<Operation *> ops;
  llvm::DenseMap<Operation *, size_t> positions;
  size_t passed = 0;
  SmallVector<std::pair<Value, size_t>> live;
};

/// One side of a fork, lowered up to a position on the path.
struct Side {
  explicit Side(Node &node) : draft(node), graph(node.graph) {}

  Draft draft;
  Graph graph;
  size_t position = 0;
};

/// Lowers both sides of a fork in step.
class ForkLowering {
public:
  ForkLowering(Node &node, const Fork &fork)
      : node(node), fork(fork), path(node.op, node.graph.terminator),
        sides{Side(node), Side(node)} {}

  void run(bool mayKeepBoth);

private:
  bool advance(unsigned index);
  bool tryToEnd(bool mayKeepBoth);
  bool canJoinEarly(Value value) const;
  bool ranksAgree(ArrayRef<Value> live) const;
  unsigned preferredSide() const;
  bool isSameIfSqueezed(const Extent &a, const Extent &b) const;
  Shape alignedShape(ShapeRef first, ShapeRef second) const;
  Lowered valueOn(unsigned side, Value value) const {
    return sides[side].graph.lookUp(value).front();
  }
  void keepOnly(unsigned index);
  void keepBoth(ArrayRef<Value> live);

  Node &node;
  const Fork &fork;
  Path path;
  std::array<Side, 2> sides;
  /// Whether the sides have come to the model's outputs, and those are to keep
  /// a squeezed axis.
  bool restoresAxes = false;
};

} // namespace

/// Lowers the side's next node, and any after it that the node takes in.
bool ForkLowering::advance(unsigned index) {
  Side &side = sides[index];
  return side.draft.attempt([&] {
    auto lowerSide = [&](Node &copy) { return fork.lower(copy, index); };
    Operation *next = side.position == 0
                          ? side.graph.lowerNode(node.op, lowerSide)
                          : side.graph.lowerNode(path.at(side.position));
    while (!path.contains(next))
      next = side.graph.lowerNode(next);
    side.position = path.positionOf(next);
    return Values();
  });
}

/// Whether `a` on side 0 has the value that `b` would have there.
bool ForkLowering::isSameIfSqueezed(const Extent &a, const Extent &b) const {
  if (a == b || !fork.squeezed)
    return a == b;
  const Extent &one = *fork.squeezed;
  return a * one == b || substitute(a, one, 1) == substitute(b, one, 1);
}

/// The shape `first` of side 0, written as `second` of side 1 where that means
/// the same. A result that is [1, 4] or [n, 4] is then simply [n, 4].
Shape ForkLowering::alignedShape(ShapeRef first, ShapeRef second) const {
  auto isSame = [&](const Extent &a, const Extent &b) {
    return isSameIfSqueezed(a, b);
  };
  auto withoutOnes = [&](ShapeRef shape) {
    return llvm::filter_to_vector(
        shape, [&](const Extent &extent) { return !isSame(1, extent); });
  };
  if (restoresAxes && first.size() != second.size() &&
      llvm::equal(withoutOnes(first), withoutOnes(second), isSame))
    return Shape(second);
  Shape aligned(first);
  if (first.size() == second.size())
    for (auto [a, b] : llvm::zip(aligned, second))
      if (isSame(a, b))
        a = b;
  return aligned;
}

/// Whether the nodes that follow would know as much of `value` after a join as
/// they do on each side.
bool ForkLowering::canJoinEarly(Value value) const {
  Lowered first = valueOn(0, value), second = valueOn(1, value);
  if (!first.isTensor() || !second.isTensor())
    return false;
  for (Tensor x : {first.tensor(), second.tensor()})
    if (x.extents() || x.splat() || isKnownEarly(x.value()))
      return false;
  Shape shape = second.tensor().shape();
  return llvm::equal(alignedShape(first.tensor().shape(), shape), shape,
                     [](const Extent &a, const Extent &b) {
                       return a == b || (b.asSymbol() && dependsOnValues(b));
                     });
}

bool ForkLowering::ranksAgree(ArrayRef<Value> live) const {
  return llvm::all_of(live, [&](Value value) {
    Lowered first = valueOn(0, value), second = valueOn(1, value);
    if (!first.isTensor() || !second.isTensor())
      return !findRankConflict(join(formsOf(first), second));
    Shape shape = second.tensor().shape();
    return alignedShape(first.tensor().shape(), shape).size() == shape.size();
  });
}

/// The rank that the file declares for an output of a graph, or for that of the
/// If whose branch it is.
static std::optional<int64_t> declaredRank(Operation *terminator,
                                           unsigned index) {
  auto declaredBy = [&](Operation *op) -> mlir::Attribute {
    if (auto model = llvm::dyn_cast_if_present<mlir::func::FuncOp>(op))
      return model.getResultAttr(index, onnxir::declaredTypesAttr);
    if (op != terminator && onnxir::operatorName(op) != "If")
      return {};
    auto types = op->getAttrOfType<mlir::ArrayAttr>(onnxir::declaredTypesAttr);
    return types && index < types.size() ? types[index] : nullptr;
  };
  for (Operation *op : {terminator, terminator->getParentOp()})
    if (auto type = llvm::dyn_cast_if_present<mlir::TypeAttr>(declaredBy(op)))
      if (auto tensor = llvm::dyn_cast<mlir::RankedTensorType>(type.getValue()))
        return tensor.getRank();
  return std::nullopt;
}

/// At the end of the graph, the side that gives more of its outputs the ranks
/// that they declare; or else the likelier.
unsigned ForkLowering::preferredSide() const {
  Operation *terminator = node.graph.terminator;
  std::array<int, 2> matches = {};
  for (auto [index, output] : llvm::enumerate(terminator->getOperands()))
    for (unsigned side : {0, 1})
      if (Lowered value = valueOn(side, output); value.isTensor())
        matches[side] +=
            value.tensor().rank() == declaredRank(terminator, index);
  if (fork.needsLikelier || matches[0] == matches[1])
    return fork.likelier;
  return matches[1] > matches[0];
}

void ForkLowering::keepOnly(unsigned index) {
  Side &side = sides[index];
  node.state.choices[node.op] = index;
  fork.assume(index);
  side.draft.keep();
  node.graph.adopt(std::move(side.graph));
  node.resumeAt = path.at(side.position);
}

void ForkLowering::keepBoth(ArrayRef<Value> live) {
  sides[1].draft.results = sides[1].graph.lookUp(live);
  sides[0].draft.build([&] {
    Values values = sides[0].graph.lookUp(live);
    for (auto [first, second] : llvm::zip(values, sides[1].draft.results))
      if (first.isTensor() && second.isTensor())
        first = reshape(first.tensor(), alignedShape(first.tensor().shape(),
                                                     second.tensor().shape()));
    return values;
  });
  Values joined =
      joinBranches(node, fork.condition, sides[0].draft, sides[1].draft);
  for (auto [value, lowered] : llvm::zip(live, joined))
    node.graph.bind(value, lowered);
  node.resumeAt = path.at(sides[0].position);
}

/// Ends the fork where both sides have come to, if that can or must be done.
bool ForkLowering::tryToEnd(bool mayKeepBoth) {
  size_t position = sides[0].position;
  SmallVector<Value> live, constants;
  for (Value value : path.liveAt(position)) {
    bool isConstant = onnxir::constantValue(value) || onnxir::isAbsent(value);
    (isConstant ? constants : live).push_back(value);
  }
  if (path.isLast(position)) {
    unsigned preferred = preferredSide();
    restoresAxes = fork.squeezed && preferred == 1 &&
                   llvm::isa<mlir::func::ReturnOp>(path.at(position));
    if (!mayKeepBoth || !ranksAgree(live)) {
      keepOnly(preferred);
      return true;
    }
  } else if (!mayKeepBoth || !llvm::all_of(live, [&](Value value) {
               return canJoinEarly(value);
             })) {
    return false;
  }
  keepBoth(live);
  // Constants stay constant, by being lowered again after the join.
  for (Value constant : constants)
    node.graph.lowerNode(constant.getDefiningOp());
  return true;
}

void ForkLowering::run(bool mayKeepBoth) {
  unsigned likelier = fork.likelier, other = !likelier;
  const std::optional<Failure> &failure = sides[likelier].draft.failure;
  if (!advance(likelier))
    failure->rethrow(node.builder);
  // The other side tries each node first, so the likelier is left if a node
  // fits neither.
  auto laggingSide = [&] {
    return sides[likelier].position < sides[other].position ? likelier : other;
  };
  while (advance(laggingSide()))
    if (sides[0].position == sides[1].position && tryToEnd(mayKeepBoth))
      return;
  if (failure && (fork.needsLikelier || !failure->isMisfit()))
    failure->rethrow(node.builder);
  keepOnly(failure ? other : likelier);
}

Values lowerFork(Node &node, const Fork &fork) {
  if (std::optional<double> known = fork.condition.splat())
    return fork.lower(node, *known == 0);
  State &state = node.state;
  bool mayKeepBoth = state.openForks < kMostOpenForks;
  // To look ahead anew on each side of every open fork would take too long.
  if (!mayKeepBoth && state.choices.contains(node.op)) {
    unsigned side = state.choices.lookup(node.op);
    fork.assume(side);
    return fork.lower(node, side);
  }
  llvm::SaveAndRestore opened(state.openForks, state.openForks + 1);
  ForkLowering(node, fork).run(mayKeepBoth);
  return {};
}

} // namespace onnxc::lowering
