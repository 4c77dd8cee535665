//===- Vendor.cpp - ONNX Runtime's layers in standard operators -----------===//

#include "lowering/onnx/standardize/Rewriter.h"

using namespace mlir;

namespace onnxc::standardize {
namespace {

Values gelu(Rewriter &r) { return {r.op("Gelu", {r.plus(r.x(), r.input(1))})}; }

Values fastGelu(Rewriter &r) {
  return {r.op("Gelu", {r.plus(r.x(), r.input(1))},
               {{"approximate", r.getStringAttr("tanh")}})};
}

Values quickGelu(Rewriter &r) {
  Value gate = r.op("Sigmoid", {r.times(r.x(), r.getFloat("alpha", 1.702))});
  return {r.op("Mul", {r.x(), gate})};
}

StringRef secondParameter(Rewriter &r) {
  return r.getString("activation") == "Selu" ? "gamma" : "beta";
}

/// The node's `activation`, whose parameters may be null.
Value activate(Rewriter &r, Value x, Attribute alpha, Attribute beta) {
  StringRef name = r.getString("activation");
  auto number = [&](Attribute value, double fallback) {
    return r.number(
        value ? cast<FloatAttr>(value).getValueAsDouble() : fallback, x);
  };
  if (name.empty())
    return x;
  if (name == "Clip")
    return r.op("Clip", {x, number(alpha, 0), number(beta, 0)});
  if (name == "ScaledTanh")
    return r.op("Mul", {r.op("Tanh", {r.op("Mul", {x, number(beta, 1)})}),
                        number(alpha, 1)});
  if (name == "ParametricSoftplus")
    return r.op("Mul", {r.op("Softplus", {r.op("Mul", {x, number(beta, 1)})}),
                        number(alpha, 1)});
  if (name == "Affine")
    return r.plus(r.op("Mul", {x, number(alpha, 1)}), number(beta, 0));
  Value y = r.op(name, {x});
  for (auto [key, value] : {std::pair(StringRef("alpha"), alpha),
                            std::pair(secondParameter(r), beta)})
    if (value && y.getDefiningOp()->hasAttr(key))
      y.getDefiningOp()->setAttr(key, value);
  return y;
}

Values fusedConv(Rewriter &r) {
  Value y = r.standard("Conv", {r.x(), r.input(1), r.input(2)});
  auto given = r.node->getAttrOfType<DenseF32ArrayAttr>("activation_params");
  auto parameter = [&](int64_t i) {
    return given && i < given.size() ? r.getF32FloatAttr(given[i]) : nullptr;
  };
  return {activate(r, r.plus(y, r.input(3)), parameter(0), parameter(1))};
}

Values fusedGemm(Rewriter &r) {
  Value y = r.standard("Gemm", {r.x(), r.input(1), r.input(2)});
  auto parameter = [&](StringRef name) {
    return r.node->getAttrOfType<FloatAttr>(("activation_" + name).str());
  };
  return {activate(r, y, parameter("alpha"), parameter(secondParameter(r)))};
}

Values fusedMatMul(Rewriter &r) {
  Values operands;
  for (auto [index, side] : llvm::enumerate(StringRef("AB"))) {
    std::optional<int64_t> rank = r.rankOf(r.input(index));
    if (!rank)
      return {};
    Ints order = llvm::to_vector(llvm::seq(*rank));
    if (r.getInt(std::string("transBatch") + side) && *rank > 2)
      std::rotate(order.begin(), order.begin() + 1, order.end() - 1);
    if (r.getInt(std::string("trans") + side) && *rank > 1)
      std::swap(order[*rank - 1], order[*rank - 2]);
    operands.push_back(r.transpose(r.input(index), order));
  }
  return {r.times(r.op("MatMul", operands), r.getFloat("alpha", 1))};
}

Values rmsNorm(Rewriter &r) {
  return {r.standard("RMSNormalization", {r.x(), r.input(1)})};
}

Value normalize(Rewriter &r, StringRef name, ArrayRef<Value> inputs) {
  auto epsilon = static_cast<float>(r.getFloat("epsilon", 1e-12));
  return r.op(name, inputs, {{"epsilon", r.getF32FloatAttr(epsilon)}});
}

Values skipLayerNorm(Rewriter &r) {
  Value sum = r.plus(r.plus(r.x(), r.input(4)), r.input(1));
  return {normalize(r, "LayerNormalization", {sum, r.input(2), r.input(3)}),
          {},
          {},
          sum};
}

Values skipRmsNorm(Rewriter &r) {
  Value sum = r.plus(r.plus(r.x(), r.input(3)), r.input(1));
  return {normalize(r, "RMSNormalization", {sum, r.input(2)}), {}, {}, sum};
}

Values embedLayerNorm(Rewriter &r) {
  Value tokens = r.x(), mask = r.input(7), places = r.input(8);
  auto embed = [&](unsigned table, Value ids) {
    return ids ? r.op("Gather", {r.input(table), ids}) : Value();
  };
  Value sum = r.plus(embed(2, tokens),
                     embed(3, places ? places : r.range(r.dim(tokens, 1))));
  sum = r.plus(sum, embed(4, r.input(1)));
  Value counted =
      mask ? r.castLike(r.op("Equal", {mask, r.number(1, mask)}), mask)
           : r.op("Sub", {tokens, tokens});
  Value lengths =
      r.op("ReduceSum", {r.cast(counted, r.getI32Type()), r.integers({1})},
           {r.intAttr("keepdims", 0)});
  return {normalize(r, "LayerNormalization", {sum, r.input(5), r.input(6)}),
          lengths, sum};
}

/// Each group is a channel of an InstanceNormalization.
Values groupNorm(Rewriter &r) {
  bool isChannelsLast = r.getInt("channels_last", 1);
  auto wide = [&](unsigned input) {
    return r.cast(r.input(input), r.getF32Type());
  };
  Value x = isChannelsLast ? r.transpose(wide(0), {0, 3, 1, 2}) : wide(0);
  int64_t groups = r.getInt("groups");
  auto epsilon = static_cast<float>(r.getFloat("epsilon", 1e-5));
  Value unit = r.op("InstanceNormalization",
                    {r.op("Reshape", {x, r.integers({0, groups, -1})}),
                     r.reals(SmallVector<float>(groups, 1)),
                     r.reals(SmallVector<float>(groups, 0))},
                    {{"epsilon", r.getF32FloatAttr(epsilon)}});
  Value y = r.plus(
      r.op("Mul", {r.reshape(unit, r.shape(x)), r.unsqueeze(wide(1), {1, 2})}),
      r.unsqueeze(wide(2), {1, 2}));
  if (r.getInt("activation"))
    y = r.op("Mul", {y, r.op("Sigmoid", {y})});
  return {r.castLike(isChannelsLast ? r.transpose(y, {0, 2, 3, 1}) : y, r.x())};
}

Values distances(Rewriter &r) {
  Value gaps = r.op("Sub", {r.unsqueeze(r.x(), {1}), r.input(1)});
  Value squares = r.op("ReduceSumSquare", {gaps, r.integers({2})},
                       {r.intAttr("keepdims", 0)});
  return {r.getString("metric") == "euclidean" ? r.op("Sqrt", {squares})
                                               : squares};
}

Values range(Rewriter &r) {
  auto scalar = [&](unsigned input) {
    return r.reshape(r.input(input), r.integers({}));
  };
  return {r.op("Range", {scalar(0), scalar(1),
                         r.input(2) ? scalar(2) : r.number(1, r.x())})};
}

} // namespace

ArrayRef<Rule> vendorRules() {
  static constexpr Rule rules[] = {
      {"com.microsoft.Gelu com.microsoft.BiasGelu", gelu},
      {"com.microsoft.FastGelu", fastGelu},
      {"com.microsoft.QuickGelu", quickGelu},
      {"com.microsoft.FusedConv", fusedConv},
      {"com.microsoft.FusedGemm", fusedGemm},
      {"com.microsoft.FusedMatMul", fusedMatMul},
      {"com.microsoft.SimplifiedLayerNormalization "
       "SimplifiedLayerNormalization",
       rmsNorm},
      {"com.microsoft.SkipLayerNormalization", skipLayerNorm},
      {"com.microsoft.SkipSimplifiedLayerNormalization", skipRmsNorm},
      {"com.microsoft.EmbedLayerNormalization", embedLayerNorm},
      {"com.microsoft.GroupNorm", groupNorm},
      {"com.microsoft.CDist", distances},
      {"com.microsoft.Range", range},
  };
  return rules;
}

} // namespace onnxc::standardize
