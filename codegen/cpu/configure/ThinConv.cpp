//===- ThinConv.cpp - Configures convolutions of few input channels -------===//
//
// A network's first convolution has 3 input channels, and ResNeXt's have 4 to a
// group. kernels/Window.cpp can compute those as it does depthwise ones. Unlike
// register tiles, it needs no padded copy of the input, and it can fill a
// vector with several groups.
//
// A candidate sums a run of `rows` neighbouring pixels, `columns` channels
// wide.
//
//===----------------------------------------------------------------------===//

#include "codegen/cpu/configure/Packing.h"
#include "codegen/cpu/configure/RegisterTiles.h"
#include "codegen/cpu/kernels/Window.h"
#include "dialects/nn/Compressed.h"
#include "dialects/nn/Rewriting.h"

#include <cmath>

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::cpu {
namespace {

class ThinConv : public Algorithm {
public:
  ThinConv(const Workload &workload, ConvOp op)
      : workload(workload), window(windowOf(op)), shape(shapeOf(op.getType())),
        groups(int64_t(op.getGroups())),
        inputs(shapeOf(op.getWeights()).end()[-2].value()),
        outputs(shape.back().value() / groups),
        lanes(lanesOf(workload.target, 4)) {}

  SmallVector<ConfigAttr> candidates() const override {
    // The epilogue's code is repeated for each sum.
    constexpr int64_t kMostSums = 16, kMostRows = 14;
    // Beside the sums are the input, and the weights of a line or of a tap.
    constexpr int64_t kOtherRegisters = 4;
    int64_t sums =
        std::min(workload.target.vectorRegisters - kOtherRegisters, kMostSums);
    SmallVector<ConfigAttr> all;
    for (int64_t vectors : {1, 2})
      if (fillsVectorsOf(vectors * lanes) && (vectors == 1 || outputs > lanes))
        all.push_back(workload.configure(
            {.algorithm = AlgorithmKind::Window,
             .rows = evenRun(workload.op, std::min(sums / vectors, kMostRows)),
             .columns = vectors * lanes}));
    return all;
  }

  double cost(ConfigAttr config, const Sample &sample) const override {
    constexpr double kLatency = 4, kLoadCycles = 0.12, kShuffleCycles = 0.5;
    auto run = double(config.getRows()), taps = double(window.size.back()),
         vectors = double(config.getColumns()) / double(lanes);
    // With one vector, the taps of a line share their loads of the input.
    double span = (run - 1) * double(window.strides.back()) + taps;
    double pixels = vectors == 1 && window.dilations.back() == 1
                        ? std::min(span / taps, run)
                        : run;
    double perTap =
        std::max({run * vectors / 2, (pixels + vectors) / 2, kLatency}) +
        (pixels + vectors) * kLoadCycles;
    if (groups != 1 && outputs < lanes)
      perTap += pixels * kShuffleCycles;
    double runs = sample(product(ShapeRef(shape).drop_back(2))) *
                  std::ceil(sample(shape.end()[-2]) / run) *
                  sample(ceilDiv(shape.back(), config.getColumns()));
    double depth = sample(product(toShape(window.size)) * inputs);
    return withWeightsFromMemory(runs * depth * perTap,
                                 depth * double(groups * outputs));
  }

  Tensor apply(ConfigAttr) const override {
    // A picture's channels are read one at a time, and can stay in their
    // planes.
    if (groups != 1)
      withAdjacentLastAxis(workload.builder->wrap(workload.op->getOperand(0)));
    return {};
  }

private:
  /// A vector must lie within one group, or else hold whole groups of both the
  /// input and the result.
  bool fillsVectorsOf(int64_t width) const {
    return groups == 1 || outputs % width == 0 ||
           (inputs == outputs && width % outputs == 0);
  }

  Workload workload;
  Window window;
  Shape shape;
  /// The inputs and outputs are the channels of one group.
  int64_t groups, inputs, outputs, lanes;
};

bool isThin(const Workload &workload, ConvOp op) {
  constexpr int64_t kFewestLanes = 4;
  Tensor weights = workload.builder->wrap(op.getWeights());
  if (workload.plain || lanesOf(workload.target, 4) < kFewestLanes ||
      !elementTypeOf(op).isF32() || op.getWindow().empty() ||
      !isKnownEarly(op.getWeights()) || isCompressed(weights) ||
      !weights.count().isConstant() || weights.count() == 0)
    return false;
  // Without padding, tiles already do their best on a single group. They also
  // need no long rows, and a chain may start with them.
  if (op.getGroups() == 1 && !isPadded(op))
    return false;
  // Wider groups of stride 1 are left to Winograd's algorithm. That is much the
  // quicker with AVX2, and all CPU levels must share one choice.
  int64_t mostInputs = op.getStrides().back() == 1 ? 8 : 16;
  return weights.dim(-2).value() <= mostInputs;
}

} // namespace

std::unique_ptr<Algorithm> createThinConv(const Workload &workload) {
  auto op = dyn_cast<ConvOp>(workload.op);
  // After fusion, all other convolutions have a packing or are depthwise.
  if (!op || packingOf(op) || isDepthwise(op) ||
      (workload.builder && !isThin(workload, op)))
    return nullptr;
  return std::make_unique<ThinConv>(workload, op);
}

} // namespace onnxc::cpu
