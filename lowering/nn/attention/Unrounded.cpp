//===- Unrounded.cpp - Spelled-out attention on halves, as floats ---------===//

#include "lowering/nn/attention/Unrounded.h"

#include "dialects/nn/BuilderSupport.h"
#include "dialects/nn/Narrowing.h"
#include "dialects/nn/Quantized.h"
#include "dialects/nn/Rewriting.h"

using namespace mlir;

namespace onnxc::nn {
namespace {

/// Whether `op` converts between floats and halves.
bool roundsOrWidens(Operation *op) {
  if (!isMap(op, Fn::Cast) && !isMap(op, Fn::Narrow))
    return false;
  Type from = elementTypeOf(op->getOperand(0)),
       to = elementTypeOf(op->getResult(0));
  return (from.isF32() && isNarrowFloat(to)) ||
         (isNarrowFloat(from) && to.isF32());
}

/// Whether a few maps, reshapes and softmaxes lead from an `Op` to `tensor`.
template <typename Op>
bool follows(Value tensor) {
  constexpr size_t kMostSteps = 64;
  SetVector<Value> sources;
  sources.insert(tensor);
  for (size_t i = 0; i < std::min(sources.size(), kMostSteps); ++i) {
    Operation *op = sources[i].getDefiningOp();
    if (isa_and_present<Op>(op))
      return true;
    if (isa_and_present<MapOp, ReshapeOp, SoftmaxOp>(op))
      sources.insert_range(op->getOperands());
  }
  return false;
}

class Copier {
public:
  explicit Copier(Builder &builder) : builder(builder) {}

  Value copyProduct(Operation *product, Value input) {
    return copy(product, {input, copyCache(product->getOperand(1))});
  }

  /// The steps from the first product to `tensor`.
  Value copyScores(Value tensor) {
    if (Value known = copies.lookup(tensor))
      return known;
    Operation *op = tensor.getDefiningOp();
    Value result;
    if (!follows<MatmulOp>(tensor))
      result = widened(builder.wrap(tensor)).value();
    else if (isa<MatmulOp>(op))
      result = copyProduct(op, op->getOperand(0));
    else if (roundsOrWidens(op))
      result = copyScores(op->getOperand(0));
    else
      result = copy(op, llvm::map_to_vector(op->getOperands(), [&](Value x) {
                      return copyScores(x);
                    }));
    return copies[tensor] = result;
  }

private:
  Value copy(Operation *op, ValueRange operands) {
    Type element = elementTypeOf(op->getResult(0));
    return cloneWith(builder, op, operands,
                     isNarrowFloat(element) ? builder.getF32Type() : element);
  }

  /// The views and factors between keys or values and the halves that they are
  /// stored as.
  Value copyCache(Value tensor) {
    Operation *op = tensor.getDefiningOp();
    if (isView(op))
      return copy(op, copyCache(op->getOperand(0)));
    if (!roundsOrWidens(op))
      return widened(builder.wrap(tensor)).value();
    if (isWidening(op))
      return copyCache(op->getOperand(0));
    // What is rounded may be a repeat of the heads, or a multiple.
    Operation *inner = op->getOperand(0).getDefiningOp();
    bool isMultiple = isMap(inner, Fn::Mul) &&
                      uniformValue(builder.wrap(inner->getOperand(1)));
    if (isView(inner) || isMultiple) {
      SmallVector<Value> operands = inner->getOperands();
      operands[0] = copyCache(
          cast(builder.wrap(operands[0]), elementTypeOf(tensor)).value());
      return copy(inner, operands);
    }
    return widened(builder.wrap(tensor)).value();
  }

  Builder &builder;
  DenseMap<Value, Value> copies;
};

} // namespace

MatmulOp withoutRoundings(Builder &builder, MatmulOp product) {
  Type narrow = typeBeforeWidening(product.getWeights());
  if (!narrow || !isNarrowFloat(narrow) ||
      !follows<SoftmaxOp>(product.getInput()))
    return product;
  Copier copier(builder);
  return copier.copyProduct(product, copier.copyScores(product.getInput()))
      .getDefiningOp<MatmulOp>();
}

} // namespace onnxc::nn
