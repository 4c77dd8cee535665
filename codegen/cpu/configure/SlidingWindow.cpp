//===- SlidingWindow.cpp - Configures depthwise convs and pools -----------===//
//
// See kernels/Window.cpp. A candidate's `rows` are the run of neighbouring
// outputs that are summed at once. Windows of up to `block` lines are unrolled.
//
//===----------------------------------------------------------------------===//

#include "codegen/cpu/configure/Algorithm.h"
#include "codegen/cpu/kernels/Window.h"
#include "codegen/target/Microcontroller.h"
#include "dialects/nn/Indexing.h"
#include "dialects/nn/Narrowing.h"
#include "dialects/nn/Quantized.h"
#include "dialects/nn/Rewriting.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {
namespace {

/// Whether the i32 elements of `tensor` are known to fit 16 bits.
bool fitsShorts(Value tensor) {
  if (Type narrow = typeBeforeWidening(tensor))
    return narrow.isSignlessInteger(16) || narrow.isInteger(8);
  Operation *op = sourceOfViews(tensor);
  return isMap(op, Fn::Dequantize) &&
         elementTypeOf(op->getOperand(2)).isInteger(8);
}

/// The weights of a depthwise convolution of bytes, less their zero point,
/// fit 16 bits. That lets its kernel use a quicker multiplication.
void shortenWeights(nn::Builder &builder, ConvOp op) {
  std::optional<Quantized> weights = asQuantized(builder.wrap(op.getWeights()));
  if (!weights || weights->bits() > 8 || !elementTypeOf(op).isInteger(32) ||
      weights->scale.splat() != 1)
    return;
  Tensor shorts = cast(builder.wrap(op.getWeights()), builder.getI16Type());
  Value widened = MapOp::create(builder, op.getWeights().getType(), Fn::Cast,
                                shorts.value());
  markRecomputed(widened);
  op.getWeightsMutable().set(widened);
}

/// Leaves quantized weights and halves as they are, to be widened as they are
/// read.
void keepWeightsNarrow(nn::Builder &builder, ConvOp op) {
  Tensor weights = builder.wrap(op.getWeights());
  Value widened;
  if (std::optional<Quantized> x = asQuantized(weights)) {
    if (std::optional<double> zero = uniformValue(x->zero))
      x->zero = builder.scalar(int64_t(*zero), x->zero.elementType());
    widened = x->value().value();
  } else if (Tensor narrow = beforeWidening(weights)) {
    widened = MapOp::create(builder, weights.value().getType(), Fn::Cast,
                            narrow.value());
  }
  if (!widened || widened.getType() != weights.value().getType())
    return;
  markRecomputed(widened);
  op.getWeightsMutable().set(widened);
}

class SlidingWindow : public Algorithm {
public:
  explicit SlidingWindow(const Workload &workload)
      : workload(workload), op(workload.op), shape(shapeOf(op->getResult(0))),
        element(elementTypeOf(op->getResult(0))),
        lanes(lanesOf(workload.target, byteWidth(element))) {}

  SmallVector<ConfigAttr> candidates() const override {
    bool isConv = isa<ConvOp>(op);
    bool mayUseWords = isConv && element.isInteger(32) &&
                       workload.target.isX86() &&
                       llvm::all_of(op->getOperands(), fitsShorts);
    SmallVector<ConfigAttr> all;
    for (int64_t most = longestRun(); most >= 1; most /= 2) {
      Choices choices{.algorithm = AlgorithmKind::Window,
                      .rows = evenRun(op, most),
                      .block = unrolledLines()};
      all.push_back(workload.configure(choices));
      choices.microkernel = "word_dot";
      if (mayUseWords)
        all.push_back(workload.configure(choices));
    }
    return all;
  }

  /// A longer run hides more of a sum's latency, and shares more loads. x86
  /// multiplies 16-bit numbers twice as fast as 32-bit ones.
  double cost(ConfigAttr config, const Sample &sample) const override {
    constexpr double kLatency = 4;
    double perTap = (config.getMicrokernel().empty() ? 1 : 0.5) +
                    kLatency / double(config.getRows());
    return sample(product(shape) * product(toShape(windowOf(op).size))) /
           double(lanes) * perTap / 2;
  }

  Tensor apply(ConfigAttr) const override {
    if (auto conv = dyn_cast<ConvOp>(op); conv && !workload.plain)
      (Microcontroller::of(workload.target)
           ? keepWeightsNarrow
           : shortenWeights)(*workload.builder, conv);
    // Each input is read many times, so its channels are gathered only once.
    withAdjacentLastAxis(workload.builder->wrap(op->getOperand(0)));
    return {};
  }

private:
  /// A microcontroller spends a quarter of a 3x3 window's time on its loop.
  int64_t unrolledLines() const {
    constexpr int64_t kMostTaps = 9;
    Ints size = windowOf(op).size;
    bool unrolls = Microcontroller::of(workload.target) && !workload.plain &&
                   !wantsSmallKernels(op) && size.size() == 2 &&
                   size[0] * size[1] <= kMostTaps;
    return unrolls ? size[0] : 1;
  }

  /// The most sums that stay in registers, beside the weights of one line.
  int64_t longestRun() const {
    std::optional<Microcontroller> core = Microcontroller::of(workload.target);
    if (!core || workload.plain)
      return lanes == 1 ? 1 : isa<ConvOp>(op) ? 8 : 4;
    if (wantsSmallKernels(op))
      return 1;
    return lanes > 1 ? 3 : std::min<int64_t>((core->registers - 4) / 2, 5);
  }

  Workload workload;
  Operation *op;
  Shape shape;
  Type element;
  int64_t lanes;
};

} // namespace

std::unique_ptr<Algorithm> createSlidingWindow(const Workload &workload) {
  auto conv = dyn_cast<ConvOp>(workload.op);
  if (conv ? !isDepthwise(conv) : !isa<PoolOp>(workload.op))
    return nullptr;
  return std::make_unique<SlidingWindow>(workload);
}

} // namespace onnxc::cpu
