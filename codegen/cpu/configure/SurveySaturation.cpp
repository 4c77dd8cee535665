//===- SurveySaturation.cpp - Sees which byte products could saturate -----===//

#include "codegen/cpu/Passes.h"
#include "codegen/cpu/kernels/Contraction.h"
#include "dialects/nn/Array.h"
#include "dialects/nn/Indexing.h"
#include "dialects/nn/Rewriting.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {
#define GEN_PASS_DEF_SURVEYSATURATION
#include "codegen/cpu/Passes.h.inc"

namespace {

/// A step has some 32 pairs, so with one in 128 a fifth of the steps are done
/// twice. That is about what widening to 16 bits costs.
constexpr int64_t kPairsPerOverflow = 128;

/// The packed weights of a product in `kernel`, if they are constant.
std::optional<Array> weightsOf(Operation *product, KernelOp kernel) {
  std::optional<Strided> strided = asStrided(product->getOperand(1));
  auto argument = strided ? dyn_cast<BlockArgument>(strided->base) : nullptr;
  auto constant = argument ? kernel->getOperand(argument.getArgNumber())
                                 .getDefiningOp<ConstantOp>()
                           : nullptr;
  if (!constant || mod(strided->offset, 2) != 0)
    return std::nullopt;
  return Array::of(constant.getValue());
}

Saturation survey(const Array &weights) {
  Array dense = weights.dense();
  const auto *bytes = reinterpret_cast<const int8_t *>(dense.data);
  int64_t pairs = dense.count() / 2, large = 0;
  for (int64_t i = 0; i < pairs; ++i)
    large += unsigned(bytes[2 * i] + bytes[2 * i + 1] + 128) > 256;
  if (large == 0)
    return Saturation::Never;
  return large * kPairsPerOverflow < pairs ? Saturation::FewWeights
                                           : Saturation::Often;
}

/// The zero point that `input` was quantized with, if that is a constant.
std::optional<int64_t> zeroPointOf(Value input) {
  if (auto argument = dyn_cast<BlockArgument>(input)) {
    auto kernel = dyn_cast<KernelOp>(argument.getOwner()->getParentOp());
    return kernel ? zeroPointOf(kernel->getOperand(argument.getArgNumber()))
                  : std::nullopt;
  }
  Operation *op = input.getDefiningOp();
  if (auto kernel = dyn_cast<KernelOp>(op))
    return zeroPointOf(kernel.getBody()->getTerminator()->getOperand(0));
  if (auto zero = dyn_cast<ConstantOp>(op); zero && zero.getValue().isSplat())
    return Array::of(zero.getValue())->ints()[0];
  if (isMap(op, Fn::Quantize))
    return zeroPointOf(op->getOperand(1));
  if (isView(op) || isa<PadOp, ConcatOp, PoolOp>(op))
    return zeroPointOf(op->getOperand(0));
  return std::nullopt;
}

/// A range is set by the rarest values, so most levels lie near the zero point.
/// Not so those of a picture.
Saturation forecast(Value input, Saturation ofWeights) {
  constexpr int64_t kPictureChannels = 4, kLow = 48, kNearMiddle = 24;
  std::optional<int64_t> zero = zeroPointOf(input);
  if (ofWeights == Saturation::Never || !zero ||
      provesLessEqual(shapeOf(input).back(), kPictureChannels))
    return ofWeights;
  if (*zero <= kLow)
    return Saturation::FewLowInputs;
  return ofWeights == Saturation::Often && std::abs(*zero - 128) <= kNearMiddle
             ? Saturation::FewMiddleInputs
             : ofWeights;
}

struct SurveySaturation : impl::SurveySaturationBase<SurveySaturation> {
  void runOnOperation() override {
    getOperation().walk([](Operation *op) {
      auto kernel = dyn_cast_if_present<KernelOp>(op->getParentOp());
      if (!kernel || !isa<MatmulOp, ConvOp>(op) || !op->getAttr("tile") ||
          !elementTypeOf(op->getOperand(0)).isUnsignedInteger(8) ||
          !elementTypeOf(op->getResult(0)).isInteger(32))
        return;
      std::optional<Array> weights = weightsOf(op, kernel);
      setSaturation(op,
                    forecast(op->getOperand(0),
                             weights ? survey(*weights) : Saturation::Often));
    });
  }
};

} // namespace
} // namespace onnxc::cpu
