//===- SpellOut.cpp - Rules for what an older opset lacks -----------------===//
//
// Any other operator that is too new is replaced by its function body. Those
// here have none, or a long one.
//
//===----------------------------------------------------------------------===//

#include "dialects/onnx/ElementTypes.h"
#include "dialects/onnx/Schemas.h"
#include "lowering/onnx/standardize/Rewriter.h"

#include <numbers>

using namespace mlir;

namespace onnxc::standardize {
namespace {

Values functionBody(Rewriter &r) {
  SmallVector<Type> types;
  for (unsigned i = 0; i < r.node->getNumOperands(); ++i) {
    types.push_back(r.trial.typeOf(r.input(i)));
    if (!types.back())
      types.back() = r.typeOf(r.input(i));
    if (r.input(i) && !types.back())
      return {};
  }
  return onnxir::expandFunction(r.node, types, r).value_or(Values());
}

Values ifTooNew(Rewriter &r) {
  StringRef name = onnxir::operatorName(r.node);
  if (!onnxir::hasFunctionBody(r.node) || name == "CastLike" ||
      (!name.contains('.') &&
       onnxir::factsOf(name).versions.front() <= r.opset))
    return {};
  return functionBody(r);
}

/// Later versions gave it inputs and attributes.
Values attention(Rewriter &r) {
  bool hasWindow = r.getInt("left_window_size", -1) != -1 ||
                   r.getInt("right_window_size", -1) != -1;
  return hasWindow || (r.input(6) && r.opset < 24) ? functionBody(r) : Values();
}

//===----------------------------------------------------------------------===//
// Functions
//===----------------------------------------------------------------------===//

Values gelu(Rewriter &r) {
  Value x = r.x(), curve;
  if (r.getString("approximate") == "tanh") {
    Value cube = r.op("Mul", {r.op("Mul", {x, x}), x});
    curve = r.op("Tanh", {r.times(r.plus(x, r.times(cube, 0.044715)),
                                  std::sqrt(2 / std::numbers::pi))});
  } else {
    curve = r.op("Erf", {r.op("Div", {x, r.number(std::numbers::sqrt2, x)})});
  }
  return {r.op("Mul", {r.times(x, 0.5), r.plus(curve, r.number(1, x))})};
}

Values mish(Rewriter &r) {
  return {r.op("Mul", {r.x(), r.op("Tanh", {r.op("Softplus", {r.x()})})})};
}

/// Unlike e^x - 1, this product does not cancel.
Values expm1(Rewriter &r) {
  Value x = r.x();
  return {r.op("Mul", {r.op("Tanh", {r.times(x, 0.5)}),
                       r.plus(r.op("Exp", {x}), r.number(1, x))})};
}

/// `y`, but `zero` where `x` is 0. That comes last, since ONNX Runtime's Where
/// keeps the sign of a zero only there.
Value unlessZero(Rewriter &r, Value x, Value y, Value zero) {
  return r.op("Where",
              {r.op("Not", {r.op("Equal", {x, r.number(0, x)})}), y, zero});
}

/// Makes up for what rounding takes from 1 + x, where that matters.
Values log1p(Rewriter &r) {
  Value x = r.x(), one = r.number(1, x), sum = r.plus(x, one);
  Value lost = r.op("Div", {r.op("Sub", {x, r.op("Sub", {sum, one})}), sum});
  Value isSmall = r.op("Less", {r.op("Abs", {x}), one});
  Value y = r.plus(r.op("Log", {sum}),
                   r.op("Where", {isSmall, lost, r.number(0, x)}));
  return {unlessZero(r, x, y, x)};
}

Values normalization(Rewriter &r) {
  int64_t axis = r.getInt("axis"), rank = r.rankOf(r.x()).value_or(0);
  if (axis >= 0 && rank == 0)
    return {};
  Value axes = r.integers(
      llvm::to_vector(llvm::seq<int64_t>(axis < 0 ? axis : axis - rank, 0)));
  Type stash = onnxir::elementType(r.getContext(), r.getInt("stash_type"));
  Type given = r.elementOf(r.x());
  Value x = given && given.isF64() ? r.x() : r.cast(r.x(), r.getF32Type()),
        mean;
  if (onnxir::operatorName(r.node) == "LayerNormalization") {
    mean = r.op("ReduceMean", {x, axes});
    x = r.op("Sub", {x, mean});
  }
  Value variance = r.op("ReduceMean", {r.op("Mul", {x, x}), axes});
  Value spread =
      r.op("Sqrt", {r.plus(variance, r.number(r.getFloat("epsilon", 0), x))});
  Value unit = r.castLike(r.op("Div", {x, spread}), r.input(1));
  return {r.plus(r.op("Mul", {unit, r.input(1)}), r.input(2)),
          mean ? r.cast(mean, stash) : Value(),
          r.cast(r.op("Reciprocal", {spread}), stash)};
}

/// A wider first operand is a batch of products.
Values gemm(Rewriter &r) {
  int64_t rank = r.rankOf(r.x()).value_or(2);
  if (rank == 2)
    return {};
  Ints order = llvm::to_vector(llvm::seq(rank));
  if (r.getInt("transA") && rank > 1)
    std::swap(order[rank - 1], order[rank - 2]);
  Value b = r.getInt("transB") ? r.transpose(r.input(1), {1, 0}) : r.input(1);
  Value y = r.times(r.op("MatMul", {r.transpose(r.x(), order), b}),
                    r.getFloat("alpha", 1));
  double beta = r.getFloat("beta", 1);
  return {r.input(2) && beta != 0 ? r.plus(y, r.times(r.input(2), beta)) : y};
}

/// The remainder of floats, with the divisor's sign.
Values mod(Rewriter &r) {
  if (r.getInt("fmod") || !isa_and_present<FloatType>(r.elementOf(r.x())))
    return {};
  Value y = r.input(1), rest = r.op("Mod", {r.x(), y}, {r.intAttr("fmod", 1)});
  Value signs = r.op("Mul", {r.op("Sign", {rest}), r.op("Sign", {y})});
  Value wrapped = r.op(
      "Where", {r.op("Less", {signs, r.number(0, y)}), r.plus(rest, y), rest});
  return {unlessZero(r, rest, wrapped, r.times(r.op("Sign", {y}), 0))};
}

//===----------------------------------------------------------------------===//
// Shapes and axes
//===----------------------------------------------------------------------===//

Values partOfShape(Rewriter &r) {
  int64_t start = r.getInt("start"), end = r.getInt("end", INT64_MAX);
  if (start == 0 && !r.node->hasAttr("end"))
    return {};
  return {
      r.op("Slice", {r.shape(r.x()), r.integers({start}), r.integers({end})})};
}

Values trilu(Rewriter &r) {
  Value x = r.x();
  Value rows = r.plus(r.unsqueeze(r.range(r.dim(x, -2)), {1}), r.input(1));
  Value isInside = r.op(r.getInt("upper") ? "GreaterOrEqual" : "LessOrEqual",
                        {r.range(r.dim(x, -1)), rows});
  if (Type element = r.elementOf(x); element && element.isInteger(1))
    return {r.op("And", {isInside, x})};
  return {r.op("Where", {isInside, x, r.number(0, x)})};
}

/// Only the last part may be smaller.
Values unevenSplit(Rewriter &r) {
  int64_t count = r.node->getNumResults(), axis = r.getInt("axis");
  std::optional<int64_t> known = r.extentOf(r.x(), axis);
  if (r.input(1) || (known && *known % count == 0))
    return {};
  Value total = r.unsqueeze(r.dim(r.x(), axis), {0});
  Value size =
      r.op("Div", {r.plus(total, r.integer(count - 1)), r.integer(count)});
  Values sizes(count - 1, size);
  sizes.push_back(
      r.op("Sub", {total, r.op("Mul", {size, r.integer(count - 1)})}));
  onnxir::Node node = r.copyAs("Split", {r.x(), r.concat(sizes)});
  node.attributes.erase("num_outputs");
  return r.build(node);
}

/// `all`, with `values` in the places that `axes` lists.
Value spread(Rewriter &r, Value all, Value axes, Value values) {
  return r.op("ScatterElements", {all, axes, values});
}

Values padAxes(Rewriter &r) {
  if (!r.input(3))
    return {};
  Value rank = r.shape(r.shape(r.x()));
  Value axes = r.op("Mod", {r.cast(r.input(3), r.getI64Type()), rank});
  Value zeros = r.op("Expand", {r.integer(0), r.plus(rank, rank)});
  Value pads =
      spread(r, zeros, r.concat({axes, r.plus(axes, rank)}), r.input(1));
  onnxir::Node node = r.copyAs("Pad", {r.x(), pads, r.input(2)});
  return r.build(node);
}

Values resizeAxes(Rewriter &r) {
  Ints listed = r.getInts("axes");
  if (listed.empty() || r.input(1) ||
      r.getString("keep_aspect_ratio_policy") != "stretch")
    return {};
  Value axes = r.integers(listed), shape = r.shape(r.x());
  onnxir::Node node = r.copyAs("Resize", r.x());
  node.attributes.erase("axes");
  if (r.input(3))
    node.setInput(3, spread(r, shape, axes, r.input(3)));
  else
    node.setInput(2, spread(r, r.op("Expand", {r.real(1), r.shape(shape)}),
                            axes, r.input(2)));
  return r.build(node);
}

/// Older opsets have no `output_dtype`, so a zero point of that type says it.
Values quantize(Rewriter &r) {
  Type type = onnxir::elementType(r.getContext(), r.getInt("output_dtype"));
  if (!type || r.input(2))
    return {};
  Value zeros = r.op("Expand", {r.integer(0), r.shape(r.input(1))});
  onnxir::Node node =
      r.copyAs("QuantizeLinear", {r.x(), r.input(1), r.cast(zeros, type)});
  return r.build(node);
}

//===----------------------------------------------------------------------===//
// Attributes for strict consumers, which these rules set in place
//===----------------------------------------------------------------------===//

Values fullWindow(Rewriter &r) {
  Ints size = r.getInts("kernel_shape");
  StringRef name = onnxir::operatorName(r.node);
  std::optional<nn::Shape> weights =
      r.shapeOf(r.input(name == "QLinearConv" ? 3 : 1));
  if (size.empty() && weights)
    size =
        nn::toConstants(nn::ShapeRef(*weights).drop_front(2)).value_or(Ints());
  auto complete = [&](StringRef attribute, const Ints &values) {
    if (!size.empty() && r.getInts(attribute).empty())
      r.node->setAttr(attribute, r.getDenseI64ArrayAttr(values));
  };
  complete("kernel_shape", size);
  complete("strides", Ints(size.size(), 1));
  if (name.contains("Conv"))
    complete("dilations", Ints(size.size(), 1));
  if (r.getString("auto_pad") == "NOTSET" && !r.node->hasAttr("output_shape"))
    complete("pads", Ints(2 * size.size(), 0));
  return {};
}

/// Shape inference used to count a last window that begins in the padding.
/// The pads can say where the windows end instead.
Values lastWindow(Rewriter &r) {
  Ints pads = r.getInts("pads"), strides = r.getInts("strides"),
       steps = r.getInts("dilations");
  if (!r.getInt("ceil_mode") || pads.empty())
    return {};
  bool countsPads = r.getInt("count_include_pad"), isMiscounted = false;
  for (auto [axis, size] : llvm::enumerate(r.getInts("kernel_shape"))) {
    std::optional<int64_t> from = r.extentOf(r.x(), axis + 2),
                           to = r.extentOf(r.node->getResult(0), axis + 2);
    if (!from || !to)
      return {};
    int64_t reach = (size - 1) * (steps.empty() ? 1 : steps[axis]) + 1;
    int64_t needed = (*to - 1) * strides[axis] + reach - *from - pads[axis];
    int64_t &end = pads[axis + strides.size()];
    isMiscounted |= needed < end;
    end = std::max<int64_t>(countsPads ? std::min(end, needed) : needed, 0);
  }
  if (isMiscounted) {
    r.node->setAttr("pads", r.getDenseI64ArrayAttr(pads));
    r.node->setAttr("ceil_mode", r.getI64IntegerAttr(countsPads));
  }
  return {};
}

Values fullOrder(Rewriter &r) {
  if (int64_t rank = r.rankOf(r.x()).value_or(0);
      rank && r.getInts("perm").empty())
    return {
        r.transpose(r.x(), llvm::to_vector(llvm::reverse(llvm::seq(rank))))};
  return {};
}

} // namespace

ArrayRef<Rule> spellingRules() {
  static constexpr Rule rules[] = {
      {"*", ifTooNew},
      {"Attention", attention, 25},
      {"GroupNormalization", functionBody, 21},
      {"Gelu", gelu, 20},
      {"Mish", mish, 18},
      {"Expm1", expm1, 29},
      {"Log1p", log1p, 29},
      {"LayerNormalization", normalization, 17},
      {"RMSNormalization", normalization, 23},
      {"Gemm", gemm, 29},
      {"Mod", mod, 28},
      {"Shape", partOfShape, 15},
      {"Trilu", trilu, 14},
      {"Split", unevenSplit, 18},
      {"Pad", padAxes, 18},
      {"Resize", resizeAxes, 18},
      {"QuantizeLinear", quantize, 21},
      {"Conv ConvTranspose ConvInteger QLinearConv MaxPool AveragePool LpPool",
       fullWindow},
      {"MaxPool AveragePool LpPool", lastWindow, 22},
      {"Transpose", fullOrder},
  };
  return rules;
}

} // namespace onnxc::standardize
