//===- RecognizeAttention.cpp - Finds spelled-out attention ---------------===//
//
// PyTorch's exporters write a decoder's attention as
//
//     k, v = repeat(concat(past, new))        // once for each head of a group
//     y = softmax(q * transpose(k) * scale + mask) * v
//
// with reshapes in between, and perhaps a soft cap before the mask. This
// becomes one nn.attention on the cache itself. An encoder's attention stays as
// it is.
//
//===----------------------------------------------------------------------===//

#include "dialects/nn/Attention.h"
#include "dialects/nn/BuilderSupport.h"
#include "dialects/nn/Indexing.h"
#include "dialects/nn/Interface.h"
#include "dialects/nn/Quantized.h"
#include "dialects/nn/Rewriting.h"
#include "lowering/nn/Passes.h"
#include "lowering/nn/attention/Unrounded.h"

using namespace mlir;

namespace onnxc::nn {
#define GEN_PASS_DEF_RECOGNIZEATTENTION
#include "lowering/nn/Passes.h.inc"

namespace {

Operation *sourceOf(Tensor x) { return x.value().getDefiningOp(); }
Tensor operandOf(Tensor x, unsigned number) {
  return x.builder().wrap(sourceOf(x)->getOperand(number));
}
bool comesFrom(Tensor x, Fn fn) { return isMap(sourceOf(x), fn); }

/// Steps back over reshapes that nothing else reads.
Tensor beforeReshapes(Tensor x) {
  while (x.value().getDefiningOp<ReshapeOp>() && x.value().hasOneUse())
    x = operandOf(x, 0);
  return x;
}

/// If `x` is a tensor times or over a number, steps back to that tensor, and
/// multiplies `factor` to make up for it.
bool takeFactor(Tensor &x, double &factor) {
  bool divides = comesFrom(x, Fn::Div);
  if (!divides && !comesFrom(x, Fn::Mul))
    return false;
  for (int side = 1; side >= int(divides); --side)
    if (std::optional<double> number = uniformValue(operandOf(x, side));
        number && std::isnormal(*number)) {
      factor *= divides ? 1 / *number : *number;
      x = operandOf(x, 1 - side);
      return true;
    }
  return false;
}

/// Whether a few maps and reshapes lead from a matmul to `x`.
bool isScores(Tensor x, int depth = 8) {
  Operation *op = sourceOf(x);
  if (!isa_and_present<MapOp, ReshapeOp>(op) || depth == 0)
    return isa_and_present<MatmulOp>(op);
  return llvm::any_of(op->getOperands(), [&](Value operand) {
    return isScores(x.builder().wrap(operand), depth - 1);
  });
}

/// The tensor that holds the keys or values `x`, as [batch, heads, position,
/// size]. If `x` repeats each of its heads, that has fewer. This follows one
/// symbolic index through the views, and any factors go into `factor`.
Tensor distinctHeads(Tensor x, double *factor) {
  Shape shape = x.shape(), wanted;
  for (const Extent &extent : shape)
    wanted.push_back(
        extent == 1
            ? 0
            : Extent::counter("%" + std::to_string(wanted.size()), extent));
  Tensor best = x;
  double passed = 1;
  for (Shape index = wanted;;) {
    if (Operation *view = sourceOf(x); isView(view)) {
      index = indexIntoInput(view, index);
      x = operandOf(x, 0);
    } else if (!factor || !takeFactor(x, passed)) {
      return best;
    }
    if (x.rank() != 4 || !x.dim(1).isConstant() || x.dim(1) == 0)
      continue;
    Extent group = max(floorDiv(shape[1], x.dim(1)), 1);
    if (x.shape() == Shape{shape[0], x.dim(1), shape[2], shape[3]} &&
        x.dim(1) * group == shape[1] &&
        index == Shape{wanted[0], floorDiv(wanted[1], group), wanted[2],
                       wanted[3]}) {
      best = x;
      if (factor)
        *factor *= std::exchange(passed, 1);
    }
  }
}

/// Works backwards from the product with the values.
class Matcher {
public:
  Matcher(Builder &builder, MatmulOp last)
      : builder(builder), last(last), x(builder.wrap(last.getInput())) {}

  /// Null if there is no match.
  Tensor rewrite() {
    if (!takeSoftmax())
      return {};
    attention.bias = takeMasks();
    takeFactors();
    if (comesFrom(x, Fn::Tanh) && x.value().hasOneUse() && factor > 0) {
      attention.softcap = factor;
      x = operandOf(x, 0);
      takeFactors();
    }
    return takeProducts() && attention.suitsPrimitive() ? attention.primitive()
                                                        : Tensor();
  }

private:
  /// PyTorch guards it: where(isnan(weights), 0, weights).
  bool takeSoftmax() {
    x = beforeReshapes(x);
    if (!x.value().hasOneUse())
      return false;
    if (comesFrom(x, Fn::Select) && uniformValue(operandOf(x, 1)) == 0.0 &&
        isNanTest(operandOf(x, 0), operandOf(x, 2))) {
      attention.guarded = true;
      x = operandOf(x, 2);
    }
    auto softmax = x.value().getDefiningOp<SoftmaxOp>();
    // The guard reads the weights three times.
    if (!softmax || softmax.getLog() || x.rank() < 2 || x.rank() > 4 ||
        !x.value().hasNUses(attention.guarded ? 3 : 1))
      return false;
    scores = x.shape();
    scores.insert(scores.begin(), 4 - scores.size(), 1);
    x = operandOf(x, 0);
    return true;
  }

  static bool isNanTest(Tensor test, Tensor weights) {
    return comesFrom(test, Fn::Not) &&
           comesFrom(operandOf(test, 0), Fn::Equal) &&
           llvm::count(sourceOf(operandOf(test, 0))->getOperands(),
                       weights.value()) == 2;
  }

  /// A mask is added to the scores, or selects a number that hides their keys.
  /// Gives the bias that does what all of them do, or null if there are none.
  Tensor takeMasks() {
    x = beforeReshapes(x);
    bool selects = comesFrom(x, Fn::Select);
    if (!x.value().hasOneUse() || (!selects && !comesFrom(x, Fn::Add)))
      return {};
    Tensor masked = x;
    bool isFirst = isScores(operandOf(x, selects));
    Tensor other = operandOf(x, selects + isFirst);
    std::optional<double> fill = uniformValue(other);
    if (selects && !(fill && *fill <= kHidingBias))
      return {};
    x = operandOf(x, selects + !isFirst);
    Tensor earlier = takeMasks();
    if (!selects)
      return earlier ? earlier + reshape(other, scores)
                     : reshape(other, scores);
    Tensor condition = reshape(operandOf(masked, 0), scores);
    if (!earlier)
      earlier = builder.scalar(0, masked.elementType());
    return isFirst ? where(condition, earlier, *fill)
                   : where(condition, *fill, earlier);
  }

  void takeFactors() {
    do
      x = beforeReshapes(x);
    while (x.value().hasOneUse() && takeFactor(x, factor));
  }

  /// The weights of `product`, with a batch and heads. Where all heads share
  /// them, the builder has made rows of the heads.
  Tensor byHead(MatmulOp product) const {
    Tensor weights = builder.wrap(product.getWeights());
    Shape shape = weights.shape();
    Extent matrices = nn::product(ShapeRef(shape).drop_back(2));
    for (const Extent &heads : {scores[1], Extent(1)})
      if (matrices == scores[0] * heads)
        return reshape(weights,
                       {scores[0], heads, weights.dim(-2), weights.dim(-1)});
    return {};
  }

  bool takeProducts() {
    auto first = x.value().getDefiningOp<MatmulOp>();
    if (!first || !first->hasOneUse() || x.dim(-1) != scores[3] ||
        x.count() != product(scores) || isKnownEarly(first.getWeights()) ||
        isKnownEarly(last.getWeights()))
      return false;
    Tensor keys = byHead(first), values = byHead(last);
    if (!keys || !values || values.dim(2) != scores[3])
      return false;
    double ofKeys = 1;
    attention.key = distinctHeads(moveAxis(keys, 2, 3), &ofKeys);
    attention.value = distinctHeads(values, nullptr);
    attention.query = reshape(operandOf(x, 0),
                              {scores[0], scores[1], scores[2], keys.dim(2)});
    // A factor that keeps the products from overflowing has to come first.
    if (ofKeys != 1)
      attention.query = attention.query * ofKeys;
    attention.scale = factor;
    return true;
  }

  Builder &builder;
  MatmulOp last;
  /// How far back the match has come.
  Tensor x;
  /// [batch, heads, query, key]
  Shape scores;
  double factor = 1;
  Attention attention;
};

struct RecognizeAttention : impl::RecognizeAttentionBase<RecognizeAttention> {
  void runOnOperation() override {
    bool isForGpu = getOperation()->hasAttr(kGpuAttr);
    auto recognize = [&](Builder &builder, Operation *op) {
      auto product = dyn_cast<MatmulOp>(op);
      if (product && isForGpu)
        product = withoutRoundings(builder, product);
      return product ? Matcher(builder, product).rewrite() : Tensor();
    };
    if (failed(rewriteGraph(getOperation(), recognize)))
      signalPassFailure();
  }
};

} // namespace
} // namespace onnxc::nn
