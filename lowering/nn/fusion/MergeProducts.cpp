//===- MergeProducts.cpp - Products of one input become one product -------===//
//
// Attention computes x Wq + bq, x Wk + bk and x Wv + bv. Those become
//
//     x [Wq Wk Wv] + [bq bk bv]
//
// of which each user reads its own columns. Like the bias here, whatever all
// the products' users do alike is done once, on the joined result.
//
//===----------------------------------------------------------------------===//

#include "dialects/nn/BuilderSupport.h"
#include "dialects/nn/Quantized.h"
#include "dialects/nn/Rewriting.h"
#include "lowering/nn/Passes.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;

namespace onnxc::nn {
#define GEN_PASS_DEF_MERGEPRODUCTS
#include "lowering/nn/Passes.h.inc"

namespace {

Extent columnsOf(Value tensor) { return shapeOf(tensor).back(); }

/// The products of the input of `first` with constant matrices. Quantized ones
/// would not stay packed.
SmallVector<Value> siblingsOf(Builder &builder, MatmulOp first) {
  auto isCandidate = [&](Operation *op) {
    auto product = dyn_cast<MatmulOp>(op);
    return product && product.getInput() == first.getInput() &&
           !product.getPacking() && !op->use_empty() &&
           op->getBlock() == first->getBlock() &&
           shapeOf(product.getType()).size() == 2 &&
           isKnownEarly(product.getWeights()) &&
           !asQuantized(builder.wrap(product.getWeights()));
  };
  SmallVector<Value> siblings;
  for (Operation *op :
       llvm::filter_to_vector(first.getInput().getUsers(), isCandidate))
    siblings.push_back(op->getResult(0));
  llvm::sort(siblings, [](Value a, Value b) {
    return a.getDefiningOp()->isBeforeInBlock(b.getDefiningOp());
  });
  return siblings;
}

/// Copies `value` and what it is computed from, each op once.
void copyInto(IRMapping &copies, Builder &builder, Value value) {
  if (copies.contains(value))
    return;
  for (Value operand : value.getDefiningOp()->getOperands())
    copyInto(copies, builder, operand);
  builder.clone(*value.getDefiningOp(), copies);
}

/// A copy here of an expression over constants, which may stand further down.
Tensor copyOf(Builder &builder, Value constant) {
  IRMapping copies;
  copyInto(copies, builder, constant);
  return builder.wrap(copies.lookup(constant));
}

/// Operand `number` of each of `ops`, side by side, if it varies only from
/// column to column.
Tensor joinRows(Builder &builder, ArrayRef<Operation *> ops, unsigned number) {
  Tensors rows;
  for (Operation *op : ops) {
    Tensor row = unbroadcast(builder.wrap(op->getOperand(number)));
    if (!isKnownEarly(row.value()) || row.count() != row.dim(-1))
      return {};
    rows.push_back(
        broadcastTo(reshape(copyOf(builder, row.value()), row.count()),
                    columnsOf(op->getResult(0))));
  }
  return concat(rows, 0);
}

/// Whether the one user of `part` does to it what `model`'s user does: the same
/// map, or a reshape that leaves the columns alone.
bool isUsedLike(Value part, OpOperand &model) {
  if (!part.hasOneUse())
    return false;
  OpOperand &use = *part.use_begin();
  Operation *op = use.getOwner(), *other = model.getOwner();
  if (!isa<MapOp, ReshapeOp>(op) || op->getName() != other->getName() ||
      op->getBlock() != part.getParentBlock() ||
      use.getOperandNumber() != model.getOperandNumber() ||
      op->getAttrDictionary() != other->getAttrDictionary())
    return false;
  Value result = op->getResult(0), otherResult = other->getResult(0);
  return elementTypeOf(result) == elementTypeOf(otherResult) &&
         !shapeOf(result).empty() && columnsOf(result) == columnsOf(part) &&
         ShapeRef(shapeOf(result)).drop_back() ==
             ShapeRef(shapeOf(otherResult)).drop_back();
}

/// `whole` is `parts` side by side. If their users all do the same, this does
/// that to `whole`; otherwise it gives null.
Tensor stepTogether(Tensor whole, ArrayRef<Value> parts) {
  if (parts.front().use_empty() || !llvm::all_of(parts, [&](Value part) {
        return isUsedLike(part, *parts.front().use_begin());
      }))
    return {};
  SmallVector<Operation *> users =
      llvm::map_to_vector(parts, [](Value part) { return *part.user_begin(); });
  Operation *first = users.front();
  Shape shape = shapeOf(first->getResult(0)), known, needed;
  shape.back() = whole.dim(-1);
  // A symbol that is bound further down cannot be used here.
  collectSymbols(whole.value().getDefiningOp(), known);
  collectSymbols(first, needed);
  if (!llvm::all_of(needed, [&](const Extent &symbol) {
        return llvm::is_contained(known, symbol);
      }))
    return {};
  if (isa<ReshapeOp>(first))
    return reshape(whole, shape);
  SmallVector<Value> operands;
  for (OpOperand &use : first->getOpOperands()) {
    Tensor operand =
        use.get() == parts.front()
            ? whole
            : joinRows(whole.builder(), users, use.getOperandNumber());
    if (!operand)
      return {};
    operands.push_back(broadcastTo(operand, shape).value());
  }
  return whole.builder().wrap(MapOp::create(
      whole.builder(), tensorType(shape, elementTypeOf(first->getResult(0))),
      llvm::cast<MapOp>(first).getFn(), operands));
}

/// `part + bias`, which is computed in f32 for a half.
struct Biased {
  /// The sum in the type of `part`, or `part` if nothing is added to it.
  Value end;
  OpOperand *bias = nullptr;
};

Biased biased(Value part) {
  auto next = [](Value value, Fn fn) -> Value {
    Operation *user =
        value && value.hasOneUse() ? *value.user_begin() : nullptr;
    return isMap(user, fn) && user->getBlock() == value.getParentBlock()
               ? user->getResult(0)
               : Value();
  };
  bool isHalf = isNarrowFloat(elementTypeOf(part));
  Value term = isHalf ? next(part, Fn::Cast) : part, sum = next(term, Fn::Add);
  Value end = isHalf ? next(sum, Fn::Cast) : sum;
  if (!end || end.getType() != part.getType())
    return {part};
  return {end, &sum.getDefiningOp()->getOpOperand(
                   1 - term.use_begin()->getOperandNumber())};
}

/// Adds the biases where only some of `parts` have one, as keys often do not.
Tensor addSomeBiases(Tensor whole, MutableArrayRef<Value> parts) {
  Builder &builder = whole.builder();
  if (llvm::none_of(parts, [](Value part) { return biased(part).bias; }))
    return {};
  Tensor wide = widened(whole);
  Tensors rows;
  for (Value part : parts) {
    OpOperand *bias = biased(part).bias;
    rows.push_back(
        bias ? joinRows(builder, bias->getOwner(), bias->getOperandNumber())
             : builder.full(columnsOf(part), -0.0, wide.elementType()));
    if (!rows.back())
      return {};
  }
  for (Value &part : parts)
    part = biased(part).end;
  return cast(wide + concat(rows, 0), whole.elementType());
}

void merge(Builder &builder, SmallVector<Value> parts) {
  auto first = parts.front().getDefiningOp<MatmulOp>();
  Tensors weights;
  SmallVector<Location> nodes;
  for (Value part : parts) {
    weights.push_back(copyOf(builder, part.getDefiningOp()->getOperand(1)));
    nodes.push_back(part.getLoc());
  }
  builder.setLoc(builder.getFusedLoc(nodes));
  Tensor joined = concat(weights, 1);
  Type type = tensorType({shapeOf(first.getType()).front(), joined.dim(1)},
                         elementTypeOf(first));
  Tensor whole = builder.wrap(MatmulOp::create(builder, type, first.getInput(),
                                               joined.value(), nullptr));
  while (Tensor next = stepTogether(whole, parts)) {
    whole = next;
    for (Value &part : parts)
      part = part.user_begin()->getResult(0);
  }
  if (Tensor next = addSomeBiases(whole, parts))
    whole = next;
  Extent start = 0;
  for (Value part : parts) {
    part.replaceAllUsesWith(
        sliceAxis(whole, -1, start, columnsOf(part)).value());
    start += columnsOf(part);
  }
}

struct MergeProducts : impl::MergeProductsBase<MergeProducts> {
  void runOnOperation() override {
    DenseSet<Value> inputs;
    auto rewrite = [&](Builder &builder, Operation *op) {
      auto product = dyn_cast<MatmulOp>(op);
      if (!product || isKnownEarly(product.getInput()))
        return Tensor();
      SmallVector<Value> parts = siblingsOf(builder, product);
      if (parts.size() > 1 && parts.front() == product &&
          inputs.insert(product.getInput()).second)
        merge(builder, parts);
      return Tensor();
    };
    if (failed(rewriteGraph(getOperation(), rewrite)))
      signalPassFailure();
  }
};

} // namespace
} // namespace onnxc::nn
