//===- SurveySaturation.cpp - Sees which byte products could saturate -----===//

#include "codegen/cpu/Contraction.h"
#include "codegen/cpu/Passes.h"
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

/// Whether the levels of `input` lie around a low zero point, as after a ReLU.
/// Its range is set by its largest values, so most are far below 128.
bool isMostlyLow(Value input) {
  constexpr uint8_t kLowLevel = 48;
  if (auto argument = dyn_cast<BlockArgument>(input)) {
    auto kernel = dyn_cast<KernelOp>(argument.getOwner()->getParentOp());
    return kernel && isMostlyLow(kernel->getOperand(argument.getArgNumber()));
  }
  Operation *op = input.getDefiningOp();
  if (auto kernel = dyn_cast<KernelOp>(op))
    return isMostlyLow(kernel.getBody()->getTerminator()->getOperand(0));
  if (auto zero = dyn_cast<ConstantOp>(op))
    return zero.getValue().isSplat() &&
           Array::of(zero.getValue())->ints()[0] <= kLowLevel;
  if (isMap(op, Fn::Quantize))
    return isMostlyLow(op->getOperand(1));
  return (isView(op) || isa<PadOp, ConcatOp, PoolOp, GatherOp>(op)) &&
         isMostlyLow(op->getOperand(0));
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
      Saturation saturation = weights ? survey(*weights) : Saturation::Often;
      if (saturation != Saturation::Never && isMostlyLow(op->getOperand(0)))
        saturation = Saturation::FewInputs;
      setSaturation(op, saturation);
    });
  }
};

} // namespace
} // namespace onnxc::cpu
