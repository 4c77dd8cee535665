//===- SlidingWindow.cpp - Configures depthwise convolution and pooling ---===//
//
// See kernels/Window.cpp. A thread that computes a longer run of pixels loads
// less for each, but a small image then has too few threads to fill the GPU.
//
//===----------------------------------------------------------------------===//

#include "codegen/gpu/configure/CostModel.h"
#include "codegen/gpu/kernels/Team.h"
#include "dialects/nn/Rewriting.h"

using namespace mlir;
using namespace onnxc::nn;

namespace onnxc::gpu {
namespace {

class SlidingWindow : public Algorithm {
public:
  explicit SlidingWindow(const Workload &workload)
      : workload(workload), window(windowOf(workload.op)) {
    Shape shape = shapeOf(workload.op->getResult(0));
    channels = shape.pop_back_val();
    length = shape.pop_back_val();
    lines = product(shape);
  }

  SmallVector<ConfigAttr> candidates() const override {
    constexpr int64_t kLongestRun = 4;
    bool windowsOverlap = window.strides.back() < window.size.back() &&
                          window.dilations.back() == 1;
    int64_t longest =
        windowsOverlap ? std::min(length.range().max, kLongestRun) : 1;
    int64_t width = workload.widthFor(channels);
    SmallVector<ConfigAttr> all = {configure(1, width)};
    for (int64_t run = 2; run <= longest; ++run)
      all.push_back(configure(run, width));
    if (width > 4)
      all.push_back(configure(1, width / 2));
    return all;
  }

  double cost(ConfigAttr config, const Sample &sample) const override {
    // A load comes with its address and its test for padding.
    constexpr double kInstructionsPerLoad = 6;
    auto run = double(config.getRun()), width = double(config.getWidth());
    auto taps = double(loadsFrom(0, 1));
    double loads = double(loadsFrom(0, config.getRun())) +
                   (isa<ConvOp>(workload.op) ? taps : 0);
    double instructions = loads * kInstructionsPerLoad + taps * run * width;
    double traffic = loads * double(workload.bytesOf(config.getWidth())) *
                     kWarpSize / kSharedBytesPerCycle;
    double trips = taps / double(loadsFrom(config.getWindowLoops(), 1));

    int64_t threads = Team::threadsInBlock(config);
    double items = sizeAt(sample, lines) *
                   std::ceil(sizeAt(sample, length) / run) *
                   sizeAt(sample, channels) / width;
    return Grid(workload.gpu, std::ceil(items / double(threads)), threads)
        .cycles(double(threads) / kWarpSize *
                    (instructions / kSchedulers + traffic),
                (trips + 1) * kLoadLatency + instructions);
  }

private:
  /// The pixels that a run reads, over the window's axes from `axis` on.
  int64_t loadsFrom(size_t axis, int64_t run) const {
    if (axis == window.size.size())
      return run;
    int64_t loads = (run - 1) * window.strides.back() + window.size.back();
    for (int64_t size : ArrayRef(window.size).drop_front(axis).drop_back())
      loads *= size;
    return loads;
  }

  /// Axes of the window become loops until the loads of the rest fit registers.
  ConfigAttr configure(int64_t run, int64_t width) const {
    constexpr int64_t kMostLoads = 28;
    int64_t loops = 0;
    while (loadsFrom(loops, run) > kMostLoads)
      ++loops;
    return workload.configure({.algorithm = AlgorithmKind::Window,
                               .run = run,
                               .windowLoops = loops,
                               .width = width});
  }

  const Workload &workload;
  Window window;
  /// The result, as [lines, length, channels].
  Extent lines, length, channels;
};

} // namespace

std::unique_ptr<Algorithm> createSlidingWindow(const Workload &workload) {
  auto conv = dyn_cast<ConvOp>(workload.op);
  bool serves =
      conv ? !conv.getPacking() && isDepthwise(conv) : isa<PoolOp>(workload.op);
  return serves ? std::make_unique<SlidingWindow>(workload) : nullptr;
}

} // namespace onnxc::gpu
