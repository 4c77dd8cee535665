//===- Fuse.cpp - Groups primitives into kernels --------------------------===//
//
// A kernel has one result, and stands where the op that gives it stood: its
// root. First each anchor takes the elementwise work that follows it. Then,
// from the last op to the first, a producer joins its consumers' kernel if each
// of its elements is still computed only once. Views and widening casts cost
// nothing, so every kernel gets its own copy of them. Attention, and a
// convolution with the window over it, chain several anchors in one kernel.
//
//===----------------------------------------------------------------------===//

#include "dialects/nn/Indexing.h"
#include "dialects/nn/Narrowing.h"
#include "dialects/nn/Rewriting.h"
#include "lowering/nn/Passes.h"

#include "mlir/IR/IRMapping.h"

#include <map>

using namespace mlir;

namespace onnxc::nn {
#define GEN_PASS_DEF_FUSE
#include "lowering/nn/Passes.h.inc"

namespace {

/// These bound a kernel's code size and the depth of recursion over it.
constexpr int64_t kMostOps = 48;
constexpr int64_t kMostViewsInARow = 12;
/// Stores are worth transposing only if runs this long stay together.
constexpr int64_t kShortestRun = 16;

/// How all the users of a value read it.
struct Demand {
  /// The one kernel that reads it, or null if it must be in memory for them.
  Operation *root = nullptr;
  /// Reads with the same access are at the same index.
  void *access = nullptr;
  /// A contraction steps through it, so even a constant or iota needs memory.
  bool needsAddress = false;
  /// Something other than a kernel reads it.
  bool isOutside = false;
  /// It is a concat that is read repeatedly, so its parts must be in memory.
  bool isPicked = false;
  int64_t views = 0;

  void merge(const Demand &other) {
    if (root != other.root || access != other.access)
      root = nullptr;
    needsAddress |= other.needsAddress;
    isOutside |= other.isOutside;
    views = std::max(views, other.views);
  }
};

bool isScalarConstant(Operation *op) {
  auto constant = dyn_cast<ConstantOp>(op);
  return constant && constant.getType().getNumElements() == 1 &&
         isa<DenseElementsAttr>(constant.getValue());
}

bool dequantizesNarrow(Operation *op) {
  return isMap(op, Fn::Dequantize) &&
         byteWidth(elementTypeOf(op->getOperand(2))) < 4;
}

/// Whether a copy of `op` in each kernel is as good as its result in memory.
bool isFree(Operation *op) {
  return isView(op) || isa<IotaOp, ExtentsOp>(op) || isScalarConstant(op) ||
         isWidening(op) || dequantizesNarrow(op) || isMarkedRecomputed(op);
}

bool isRecomputed(Value tensor) {
  return isMarkedRecomputed(sourceOfViews(tensor));
}

bool needsAddress(Operation *user, unsigned operand) {
  if (operand == 1 && isRecomputed(user->getOperand(1)))
    return false;
  if (auto conv = dyn_cast<ConvOp>(user))
    return conv.getPacking() && (operand != 0 || !conv.isWinograd());
  return isa<MatmulOp>(user);
}

/// Whether `user` may read an element of its operand several times.
bool repeatsReads(Operation *user, unsigned operand) {
  return isa<BroadcastOp, MatmulOp, ConvOp, PoolOp>(user) ||
         (isa<GatherOp>(user) && operand == 0) ||
         (isa<PadOp>(user) && operand == 1);
}

/// Whether `op` gathers whole rows, which is no dearer than to read them.
bool movesRows(Operation *op) {
  auto gather = dyn_cast_if_present<GatherOp>(op);
  return gather && !gather.getAxes().empty() && gather.getAxes().back() >= 0 &&
         llvm::all_of(gather.getIndices(),
                      [](Value index) { return isKnownEarly(index); });
}

/// Whether `op` is a wide copy of a narrow tensor that its users could read.
bool isNeedlesslyWide(Operation *op) {
  Value result = op->getResult(0);
  return (typeBeforeWidening(result) ||
          dequantizesNarrow(sourceOfViews(result))) &&
         llvm::all_of(op->getUses(), [](OpOperand &use) {
           Operation *user = use.getOwner();
           return isView(user)
                      ? isNeedlesslyWide(user) && !isMarkedStored(user)
                      : (isElemental(user) || isAnchor(user)) &&
                            !needsAddress(user, use.getOperandNumber());
         });
}

bool keepsLongRuns(TransposeOp transpose) {
  Shape shape = shapeOf(transpose.getType());
  Extent run = 1;
  for (int64_t axis = int64_t(shape.size()) - 1;
       axis >= 0 && transpose.getOrder()[axis] == axis; --axis)
    run *= shape[axis];
  return !provesLess(run, kShortestRun);
}

/// Whether `op` is a depthwise convolution or a pool over adjacent rows.
bool slidesDown(Operation *op) {
  auto conv = dyn_cast<ConvOp>(op);
  if (conv ? !isDepthwise(conv) : !isa<PoolOp>(op))
    return false;
  Window window = windowOf(op);
  return window.size.size() == 2 && window.dilations[0] == 1;
}

/// Whether a 1x1 `conv` can give its result a few channels and a row at a time.
/// Its input is then read again for each few, so that had better be the
/// smaller.
bool isWorthChaining(ConvOp conv, int64_t leastBytes) {
  constexpr int64_t kNarrowestImage = 12;
  Shape image = shapeOf(conv.getType());
  Extent inputs =
      shapeOf(conv.getInput()).back() * product(toShape(conv.getStrides()));
  bool readsInPlace = conv.getPacking() && !conv.isWinograd() &&
                      conv.getGroups() == 1 && !isMarkedStored(conv) &&
                      !isRecomputed(conv.getWeights()) &&
                      elementTypeOf(conv.getInput()) == elementTypeOf(conv);
  return readsInPlace && product(toShape(conv.getWindow())) == 1 &&
         provesLessEqual(inputs * 2, image.back()) &&
         !provesLess(image.end()[-2], kNarrowestImage) &&
         !provesLess(product(ShapeRef(image).drop_front()) *
                         byteWidth(elementTypeOf(conv)),
                     leastBytes);
}

class Fuser : FuseOptions {
public:
  Fuser(Operation *module, const FuseOptions &options)
      : FuseOptions(options), ops(graphOps(module)) {
    for (auto [position, op] : llvm::enumerate(ops))
      positions[op] = position;
  }

  void run() {
    for (Operation *op : ops)
      if (isAnchor(op))
        claimEpilogue(op);
    for (Operation *op : ops)
      if (auto softmax = dyn_cast<SoftmaxOp>(op); softmax && !viewsOnly)
        chainAttention(softmax);
    for (Operation *op : ops)
      if (chainBytes && !viewsOnly && slidesDown(op))
        chainWindow(op);
    for (Operation *op : llvm::reverse(ops))
      place(op);
    for (Operation *op : ops)
      storeIrregularOperands(op);
    SmallVector<std::pair<Operation *, KernelOp>> kernels;
    for (Operation *op : ops)
      if (isRoot(op))
        kernels.emplace_back(op, outline(op));
    for (auto [root, kernel] : kernels)
      root->replaceAllUsesWith(kernel);
  }

private:
  bool isRoot(Operation *op) const { return roots.lookup(op) == op; }

  /// Each op on halves comes with casts, which hardly count.
  static int64_t weigh(ArrayRef<Operation *> members) {
    int64_t casts = llvm::count_if(members, [](Operation *op) {
      return isMap(op, Fn::Cast) || isMap(op, Fn::Narrow);
    });
    return int64_t(members.size()) - casts + casts / 4;
  }

  /// Takes users in program order for as long as they keep one element per
  /// element, and ends where a single value last carried everything.
  void claimEpilogue(Operation *anchor) {
    SmallVector<Operation *> members;
    size_t accepted = 1;
    // Values have the same element order if the same transpose led to them.
    DenseMap<Value, Operation *> orders;
    std::map<size_t, Operation *> waiting;
    bool scatters = false;
    for (Operation *op = anchor; op;) {
      members.push_back(op);
      if (auto transpose = dyn_cast<TransposeOp>(op))
        scatters |= !keepsLongRuns(transpose);
      if (waiting.empty() &&
          (isMarkedStored(op) ||
           (!scatters && !isa<ReshapeOp>(op) && !isNeedlesslyWide(op))))
        accepted = members.size();
      orders.try_emplace(op->getResult(0), op);
      bool ends = viewsOnly || isMarkedStored(op) || isa<ScatterOp>(op) ||
                  weigh(members) >= kMostOps;
      for (Operation *user : op->getUsers()) {
        ends |= !isa<MapOp, ReshapeOp, TransposeOp>(user) ||
                user->getBlock() != anchor->getBlock() || roots.contains(user);
        waiting[positions.lookup(user)] = user;
      }
      op = ends || waiting.empty() ? nullptr
                                   : waiting.extract(waiting.begin()).mapped();
      if (op && !isa<TransposeOp>(op) && !inheritOrder(op, orders))
        break;
    }
    members.truncate(accepted);
    for (Operation *member : members)
      roots[member] = members.back();
    sizes[members.back()] = weigh(members);
    stages[members.back()] = members;
  }

  /// The ops from an anchor to the first operand of `consumer`, if nothing else
  /// uses their result and it keeps its order.
  SmallVector<Operation *> stageBefore(Operation *consumer) const {
    SmallVector<Operation *> reshapes;
    Operation *op = consumer->getOperand(0).getDefiningOp();
    for (; op && op->hasOneUse() && op->getBlock() == consumer->getBlock();
         op = op->getOperand(0).getDefiningOp()) {
      SmallVector<Operation *> stage = stages.lookup(op);
      if (!stage.empty() && llvm::none_of(stage, llvm::IsaPred<TransposeOp>)) {
        stage.append(reshapes);
        return stage;
      }
      if (!isa<ReshapeOp>(op) && !isWidening(op))
        break;
      reshapes.push_back(op);
    }
    return {};
  }

  bool fitsRegisters(MatmulOp first, MatmulOp second) const {
    Type operand = elementTypeOf(first.getInput());
    auto fits = [&](const Extent &head) {
      return head.isConstant() && head != 0 && head.value() <= halfHeads;
    };
    if (operand != elementTypeOf(second.getInput()))
      return false;
    return halfHeads ? isNarrowFloat(operand) &&
                           fits(shapeOf(first.getInput()).back()) &&
                           fits(shapeOf(second.getType()).back())
                     : operand == elementTypeOf(first);
  }

  /// Joins the kernels of matmul(softmax(matmul(q, k)), v), so that the scores
  /// never reach memory.
  void chainAttention(SoftmaxOp softmax) {
    Operation *last = roots.lookup(softmax);
    while (last->hasOneUse() && isa<ReshapeOp>(*last->user_begin()))
      last = *last->user_begin();
    auto second =
        last->hasOneUse() ? dyn_cast<MatmulOp>(*last->user_begin()) : nullptr;
    if (!second || softmax.getLog())
      return;
    SmallVector<Operation *> scores = stageBefore(softmax),
                             weights = stageBefore(second);
    auto first = scores.empty() ? nullptr : dyn_cast<MatmulOp>(scores.front());
    if (!first || weights.empty() || weights.front() != softmax ||
        shapeOf(first.getType()) != shapeOf(second.getInput()) ||
        !fitsRegisters(first, second) ||
        elementTypeOf(first) != elementTypeOf(softmax) ||
        shapeOf(first.getType()).back() != shapeOf(softmax.getType()).back())
      return;
    // Constant weights may be large, and every tile of rows would read them
    // all.
    for (Value matrix : {first.getWeights(), second.getWeights()})
      if (matrix.getDefiningOp<ConstantOp>() || isRecomputed(matrix))
        return;
    Operation *root = roots.lookup(second);
    stages.erase(root);
    for (Operation *member : llvm::concat<Operation *>(scores, weights))
      roots[member] = root;
  }

  /// Joins the kernel of a 1x1 convolution to that of the window over it.
  void chainWindow(Operation *window) {
    SmallVector<Operation *> stage = stageBefore(window);
    auto conv = stage.empty() ? nullptr : dyn_cast<ConvOp>(stage.front());
    if (!conv || !isWorthChaining(conv, chainBytes) ||
        !llvm::all_of(llvm::drop_begin(stage), llvm::IsaPred<MapOp>) ||
        llvm::any_of(stage, isMarkedStored))
      return;
    for (Operation *member : stage)
      roots[member] = roots.lookup(window);
    stages.erase(roots.lookup(window));
  }

  static bool inheritOrder(Operation *op,
                           DenseMap<Value, Operation *> &orders) {
    SmallPtrSet<Operation *, 2> found;
    for (Value operand : op->getOperands())
      if (Operation *order = orders.lookup(operand))
        found.insert(order);
    orders[op->getResult(0)] = *found.begin();
    return found.size() == 1;
  }

  Demand demandOf(OpOperand &use) const {
    Operation *user = use.getOwner();
    auto known = demands.find(user);
    if (known == demands.end())
      return {.isOutside = true};
    Demand demand = known->second;
    unsigned operand = use.getOperandNumber();
    demand.needsAddress |= needsAddress(user, operand);
    // Winograd's transform reads little twice, so it may as well pick the
    // parts.
    auto conv = dyn_cast<ConvOp>(user);
    bool picks = conv && conv.isWinograd() && operand == 0 &&
                 use.get().getDefiningOp<ConcatOp>();
    demand.isPicked = picks;
    bool movesTwice =
        movesRows(user) && operand == 0 && movesRows(use.get().getDefiningOp());
    if ((repeatsReads(user, operand) && !picks && !movesTwice) ||
        known->second.isPicked)
      demand.root = nullptr;
    if (!isa<MapOp>(user))
      demand.access = &use;
    return demand;
  }

  /// Decides where `op` is computed, and so how its own operands are read.
  void place(Operation *op) {
    if (Operation *root = roots.lookup(op)) {
      // Within an epilogue, only the maps at the root's shape share an index.
      bool atRoot = op->getResult(0).getType() == root->getResult(0).getType();
      demands[op] = {root, atRoot ? root : op};
      return;
    }
    if ((!isElemental(op) && !isScalarConstant(op)) || op->use_empty())
      return;
    Demand demand = demandOf(*op->use_begin());
    for (OpOperand &use : op->getUses())
      demand.merge(demandOf(use));

    if (isa<ConstantOp>(op)) {
      if (!demand.needsAddress)
        demands[op] = demand;
    } else if (isView(op) ? staysAView(op, demand) : joins(op, demand)) {
      demands[op] = demand;
    } else {
      roots[op] = op;
      demands[op] = {op, op};
    }
  }

  bool staysAView(Operation *op, Demand &demand) const {
    if (++demand.views > kMostViewsInARow || isMarkedStored(op))
      return false;
    if (!demand.isOutside)
      return true;
    // The schedule can point into the input instead, if it holds one dense run.
    std::optional<Strided> strided = asStrided(
        op->getResult(0), [&](Operation *view) { return view != op; });
    demand.root = nullptr;
    return isa<ReshapeOp>(op) ||
           (strided && strided->isDense(shapeOf(op->getResult(0))));
  }

  bool joins(Operation *op, Demand &demand) {
    demand.views = 0;
    if (isMarkedStored(op) || demand.needsAddress || demand.isOutside)
      return false;
    if (isFree(op))
      return true;
    if (viewsOnly || !demand.root ||
        demand.root->getBlock() != op->getBlock() ||
        (sizes[demand.root] += std::max(op->getNumOperands(), 3u) - 2) >
            kMostOps)
      return false;
    roots[op] = demand.root;
    return true;
  }

  /// A contraction needs strides, which not every chain of views has.
  void storeIrregularOperands(Operation *op) {
    for (OpOperand &use : op->getOpOperands())
      if (needsAddress(op, use.getOperandNumber()) &&
          !asStrided(use.get(), [&](Operation *view) { return isRoot(view); }))
        roots[use.get().getDefiningOp()] = use.get().getDefiningOp();
  }

  void collect(Operation *op, SetVector<Operation *> &body,
               SetVector<Value> &inputs) const {
    for (Value operand : op->getOperands()) {
      Operation *producer = operand.getDefiningOp();
      bool isInside =
          producer && demands.contains(producer) && !isRoot(producer);
      if (!isInside)
        inputs.insert(operand);
      else if (!body.contains(producer))
        collect(producer, body, inputs);
    }
    body.insert(op);
  }

  KernelOp outline(Operation *root) const {
    SetVector<Operation *> body;
    SetVector<Value> inputs;
    collect(root, body, inputs);
    OpBuilder builder(root);
    SmallVector<Location> nodes;
    for (Operation *op : body)
      if (op == root || !isFree(op))
        nodes.push_back(op->getLoc());
    auto kernel = KernelOp::create(builder, builder.getFusedLoc(nodes),
                                   root->getResultTypes(), inputs.getArrayRef(),
                                   /*variants=*/nullptr);
    Block *block = builder.createBlock(&kernel.getRegion());
    IRMapping mapping;
    for (Value input : inputs)
      mapping.map(input, block->addArgument(input.getType(), input.getLoc()));
    for (Operation *op : body) {
      // The marks that guided fusion have served.
      builder.clone(*op, mapping)
          ->setDiscardableAttrs(ArrayRef<NamedAttribute>());
    }
    YieldOp::create(builder, root->getLoc(),
                    mapping.lookup(root->getResult(0)));
    return kernel;
  }

  SmallVector<Operation *> ops;

  DenseMap<Operation *, size_t> positions;
  /// The kernel that computes each op; views that are copied have none.
  DenseMap<Operation *, Operation *> roots;
  DenseMap<Operation *, int64_t> sizes;
  /// By their root, an anchor and its epilogue.
  DenseMap<Operation *, SmallVector<Operation *>> stages;
  /// For each op that ends up inside kernels, how it is read there.
  DenseMap<Operation *, Demand> demands;
};

struct Fuse : impl::FuseBase<Fuse> {
  using FuseBase::FuseBase;

  void runOnOperation() override {
    Fuser(getOperation(), {viewsOnly, halfHeads, chainBytes}).run();
    eraseDeadOps(getOperation());
  }
};

} // namespace
} // namespace onnxc::nn
