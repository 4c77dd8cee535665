//===- Quantizer.cpp - Rewrites tensors and layers in 8 or 4 bits ---------===//

#include "lowering/onnx/quantize/Quantizer.h"

#include "dialects/nn/CodeTable.h"
#include "lowering/onnx-to-nn/Passes.h"
#include "lowering/onnx/Matching.h"
#include "lowering/onnx/precision/Casts.h"
#include "support/Diagnostics.h"

using namespace mlir;

namespace onnxc {

/// Channels are evened out if the widest is this many times the median.
static constexpr float kOutlierRatio = 4;
/// The most that an int32 bias may be, so that the products have the other half
/// of the range.
static constexpr double kLargestBias = 0x1p30;

static Value zeroPoint(onnxir::Builder &b, Grid grid, bool isSigned) {
  Type type = isSigned ? b.getI8Type() : b.getIntegerType(8, false);
  return b.constant(DenseElementsAttr::get(
      RankedTensorType::get({}, type),
      APInt(8, grid.zero - (isSigned ? 128 : 0), isSigned)));
}

Value quantize(onnxir::Builder &b, Value x, Grid grid, bool isSigned) {
  return b.op("QuantizeLinear",
              {x, b.real(grid.scale), zeroPoint(b, grid, isSigned)});
}

Value dequantize(onnxir::Builder &b, Value codes, Grid grid, bool isSigned) {
  return b.op("DequantizeLinear",
              {codes, b.real(grid.scale), zeroPoint(b, grid, isSigned)});
}

template <typename T>
static Value vectorOf(onnxir::Builder &b, const std::vector<T> &values) {
  Type element = std::is_integral_v<T> ? Type(b.getI32Type()) : b.getF32Type();
  nn::Array array = nn::Array::allocate({std::ssize(values)}, element);
  llvm::copy(values, reinterpret_cast<T *>(array.data));
  return b.constant(array.toAttr());
}

static Value scaledBy(onnxir::Builder &b, Value x, double factor) {
  return factor == 1 ? x : b.op("Mul", {x, b.real(float(factor))});
}

/// Whether a convolution would lose more by 8-bit weights than it gains, if its
/// inputs stay in float. A depthwise one has too few weights to save memory,
/// and often takes differences of neighbours, which rounding unbalances. In
/// others, a few huge weights may leave the rest hardly any digits.
static bool isFragile(const Layer &layer, const lowering::Trial &trial) {
  constexpr double kMostError = 0.025;
  if (layer.kind != Layer::Conv)
    return false;
  Filters filters(layer, trial.evaluate(layer.weights().get()));
  if (filters.inputs() == 1 && intAttr(layer.op, "group", 1) > 1)
    return true;
  double energy = filters.sumOfSquares();
  if (!std::isfinite(energy))
    return false;
  filters.toInt8(/*smallPairs=*/false);
  return filters.sumOfSquares() > kMostError * kMostError * energy;
}

SmallVector<Layer> Quantizer::chooseLayers(func::FuncOp main) {
  SmallVector<Layer> chosen;
  for (const Layer &layer : findLayers(main, trial))
    if (!isNamedBy(layer.op, options.keepFloat) &&
        !llvm::is_contained(options.floatLayers, layer.number) &&
        (options.scheme == Scheme::Int8 || !isFragile(layer, trial)))
      chosen.push_back(layer);
  plan.emplace(chosen, trial, options);
  return chosen;
}

const Statistics *Quantizer::statisticsOf(Value value) const {
  if (!options.profile)
    return nullptr;
  auto found = options.profile->tensors.find(tensorName(value));
  return found == options.profile->tensors.end() ? nullptr : &found->second;
}

const Statistics *Quantizer::inputStatistics(const Layer &layer) const {
  return options.scheme == Scheme::Int8 && layer.isObservable()
             ? statisticsOf(layer.input().get())
             : nullptr;
}

Value Quantizer::roundTrip(Value value, Grid grid) {
  onnxir::Builder b = builderAfter(value);
  Value rounded = dequantize(b, quantize(b, value, grid), grid);
  setGrid(rounded, grid);
  return rounded;
}

/// SmoothQuant. A few channels of a transformer's activations are far larger
/// than the rest, which would all round to a code or two. So each channel is
/// divided by the root of its size, and its weights are multiplied by that.
/// Gives no factors if no channel stands out.
static std::vector<float> smoothingFactors(const Statistics &statistics) {
  std::vector<float> sizes;
  for (const Statistics::Channel &channel : statistics.channels)
    sizes.push_back(std::max(-channel.min, channel.max));
  std::vector<float> sorted = sizes;
  llvm::sort(sorted);
  float median = sorted[sorted.size() / 2];
  if (!std::isnormal(median) || sorted.back() < kOutlierRatio * median)
    return {};
  for (float &size : sizes)
    size = std::sqrt(std::clamp(size / median, 1.0F, 0x1p40F));
  return sizes;
}

Quantizer::Input Quantizer::roundInput(const Layer &layer,
                                       const Statistics &statistics) {
  Value x = layer.input().get();
  if (auto known = grids.find(x); known != grids.end())
    return {x, known->second};
  bool maySmooth = layer.isDense() && layer.isDescribedBy(statistics);
  if (auto known = inputs.find(x);
      known != inputs.end() && (maySmooth || known->second.factors.empty()))
    return known->second;

  Input input{x, chooseGrid(statistics, options)};
  if (maySmooth)
    input.factors = smoothingFactors(statistics);
  if (!input.factors.empty()) {
    float low = 0, high = 0;
    std::vector<float> inverses;
    for (auto [channel, factor] :
         llvm::zip(statistics.channels, input.factors)) {
      low = std::min(low, channel.min / factor);
      high = std::max(high, channel.max / factor);
      inverses.push_back(1 / factor);
    }
    onnxir::Builder b = builderAfter(x);
    input.value = b.op("Mul", {x, vectorOf(b, inverses)});
    input.grid = Grid::spanning(low, high);
  }
  input.value = roundTrip(input.value, input.grid);
  return inputs[x] = input;
}

Quantizer::Weights Quantizer::store(Value original,
                                    const RoundedWeights &weights) {
  onnxir::Builder b = builderAfter(original);
  Value codes = b.constant(weights.codes.toAttr()),
        scales = b.constant(weights.scales.toAttr());
  if (weights.codes.element.isUnsignedInteger(4)) {
    auto table =
        DenseElementsAttr::get(RankedTensorType::get({16}, b.getI8Type()),
                               ArrayRef(nn::kQuadraticTable));
    codes =
        b.op("Gather", {b.constant(table), castTo(b, codes, b.getI32Type())});
  }
  if (!weights.scales.element.isF32())
    scales = castTo(b, scales, b.getF32Type());
  return {codes, scales, weights.axis, weights.blockSize};
}

/// The DequantizeLinear is the layer's own, so that it can fuse with it.
void Quantizer::setWeights(const Layer &layer, const Weights &weights,
                           bool transposes) {
  onnxir::Builder b(layer.op);
  Type element = trial.elementOf(layer.weights().get());
  Value value = b.op("DequantizeLinear", {weights.codes, weights.scales},
                     {b.intAttr("axis", weights.axis),
                      b.intAttr("block_size", weights.blockSize)});
  if (options.scheme == Scheme::W4A8 && layer.isDense())
    layer.op->setAttr(kMayQuantizeAttr, b.getUnitAttr());
  if (transposes)
    value = b.op("Transpose", {value});
  layer.weights().set(element.isF32() ? value : castTo(b, value, element));
}

/// One number for each output, if the layer adds a bias in that form or none.
static std::optional<std::vector<float>>
plainBias(const Layer &layer, int64_t outputs, const lowering::Trial &trial) {
  if (layer.kind == Layer::MatMul || layer.kind == Layer::ConvTranspose ||
      floatAttr(layer.op, "alpha", 1) != 1 ||
      floatAttr(layer.op, "beta", 1) != 1)
    return std::nullopt;
  Value bias = onnxir::optionalOperand(layer.op, 2);
  if (!bias)
    return std::vector<float>(outputs);
  if (!trial.isConstant(bias))
    return std::nullopt;
  nn::Array array = trial.evaluate(bias);
  SmallVector<double> values = array.floats();
  if (array.shape.size() != 1 || array.count() != outputs ||
      !llvm::all_of(values, [](double x) { return std::isfinite(x); }))
    return std::nullopt;
  return std::vector<float>(values.begin(), values.end());
}

/// Gives the layer `bias` as int32, with the scale of its integer sums.
static void setBias(const Layer &layer, ArrayRef<float> bias, float inputScale,
                    ArrayRef<double> weightScales) {
  std::vector<int32_t> codes;
  std::vector<float> scales;
  for (auto [value, weightScale] : llvm::zip(bias, weightScales)) {
    float scale = scales.emplace_back(inputScale * float(weightScale));
    codes.push_back(scale == 0 ? 0 : int32_t(std::lround(value / scale)));
  }
  onnxir::Builder b(layer.op);
  Value rounded =
      b.op("DequantizeLinear", {vectorOf(b, codes), vectorOf(b, scales)},
           {b.intAttr("axis", 0)});
  layer.op->setOperands({layer.input().get(), layer.weights().get(), rounded});
}

/// The bias makes up for what rounding the weights loses on average.
Value Quantizer::rewriteStatic(const Layer &layer, Filters &filters,
                               const Statistics &statistics) {
  Input input = roundInput(layer, statistics);
  layer.input().set(input.value);
  if (!input.factors.empty())
    filters.scaleInputs(input.factors);
  auto bias = plainBias(layer, filters.outputs(), trial);
  std::vector<float> leastScales = bias.value_or(std::vector<float>());
  for (float &least : leastScales)
    least = float(std::fabs(least) / (input.grid.scale * kLargestBias));
  RoundedWeights weights = filters.toInt8(/*smallPairs=*/true, leastScales);
  setWeights(layer, store(layer.weights().get(), weights));

  std::vector<float> meanErrors(filters.outputs());
  bool isCorrected =
      layer.kind != Layer::ConvTranspose && layer.isDescribedBy(statistics);
  if (isCorrected) {
    std::vector<double> means;
    for (size_t i = 0; i < statistics.channels.size(); ++i)
      means.push_back(statistics.meanOf(i) /
                      (input.factors.empty() ? 1 : input.factors[i]));
    meanErrors = filters.meanErrors(means);
  }
  Value result = layer.op->getResult(0);
  if (bias) {
    for (auto [value, lost] : llvm::zip(*bias, meanErrors))
      value += lost;
    setBias(layer, *bias, input.grid.scale, weights.scales.floats());
  }
  if (layer.kind != Layer::MatMul || !isCorrected)
    return result;
  onnxir::Builder b = builderAfter(result);
  Value corrected = b.op("Add", {result, vectorOf(b, meanErrors)});
  result.replaceAllUsesExcept(corrected, corrected.getDefiningOp());
  return corrected;
}

/// `x = lows + scales * codes`, with a range for each row.
/// DynamicQuantizeLinear has one for the whole tensor, so that a token with
/// outliers would spoil all others, and a result would depend on the rest of
/// its batch.
Quantizer::Rows Quantizer::roundRows(Value x) {
  auto [known, isNew] = rows.try_emplace(x);
  if (!isNew)
    return known->second;
  onnxir::Builder b = builderAfter(x);
  Value last = b.integers({-1}), lows = b.op("ReduceMin", {x, last});
  Value width = b.op("Sub", {b.op("ReduceMax", {x, last}), lows});
  Value scales = b.op("Max", {b.op("Div", {width, b.real(Grid::kSteps)}),
                              b.real(std::numeric_limits<float>::min())});
  Value steps = b.op("Div", {b.op("Sub", {x, lows}), scales});
  return known->second = {quantize(b, steps, Grid()), scales, lows};
}

/// `x w = scales * (codes w) + lows * (the sum of each column of w)`.
Value Quantizer::rewriteDynamic(const Layer &layer, Filters &filters) {
  onnxir::Builder b(layer.op);
  Value x = layer.input().get();
  if (intAttr(layer.op, "transA", 0))
    x = b.op("Transpose", {x});
  Rows input = roundRows(x);
  RoundedWeights weights = filters.toInt8(/*smallPairs=*/true);
  if (weights.axis == 0) {
    std::ranges::reverse(weights.codes.shape);
    std::ranges::reverse(weights.codes.strides);
  }
  Weights stored = store(layer.weights().get(), weights);
  Value sums = castTo(b, b.op("MatMulInteger", {input.codes, stored.codes}),
                      b.getF32Type());
  Value steps =
      b.op("Add", {b.op("Mul", {sums, input.scales}),
                   b.op("Mul", {input.lows, vectorOf(b, weights.codeSums)})});
  Value y = scaledBy(b, b.op("Mul", {steps, stored.scales}),
                     floatAttr(layer.op, "alpha", 1));
  double beta = floatAttr(layer.op, "beta", 1);
  if (Value bias = onnxir::optionalOperand(layer.op, 2); bias && beta != 0)
    y = b.op("Add", {y, scaledBy(b, bias, beta)});
  if (Attribute names = layer.op->removeAttr(onnxir::tensorNamesAttr))
    y.getDefiningOp()->setAttr(onnxir::tensorNamesAttr, names);
  layer.op->replaceAllUsesWith(ValueRange(y));
  return y;
}

Value Quantizer::rewrite(const Layer &layer, const Statistics *input) {
  Value result = layer.op->getResult(0);
  auto [owner, original] = plan->ownerOf(layer);
  bool isDynamic = options.scheme == Scheme::Dynamic && layer.isDense();
  bool isInt4 = plan->takesFourBits(layer),
       transposes = owner.outputAxis != layer.outputAxis;
  Weights &shared = sharedWeights[{original, owner.outputAxis * 2 + isInt4}];
  if (shared.codes && !input && !isDynamic) {
    setWeights(layer, shared, transposes);
    return result;
  }
  Filters filters(owner, trial.evaluate(original));
  if (!filters.isFinite()) {
    report(layer.op->getLoc(), Problem::NotQuantized)
        << "its weights are not all finite";
    return result;
  }
  if (input)
    return rewriteStatic(layer, filters, *input);
  if (isDynamic)
    return rewriteDynamic(layer, filters);
  shared =
      store(original, isInt4 ? filters.toInt4(plan->importance(layer, filters),
                                              options.blockSize)
                             : filters.toInt8(/*smallPairs=*/false));
  setWeights(layer, shared, transposes);
  return result;
}

} // namespace onnxc
