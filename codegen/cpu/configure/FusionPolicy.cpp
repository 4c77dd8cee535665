//===- FusionPolicy.cpp - What is fused on a CPU --------------------------===//

#include "codegen/cpu/Passes.h"
#include "codegen/target/Target.h"
#include "dialects/nn/Indexing.h"
#include "dialects/nn/Rewriting.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {
namespace {

/// Whether a product multiplies its operands in memory as they are, with no
/// staging. A chain has room for none.
bool multipliesInPlace(Operation *op) {
  return packingOf(op) && packingOf(op).getLayout() == WeightLayout::Panels &&
         !isMarkedRecomputed(sourceOfViews(op->getOperand(1))) &&
         elementTypeOf(op->getOperand(0)) == elementTypeOf(op->getResult(0));
}

/// Whether so many bytes may be more than the cache keeps between two kernels.
bool mayLeaveCache(const Extent &bytes, Operation *op) {
  return !provesLess(bytes, Target::of(op).l2Bytes / 2);
}

/// Whether `op` is a depthwise convolution or a pool over adjacent rows.
bool slidesDown(Operation *op) {
  auto conv = dyn_cast<ConvOp>(op);
  if (conv ? !isDepthwise(conv) : !isa<PoolOp>(op))
    return false;
  Window window = windowOf(op);
  return window.size.size() == 2 && window.dilations[0] == 1;
}

/// For kernels/WindowChain.cpp. The convolution reads its input again for each
/// few channels of its result, so that input had better be the smaller.
bool isWindowChain(const ChainStage &first, Operation *second) {
  constexpr int64_t kNarrowestImage = 12;
  auto conv = dyn_cast<ConvOp>(first.anchor);
  if (!conv || !slidesDown(second) || !multipliesInPlace(conv) ||
      conv.getGroups() != 1 || product(toShape(conv.getWindow())) != 1 ||
      isMarkedStored(conv) || llvm::any_of(first.epilogue, isMarkedStored) ||
      !llvm::all_of(first.epilogue, llvm::IsaPred<MapOp>))
    return false;
  Shape image = shapeOf(conv.getType());
  Extent inputs =
      shapeOf(conv.getInput()).back() * product(toShape(conv.getStrides()));
  return provesLessEqual(inputs * 2, image.back()) &&
         !provesLess(image.end()[-2], kNarrowestImage) &&
         mayLeaveCache(product(ShapeRef(image).drop_front()) *
                           byteWidth(elementTypeOf(conv)),
                       conv);
}

/// Whether each tile of rows can read all the weights again, at no cost.
bool hasSmallWeights(Operation *op) {
  if (!isa<MatmulOp>(op) || !multipliesInPlace(op))
    return false;
  auto weights =
      dyn_cast_if_present<ConstantOp>(sourceOfViews(op->getOperand(1)));
  return weights &&
         provesLessEqual(byteSize(weights.getType()), Target::of(op).l1Bytes);
}

/// Whether `next` takes the rows of `previous` as they are, in a chain that
/// starts with the matmul `first`.
bool takesSameRows(Operation *first, Operation *previous, Operation *next) {
  Value given = previous->getResult(0), taken = next->getOperand(0);
  if (elementTypeOf(given) != elementTypeOf(taken) || shapeOf(taken).empty() ||
      shapeOf(given).back() != shapeOf(taken).back())
    return false;
  if (isa<SoftmaxOp, NormalizeOp>(next))
    return true;
  return hasSmallWeights(next) &&
         ShapeRef(shapeOf(taken)).drop_back() ==
             ShapeRef(shapeOf(first->getResult(0))).drop_back();
}

/// For kernels/RowChain.cpp: attention, or small layers over many rows.
size_t rowChainLength(ArrayRef<ChainStage> stages) {
  constexpr size_t kMostStages = 4;
  Operation *first = stages[0].anchor;
  if (startsWithAttention(stages) && multipliesInPlace(first))
    return 3;
  if (!hasSmallWeights(first) ||
      !mayLeaveCache(byteSize(first->getResult(0).getType()), first))
    return 1;
  size_t length = 1;
  while (length < std::min(stages.size(), kMostStages) &&
         takesSameRows(first, stages[length - 1].anchor, stages[length].anchor))
    ++length;
  return length;
}

/// Whether `operand` is a product's input, with padding that the product's
/// kernel adds as it reads.
bool isPaddedInKernel(OpOperand &operand) {
  auto pad = operand.get().getDefiningOp<PadOp>();
  return pad && isMarkedRecomputed(pad) && operand.getOperandNumber() == 0 &&
         packingOf(operand.getOwner());
}

class Policy : public FusionPolicy {
public:
  /// Winograd's input transform reads its pixels like an elementwise op. A
  /// thin convolution reads each many times, so that one needs them in memory.
  bool needsStrides(OpOperand &operand) const override {
    if (auto pad = dyn_cast<PadOp>(operand.getOwner()))
      return &operand == &pad.getInputMutable() &&
             llvm::any_of(pad->getUses(), isPaddedInKernel);
    if (isPaddedInKernel(operand))
      return false;
    auto conv = dyn_cast<ConvOp>(operand.getOwner());
    if (conv && &operand == &conv.getInputMutable())
      return !conv.isWinograd() && (packingOf(conv) || !isDepthwise(conv));
    return FusionPolicy::needsStrides(operand);
  }

  size_t chainLength(ArrayRef<ChainStage> stages) const override {
    if (stages.size() == 1)
      return 1;
    return isWindowChain(stages[0], stages[1].anchor) ? 2
                                                      : rowChainLength(stages);
  }

  bool allowsSeveralResults() const override { return true; }
};

} // namespace

std::shared_ptr<FusionPolicy> createFusionPolicy() {
  return std::make_shared<Policy>();
}

} // namespace onnxc::cpu
