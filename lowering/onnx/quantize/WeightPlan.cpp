//===- WeightPlan.cpp - Where w8 and w4 spend their bits ------------------===//

#include "lowering/onnx/quantize/WeightPlan.h"

#include "dialects/nn/SameElements.h"
#include "dialects/onnx/ONNX.h"
#include "lowering/onnx/quantize/Nibbles.h"

#include "llvm/ADT/MapVector.h"

using namespace mlir;

namespace onnxc {

using onnxir::operatorName;

WeightPlan::WeightPlan(ArrayRef<Layer> layers, const lowering::Trial &trial,
                       const QuantizeOptions &options)
    : trial(trial), options(options) {
  if (options.scheme == Scheme::Int8 || options.scheme == Scheme::Dynamic)
    return;
  findTies(layers);
  if (options.scheme == Scheme::W8)
    return;
  for (const Layer &layer : layers)
    if (options.profile && layer.isObservable())
      if (auto found =
              options.profile->tensors.find(tensorName(layer.input().get()));
          found != options.profile->tensors.end() &&
          layer.isDescribedBy(found->second))
        calibrated[layer.op] = &found->second;
  poolNormalizedInputs(layers);
  chooseBits(layers);
}

Filters WeightPlan::sampleOf(const Layer &layer) const {
  return {layer,
          sampleAlong(trial.evaluate(layer.weights().get()), layer.outputAxis)};
}

//===----------------------------------------------------------------------===//
// Tied embeddings
//===----------------------------------------------------------------------===//

void WeightPlan::findTies(ArrayRef<Layer> layers) {
  auto rowsAndColumns = [&](const Layer &layer) {
    auto type = cast<ShapedType>(trial.typeOf(layer.weights().get()));
    return std::pair(type.getDimSize(layer.outputAxis),
                     type.getDimSize(layer.inputAxis));
  };
  auto rowsOf = [&](const Layer &layer) {
    nn::Array weights = trial.evaluate(layer.weights().get());
    std::swap(weights.shape[0], weights.shape[layer.outputAxis]);
    std::swap(weights.strides[0], weights.strides[layer.outputAxis]);
    return weights;
  };
  for (const Layer &table : layers)
    for (const Layer &head : layers)
      if (table.kind == Layer::Table && head.isDense() &&
          rowsAndColumns(table) == rowsAndColumns(head) &&
          nn::haveSameElements(rowsOf(table), rowsOf(head)))
        for (Operation *op : {table.op, head.op})
          tiedTables.try_emplace(op, table, table.weights().get());
}

WeightPlan::Owner WeightPlan::ownerOf(const Layer &layer) const {
  auto tied = tiedTables.find(layer.op);
  return tied == tiedTables.end() ? Owner{layer, layer.weights().get()}
                                  : tied->second;
}

//===----------------------------------------------------------------------===//
// Importance
//===----------------------------------------------------------------------===//

/// Whether `value` comes from a norm, with at most a gain, a bias and views
/// since. A transformer's norms all read one residual stream.
static bool isNormalized(Value value) {
  Operation *op = value.getDefiningOp();
  StringRef name = operatorName(op);
  if (llvm::is_contained({"Cast", "Reshape"}, name))
    return isNormalized(op->getOperand(0));
  if (name == "Mul" || name == "Add")
    for (int side : {0, 1})
      if (onnxir::constantValue(op->getOperand(side)))
        return isNormalized(op->getOperand(1 - side));
  return name.ends_with("LayerNormalization") || name == "RMSNormalization";
}

/// A few channels of a residual stream are tens of times larger than the rest.
/// Each layer's weights only hint at them, but all layers hint at the same, so
/// the geometric mean of their guesses tells more. It still understates them,
/// hence the square.
void WeightPlan::poolNormalizedInputs(ArrayRef<Layer> layers) {
  constexpr size_t kFewestLayers = 8;
  llvm::MapVector<int64_t, SmallVector<Layer>> byWidth;
  for (const Layer &layer : layers)
    if (layer.isDense() && !calibrated.contains(layer.op) &&
        isNormalized(layer.input().get()))
      byWidth[layer.channels].push_back(layer);
  for (const auto &[width, readers] : byWidth) {
    if (width == 0 || readers.size() < kFewestLayers)
      continue;
    std::vector<float> &factors = pooled[width];
    factors.assign(width, 1);
    for (const Layer &layer : readers) {
      normalized.insert(layer.op);
      for (auto [factor, guess] :
           llvm::zip(factors, sampleOf(layer).guessImportance()))
        factor *= std::pow(guess, 2 / float(readers.size()));
    }
  }
}

std::vector<float> WeightPlan::importance(const Layer &layer,
                                          const Filters &filters) const {
  if (const Statistics *input = calibrated.lookup(layer.op))
    return input->relativeMeanSquares();
  if (layer.kind == Layer::Table)
    return std::vector<float>(filters.inputs(), 1);
  std::vector<float> guesses = filters.guessImportance();
  if (normalized.contains(layer.op))
    for (auto [guess, factor] : llvm::zip(guesses, pooled.at(layer.channels)))
      guess *= factor;
  return guesses;
}

//===----------------------------------------------------------------------===//
// Four bits or eight
//===----------------------------------------------------------------------===//

/// Whether every use of `value` leads to an op for which `isGoal` holds,
/// through a few ops that scale, shift or move its elements.
static bool onlyLeadsTo(Value value, function_ref<bool(Operation *)> isGoal,
                        int steps = 6) {
  return steps > 0 && llvm::all_of(value.getUsers(), [&](Operation *user) {
           StringRef name = operatorName(user);
           bool passesOn =
               llvm::is_contained({"Add", "Mul", "Div", "Where", "Tanh", "Cast",
                                   "Reshape", "Transpose"},
                                  name);
           return name == "Shape" || isGoal(user) ||
                  (passesOn &&
                   onlyLeadsTo(user->getResult(0), isGoal, steps - 1));
         });
}

/// The model's last layer comes first, since nothing averages its errors away.
/// Attention's queries and keys, whose errors only shift the weights of a mean,
/// get 0.
double WeightPlan::sensitivityOf(const Layer &layer) const {
  auto isSoftmax = [](Operation *op) { return operatorName(op) == "Softmax"; };
  auto givesScores = [&](Operation *op) {
    return operatorName(op) == "MatMul" &&
           !trial.isConstant(op->getOperand(1)) &&
           onlyLeadsTo(op->getResult(0), isSoftmax);
  };
  Value result = layer.op->getResult(0);
  if (onlyLeadsTo(result, llvm::IsaPred<func::ReturnOp>))
    return std::numeric_limits<double>::infinity();
  if (onlyLeadsTo(result, givesScores))
    return 0;
  Filters sample = sampleOf(layer);
  return sample.isFinite()
             ? sample.toInt4(importance(layer, sample), options.blockSize)
                   .relativeError
             : 0;
}

void WeightPlan::chooseBits(ArrayRef<Layer> layers) {
  // Layers that share their weights share their fate.
  llvm::MapVector<Value, SmallVector<Layer, 1>> matrices;
  for (const Layer &layer : layers)
    if ((layer.isDense() || layer.kind == Layer::Table) &&
        !tiedTables.contains(layer.op)) {
      narrow.insert(layer.op);
      matrices[layer.weights().get()].push_back(layer);
    }
  auto countOf = [&](Value weights) {
    return cast<ShapedType>(trial.typeOf(weights)).getNumElements();
  };
  int64_t spare = 0;
  for (const auto &[weights, users] : matrices)
    spare += users[0].isDense() ? 0 : countOf(weights);

  std::multimap<double, Value> ranking;
  for (const auto &[weights, users] : matrices)
    if (users[0].isDense() && countOf(weights) <= spare)
      ranking.emplace(-sensitivityOf(users[0]), weights);
  for (auto [rank, weights] : ranking) {
    if (rank == 0 || countOf(weights) > spare)
      continue;
    spare -= countOf(weights);
    for (const Layer &layer : matrices[weights])
      narrow.erase(layer.op);
  }
}

} // namespace onnxc
