//===- SplitIntoPatches.cpp - Runs the first layers a few rows at a time --===//
//
// A network's first images are its largest. They need never exist as a whole if
// a later, smaller one is computed in patches, each from the rows that it
// needs:
//
//     %a = conv %x  : 32 rows             %a0 = conv %x[0:18]  : 17 rows
//     %b = conv %a  : 16 rows   becomes   %b0 = conv %a0       :  8 rows
//                                         %a1 = conv %x[15:32] : 16 rows
//                                         %b1 = conv %a1       :  8 rows
//                                         %b  = concat %b0, %b1
//
// The rows that neighbouring patches share are computed twice.
//
//===----------------------------------------------------------------------===//

#include "dialects/nn/BuilderSupport.h"
#include "dialects/nn/Indexing.h"
#include "dialects/nn/Rewriting.h"
#include "lowering/nn/Passes.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace onnxc::nn {
#define GEN_PASS_DEF_SPLITINTOPATCHES
#include "lowering/nn/Passes.h.inc"

namespace {

/// The axis of an image's rows, after its batch.
constexpr int64_t kRows = 1;

struct Rows {
  int64_t begin, end;
};

int64_t heightOf(Value image) { return shapeOf(image)[kRows].value(); }

/// Whether some rows of the result follow from some rows of the operands.
bool isLocal(Operation *op) {
  auto gather = dyn_cast<GatherOp>(op);
  bool looksUp = gather && gather.getAxes() == ArrayRef<int64_t>{-1};
  Shape symbols;
  collectSymbols(op, symbols);
  return (looksUp || isa<MapOp, PadOp, ConvOp, PoolOp>(op)) &&
         symbols.empty() && shapeOf(op->getResult(0)).size() >= 3 &&
         product(shapeOf(op->getOperand(0))) != 0 &&
         !isKnownEarly(op->getResult(0));
}

/// Whether this is an image, as opposed to weights, a fill or a table.
bool hasRows(OpOperand &operand) {
  Operation *op = operand.getOwner();
  return isa<MapOp>(op) ||
         (operand.getOperandNumber() == 0) != isa<GatherOp>(op);
}

/// The operands' rows that `rows` of the result reach, padding included.
Rows reachOf(Operation *op, Rows rows) {
  if (auto pad = dyn_cast<PadOp>(op)) {
    int64_t low = pad.getLow()[kRows].value();
    return {rows.begin - low, rows.end - low};
  }
  if (!isAnchor(op))
    return rows;
  Window window = windowOf(op);
  int64_t low = window.low[0].value(), stride = window.strides[0];
  return {rows.begin * stride - low,
          (rows.end - 1) * stride - low +
              (window.size[0] - 1) * window.dilations[0] + 1};
}

/// The same without the padding, but at least one row.
Rows within(Rows reach, Value image) {
  int64_t begin = std::clamp<int64_t>(reach.begin, 0, heightOf(image) - 1);
  return {begin, std::clamp(reach.end, begin + 1, heightOf(image))};
}

/// Computes some rows of an image.
class Patch {
public:
  /// `ops` are the local ones up to the image's, in order.
  Patch(Builder &builder, ArrayRef<Operation *> ops, Rows rows)
      : builder(builder) {
    needed[ops.back()->getResult(0)] = rows;
    for (Operation *op : llvm::reverse(ops))
      if (needed.contains(op->getResult(0)))
        noteNeedsOf(op);
    for (Operation *op : ops)
      if (needed.contains(op->getResult(0)))
        result = compute(op);
  }

  Tensor result;

private:
  void noteNeedsOf(Operation *op) {
    Rows reach = reachOf(op, needed[op->getResult(0)]);
    for (OpOperand &operand : op->getOpOperands())
      if (hasRows(operand)) {
        Rows rows = within(reach, operand.get());
        Rows &all = needed.try_emplace(operand.get(), rows).first->second;
        all = {std::min(all.begin, rows.begin), std::max(all.end, rows.end)};
      }
  }

  Tensor rowsOf(Value image, Rows rows) {
    int64_t count = rows.end - rows.begin;
    if (Tensor part = computed.lookup(image))
      return sliceAxis(part, kRows, rows.begin - needed[image].begin, count);
    Tensor whole = builder.wrap(image), distinct = unbroadcast(whole);
    if (distinct.dim(kRows) != 1)
      distinct = sliceAxis(distinct, kRows, rows.begin, count);
    Shape shape = whole.shape();
    shape[kRows] = count;
    return broadcastTo(distinct, shape);
  }

  Tensor compute(Operation *op) {
    Value whole = op->getResult(0);
    Rows rows = needed[whole], reach = reachOf(op, rows);
    builder.setLoc(op->getLoc());
    SmallVector<Value> operands;
    for (OpOperand &operand : op->getOpOperands())
      operands.push_back(
          hasRows(operand)
              ? rowsOf(operand.get(), within(reach, operand.get())).value()
              : operand.get());
    Operation *copy = builder.clone(*op);
    copy->setOperands(operands);
    Shape shape = shapeOf(whole);
    shape[kRows] = rows.end - rows.begin;
    copy->getResult(0).setType(tensorType(shape, elementTypeOf(whole)));
    if (auto padding = op->getAttrOfType<ShapeAttr>("low")) {
      Shape low(padding.getExtents());
      low[isa<PadOp>(op) ? kRows : 0] =
          within(reach, op->getOperand(0)).begin - reach.begin;
      copy->setAttr("low", builder.getAttr<ShapeAttr>(low));
    }
    return computed[whole] = builder.wrap(copy->getResult(0));
  }

  Builder &builder;
  DenseMap<Value, Rows> needed;
  DenseMap<Value, Tensor> computed;
};

int64_t bytesOf(Operation *op) {
  return byteSize(op->getResult(0).getType()).value();
}

/// The images that are all that the rest of the graph needs of what came
/// before. Of those between one anchor and the next, only the smallest counts.
SmallVector<Operation *> findBottlenecks(Block &graph) {
  SmallVector<Operation *> found;
  DenseMap<Value, size_t> usesLeft;
  DenseSet<Value> dependsOnInputs(llvm::from_range, graph.getArguments());
  bool isNewLayer = false;
  for (Operation &op : graph.without_terminator()) {
    if (llvm::none_of(op.getOperands(),
                      [&](Value x) { return dependsOnInputs.contains(x); }))
      continue;
    for (Value operand : op.getOperands())
      if (auto live = usesLeft.find(operand);
          live != usesLeft.end() && --live->second == 0)
        usesLeft.erase(live);
    for (Value result : op.getResults()) {
      dependsOnInputs.insert(result);
      usesLeft[result] = result.getNumUses();
    }
    isNewLayer |= isAnchor(&op);
    if (usesLeft.size() != 1 || !isLocal(&op))
      continue;
    if (std::exchange(isNewLayer, false))
      found.push_back(&op);
    else if (!found.empty() && bytesOf(&op) <= bytesOf(found.back()))
      found.back() = &op;
  }
  return found;
}

/// The bottleneck that is the `count`th to be smaller than the one before.
Operation *endOfStage(Block &graph, int64_t count) {
  SmallVector<Operation *> images = findBottlenecks(graph);
  for (size_t i = 1; i < images.size(); ++i)
    if (bytesOf(images[i]) < bytesOf(images[i - 1]) && --count == 0)
      return images[i];
  return nullptr;
}

struct SplitIntoPatches : impl::SplitIntoPatchesBase<SplitIntoPatches> {
  using SplitIntoPatchesBase::SplitIntoPatchesBase;

  void runOnOperation() override {
    auto model = getOperation().lookupSymbol<func::FuncOp>("main");
    Operation *last = model ? endOfStage(model.front(), stages) : nullptr;
    if (!last)
      return;
    SmallVector<Operation *> ops;
    for (Operation &op : llvm::make_range(model.front().begin(),
                                          std::next(last->getIterator())))
      if (isLocal(&op))
        ops.push_back(&op);
    Value image = last->getResult(0);
    int64_t height = heightOf(image),
            count = std::min<int64_t>(patches, height);
    if (count < 2)
      return;
    Builder builder(last->getLoc(), last);
    Tensors parts;
    for (int64_t i = 0; i < count; ++i)
      parts.push_back(
          Patch(builder, ops, {height * i / count, height * (i + 1) / count})
              .result);
    Value joined = concat(parts, kRows).value();
    markStored(joined);
    image.replaceAllUsesWith(joined);
    eraseDeadOps(getOperation());
  }
};

} // namespace
} // namespace onnxc::nn
