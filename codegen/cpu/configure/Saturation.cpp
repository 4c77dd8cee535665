//===- Saturation.cpp - Whether byte products saturate --------------------===//

#include "codegen/cpu/configure/Saturation.h"

#include "codegen/schedule/Conclusions.h"
#include "dialects/nn/Array.h"
#include "dialects/nn/Indexing.h"
#include "dialects/nn/Rewriting.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {

/// The packed weights of a product in a kernel, if they are constant.
static std::optional<Array> weightsOf(Operation *product) {
  std::optional<Strided> strided = asStrided(product->getOperand(1));
  auto argument = strided ? dyn_cast<BlockArgument>(strided->base) : nullptr;
  auto constant = argument ? product->getParentOp()
                                 ->getOperand(argument.getArgNumber())
                                 .getDefiningOp<ConstantOp>()
                           : nullptr;
  if (!constant || mod(strided->offset, 2) != 0)
    return std::nullopt;
  return Array::of(constant.getValue());
}

/// Counts the pairs of weights that sum to more than 128 in magnitude.
static Saturation survey(const Array &weights) {
  // A step has some 32 pairs, so with one in 128 a fifth of the steps are done
  // twice. That is about what widening to 16 bits costs.
  constexpr int64_t kPairsPerLargeOne = 128;
  Array dense = weights.dense();
  const auto *bytes = reinterpret_cast<const int8_t *>(dense.data);
  int64_t pairs = dense.count() / 2, large = 0;
  for (int64_t i = 0; i < pairs; ++i)
    large += unsigned(bytes[2 * i] + bytes[2 * i + 1] + 128) > 256;
  return {large == 0, large * kPairsPerLargeOne < pairs
                          ? StagingKind::DeferWeights
                          : StagingKind::None};
}

/// The zero point that `input` was quantized with, if that is a constant.
static std::optional<int64_t> zeroPointOf(Value input) {
  if (auto argument = dyn_cast<BlockArgument>(input)) {
    auto kernel = dyn_cast<KernelOp>(argument.getOwner()->getParentOp());
    return kernel ? zeroPointOf(kernel->getOperand(argument.getArgNumber()))
                  : std::nullopt;
  }
  Operation *op = input.getDefiningOp();
  if (auto kernel = dyn_cast<KernelOp>(op))
    return zeroPointOf(kernel.getBody()->getTerminator()->getOperand(
        llvm::cast<OpResult>(input).getResultNumber()));
  if (auto zero = dyn_cast<ConstantOp>(op); zero && zero.getValue().isSplat())
    return Array::of(zero.getValue())->ints()[0];
  if (isMap(op, Fn::Quantize))
    return zeroPointOf(op->getOperand(1));
  if (auto insert = dyn_cast<InsertOp>(op))
    return zeroPointOf(insert.getPart());
  if (isView(op) || isa<PadOp, ConcatOp, PoolOp>(op))
    return zeroPointOf(op->getOperand(0));
  return std::nullopt;
}

static Saturation forecastFromValues(Operation *product) {
  constexpr int64_t kPictureChannels = 4, kLow = 48, kNearMiddle = 24;
  std::optional<Array> weights = weightsOf(product);
  Saturation forecast = weights ? survey(*weights) : Saturation();
  // An activation's range is set by its rarest values, so most of its bytes lie
  // near the zero point. That does not hold for a picture.
  Value input = product->getOperand(0);
  std::optional<int64_t> zero = zeroPointOf(input);
  if (!zero || provesLessEqual(shapeOf(input).back(), kPictureChannels))
    return forecast;
  if (*zero <= kLow)
    forecast.remedy = StagingKind::DeferInputs;
  else if (forecast.remedy == StagingKind::None &&
           std::abs(*zero - 128) <= kNearMiddle)
    forecast.remedy = StagingKind::DeferCenteredInputs;
  return forecast;
}

Saturation forecastSaturation(Operation *product) {
  Saturation found = forecastFromValues(product);
  return {schedule::mayRelyOn(product, "cannot saturate a sum of 16 bits",
                              found.isImpossible),
          StagingKind(
              schedule::conclude(product, "staging", int64_t(found.remedy)))};
}

int64_t largestSum(Operation *product) {
  constexpr int64_t kLargestInput = 255, kLargestWeight = 128;
  PackingAttr packing = packingOf(product);
  Shape shape = shapeOf(product->getOperand(1));
  int64_t group = packing.getGroup(), panel = packing.getPanel(),
          steps = shape.end()[-2].range().max;
  std::optional<Array> weights = weightsOf(product);
  if (!weights || product->getOperand(1).getDefiningOp())
    return steps * group * kLargestWeight * kLargestInput;
  // A column's sum is largest where the input is zero at all weights of one
  // sign.
  Array dense = weights->dense();
  const auto *bytes = reinterpret_cast<const int8_t *>(dense.data);
  int64_t largest = 0;
  for (int64_t first = 0; first < dense.count(); first += steps * panel * group)
    for (int64_t column = 0; column < panel; ++column) {
      int64_t sum = 0, magnitudes = 0;
      for (int64_t step = 0; step < steps; ++step)
        for (int8_t weight :
             ArrayRef(bytes + first + (step * panel + column) * group, group)) {
          sum += weight;
          magnitudes += std::abs(weight);
        }
      largest = std::max(largest, (magnitudes + std::abs(sum)) / 2);
    }
  return largest * kLargestInput;
}

} // namespace onnxc::cpu
