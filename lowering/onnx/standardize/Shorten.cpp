//===- Shorten.cpp - Rules that leave fewer nodes -------------------------===//

#include "dialects/onnx/ElementTypes.h"
#include "lowering/onnx/standardize/Rewriter.h"

#include <numbers>

using namespace mlir;

namespace onnxc::standardize {
namespace {

using onnxir::constantValue;
using onnxir::operatorName;

bool keepsType(Rewriter &r, Value from) {
  return r.shapeOf(from) && r.typeOf(from) == r.typeOf(r.node->getResult(0));
}

/// The `name` that defines `value`, if nothing else reads it. It must be in its
/// reader's graph, or merging the two would move it into a loop.
Operation *soleProducer(Value value, StringRef name) {
  Operation *op = producer(value, name);
  bool isSole =
      op && op->hasOneUse() && op->user_begin()->getBlock() == op->getBlock();
  return isSole && !op->hasAttr(onnxir::externAttr) ? op : nullptr;
}

/// Tries a rule for a commutative node on its inputs in both orders.
template <Value (*rule)(Rewriter &, Value, Value)>
Values eitherWay(Rewriter &r) {
  Value result = rule(r, r.input(0), r.input(1));
  return {result ? result : rule(r, r.input(1), r.input(0))};
}

//===----------------------------------------------------------------------===//
// Nodes that do nothing
//===----------------------------------------------------------------------===//

Values first(Rewriter &r) { return {r.x()}; }

Values ifTypeIsKept(Rewriter &r) {
  return keepsType(r, r.x()) ? first(r) : Values();
}

Values ifAlone(Rewriter &r) { return r.input(1) ? Values() : first(r); }

Values slice(Rewriter &r) {
  bool goesForward = !r.input(4) || splatOf(r.input(4)) > 0;
  return goesForward ? ifTypeIsKept(r) : Values();
}

Values pad(Rewriter &r) {
  return splatOf(r.input(1)) == 0 ? first(r) : Values();
}

Values dropout(Rewriter &r) {
  return !r.input(2) || splatOf(r.input(2)) == 0 ? first(r) : Values();
}

Values cast(Rewriter &r) {
  Type from = r.elementOf(r.x());
  return from && onnxir::elementTypeNumber(from) == r.getInt("to") ? first(r)
                                                                   : Values();
}

Values castLike(Rewriter &r) {
  Type to = r.elementOf(r.input(1));
  if (!to)
    return {};
  onnxir::Node node = r.copyAs("Cast", r.x());
  node.attributes.push_back(r.intAttr("to", onnxir::elementTypeNumber(to)));
  return r.build(node);
}

template <int neutral>
Value withNeutral(Rewriter &r, Value x, Value other) {
  return splatOf(other) == neutral && keepsType(r, x) ? x : Value();
}

template <int neutral>
Values byNeutral(Rewriter &r) {
  return {withNeutral<neutral>(r, r.x(), r.input(1))};
}

Values where(Rewriter &r) {
  std::optional<double> truth = splatOf(r.x());
  Value chosen = truth ? r.input(*truth != 0 ? 1 : 2) : Value();
  return keepsType(r, chosen) ? Values{chosen} : Values();
}

Values knownBranch(Rewriter &r) {
  std::optional<double> truth = splatOf(r.x());
  if (!truth)
    return {};
  Block &taken = r.node->getRegion(*truth == 0).front();
  r.getInsertionBlock()->getOperations().splice(
      r.getInsertionPoint(), taken.getOperations(), taken.begin(),
      std::prev(taken.end()));
  return Values(taken.back().getOperands());
}

/// ONNX Runtime reads these two as if they had no second input, and other
/// consumers need not.
Values squeezeByNoAxes(Rewriter &r) {
  ElementsAttr axes = constantValue(r.input(1));
  return axes && axes.empty() ? Values{r.op("Squeeze", {r.x()})} : Values();
}

Values splitByOne(Rewriter &r) {
  if (r.rankOf(r.input(1)) != 0 || splatOf(r.input(1)) != 1)
    return {};
  onnxir::Node node = r.copyAs("SplitToSequence", r.x());
  return r.build(node);
}

/// Within a subgraph, where the trial evaluates nothing.
Values knownShape(Rewriter &r) {
  std::optional<nn::Shape> shape = r.shapeOf(r.x());
  auto extents = shape ? nn::toConstants(*shape) : std::nullopt;
  if (!extents || r.getInt("start") != 0 || r.node->hasAttr("end"))
    return {};
  return {r.integers(*extents)};
}

//===----------------------------------------------------------------------===//
// Chains of reshapes and of transposes
//===----------------------------------------------------------------------===//

Ints orderOf(Rewriter &r, Operation *transpose) {
  if (auto order = transpose->getAttrOfType<DenseI64ArrayAttr>("perm");
      order && !order.empty())
    return Ints(order.asArrayRef());
  return llvm::to_vector(
      llvm::reverse(llvm::seq(r.rankOf(transpose->getOperand(0)).value_or(0))));
}

/// Whether `op` leaves the elements in their order.
bool isReshape(Rewriter &r, Operation *op) {
  StringRef name = operatorName(op);
  if (name != "Transpose")
    return llvm::is_contained({"Reshape", "Flatten", "Squeeze", "Unsqueeze"},
                              name);
  Value x = op->getOperand(0);
  return r.rankOf(x) && llvm::is_sorted(llvm::filter_to_vector(
                            orderOf(r, op), [&](int64_t axis) {
                              return r.extentOf(x, axis) != 1;
                            }));
}

/// The node's result from `source` by a constant shape: 0 copies an extent and
/// -1 takes the rest, which has no one meaning beside a copied 0.
Value reshapeFrom(Rewriter &r, Value source) {
  std::optional<nn::Shape> from = r.shapeOf(source),
                           to = r.shapeOf(r.node->getResult(0));
  if (!from || !to)
    return {};
  Ints target;
  for (auto [axis, extent] : llvm::enumerate(*to)) {
    bool isCopied = axis < from->size() && (*from)[axis] == extent;
    if (extent == 0 && !isCopied)
      return {};
    target.push_back(extent.constant().value_or(isCopied ? 0 : -1));
  }
  if (llvm::count(target, -1) > (llvm::is_contained(target, 0) ? 0 : 1))
    return {};
  return from == to ? source : r.op("Reshape", {source, r.integers(target)});
}

Values reshape(Rewriter &r) {
  if (!isReshape(r, r.node))
    return {};
  if (Operation *inner = r.x().getDefiningOp(); isReshape(r, inner))
    if (Value direct = reshapeFrom(r, inner->getOperand(0)))
      return {direct};
  bool isComputed = r.input(1) && !constantValue(r.input(1));
  return isComputed ? Values{reshapeFrom(r, r.x())} : ifTypeIsKept(r);
}

Values transpose(Rewriter &r) {
  Operation *inner = producer(r.x(), "Transpose");
  Ints order = orderOf(r, r.node), before = inner ? orderOf(r, inner) : Ints();
  if (order.empty() || before.size() != order.size() || !r.rankOf(r.x()))
    return {};
  for (int64_t &axis : order)
    axis = before[(axis + std::ssize(order)) % std::ssize(order)];
  return {r.transpose(inner->getOperand(0), order)};
}

//===----------------------------------------------------------------------===//
// Arithmetic that a layer can take in
//===----------------------------------------------------------------------===//

/// `layer` again in front of the node, with other weights and bias.
Value rebuild(Rewriter &r, Operation *layer, Value weights, Value bias) {
  onnxir::Node node{operatorName(layer).str(),
                    {layer->getOperand(0), weights, bias},
                    layer->getAttrs()};
  r.loc = layer->getLoc();
  return r.build(node).front();
}

/// Whether `value` is a constant with an element for each index along `axis` of
/// the node's result, counted from the end.
bool runsAlong(Rewriter &r, Value value, int64_t axis) {
  ElementsAttr constant = constantValue(value);
  return constant && r.extentOf(value, axis) == constant.size() &&
         r.extentOf(r.node->getResult(0), axis) == constant.size();
}

/// Halves are left alone: their products would be rounded twice.
Value intoLayer(Rewriter &r, Value x, Value term) {
  Operation *layer = x.getDefiningOp();
  StringRef name = operatorName(layer);
  bool adds = operatorName(r.node) == "Add", isConv = name == "Conv";
  bool isNorm =
      name == "LayerNormalization" || (name == "RMSNormalization" && !adds);
  if (!(isConv || isNorm) || !soleProducer(x, name) || !keepsType(r, x) ||
      layer->getNumResults() != 1 || !r.elementOf(x).isF32())
    return {};
  Value weights = layer->getOperand(1),
        bias = onnxir::optionalOperand(layer, 2);
  if (!constantValue(weights) || r.elementOf(weights) != r.elementOf(x) ||
      (bias && !constantValue(bias)) ||
      (isNorm && intAttr(layer, "axis", -1) != -1) ||
      !runsAlong(r, term, isConv ? 1 - *r.rankOf(x) : -1))
    return {};
  term = r.reshape(term, r.integers({-1}));
  if (adds)
    return rebuild(r, layer, weights, r.plus(term, bias));
  Value factors =
      isConv ? r.unsqueeze(term,
                           llvm::to_vector(llvm::seq<int64_t>(1, *r.rankOf(x))))
             : term;
  return rebuild(r, layer, r.op("Mul", {weights, factors}),
                 bias ? r.op("Mul", {bias, term}) : Value());
}

Value intoGemm(Rewriter &r, Value x, Value bias) {
  Operation *product = soleProducer(x, "MatMul");
  if (!product || r.rankOf(product->getOperand(0)) != 2 ||
      r.rankOf(product->getOperand(1)) != 2 ||
      !constantValue(product->getOperand(1)) || !constantValue(bias) ||
      !keepsType(r, x) || !isa<FloatType>(r.elementOf(x)))
    return {};
  r.loc = product->getLoc();
  return r.op("Gemm", {product->getOperand(0), product->getOperand(1), bias});
}

/// Some consumers cannot broadcast a scale.
Values fullScale(Rewriter &r) {
  std::optional<int64_t> width = r.extentOf(r.x(), -1);
  ElementsAttr scale = constantValue(r.input(1));
  if (!scale || scale.size() != 1 || width <= 1 || r.getInt("axis") != -1)
    return {};
  onnxir::Node node = r.copyAs(
      operatorName(r.node),
      {r.x(), r.op("Expand", {r.input(1), r.integers({*width})}), r.input(2)});
  return r.build(node);
}

/// The other input of a `name` that has one of about this value.
Value beside(Value value, StringRef name, double number) {
  Operation *op = producer(value, name);
  for (unsigned side = name == "Div"; op && side < 2; ++side)
    if (std::optional<double> given = splatOf(op->getOperand(side));
        given && std::abs(*given - number) < 1e-6)
      return op->getOperand(1 - side);
  return {};
}

/// x * 0.5 * (erf(x / sqrt(2)) + 1), with the factors in any order.
Value intoGelu(Rewriter &r, Value pair, Value third) {
  constexpr int kFirstOpset = 20;
  Operation *inner = soleProducer(pair, "Mul");
  if (!inner || r.opset < kFirstOpset)
    return {};
  Values factors = {inner->getOperand(0), inner->getOperand(1), third};
  for (Value factor : factors) {
    Operation *erf = producer(beside(factor, "Add", 1), "Erf");
    Value x =
        erf ? beside(erf->getOperand(0), "Div", std::numbers::sqrt2) : Value();
    if (x && keepsType(r, x) && llvm::is_contained(factors, x) &&
        llvm::any_of(factors, [](Value v) { return splatOf(v) == 0.5; }))
      return r.op("Gelu", {x});
  }
  return {};
}

} // namespace

ArrayRef<Rule> shorteningRules() {
  static constexpr Rule rules[] = {
      {"Identity", first},
      {"Expand Tile", ifTypeIsKept},
      {"Concat Sum Min Max", ifAlone},
      {"Slice", slice},
      {"Pad", pad},
      {"Dropout", dropout},
      {"Cast", cast},
      {"CastLike", castLike},
      {"Add Or", eitherWay<withNeutral<0>>},
      {"Mul And", eitherWay<withNeutral<1>>},
      {"Sub", byNeutral<0>},
      {"Div Pow", byNeutral<1>},
      {"Where", where},
      {"If", knownBranch},
      {"Squeeze", squeezeByNoAxes},
      {"SplitToSequence", splitByOne},
      {"Shape", knownShape},
      {"Transpose", transpose},
      {"Reshape Flatten Squeeze Unsqueeze Transpose", reshape},
      {"Add Mul", eitherWay<intoLayer>},
      {"Add", eitherWay<intoGemm>},
      {"Mul", eitherWay<intoGelu>},
      {"LayerNormalization RMSNormalization", fullScale},
  };
  return rules;
}

} // namespace onnxc::standardize
