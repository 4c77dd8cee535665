//===- Build.cpp - A model with some picks, and a timer on it -------------===//
//
// The timer is that of `bench --profile`, which reports the ONNX nodes and the
// amount of work of each launch. Here a kernel's one node is its number, and
// its work is counted by the extent that its variants depend on.
//
//===----------------------------------------------------------------------===//

#include "tools/onnxc/tune/Build.h"

#include "codegen/schedule/Signature.h"
#include "codegen/schedule/Work.h"
#include "dialects/nn/Rewriting.h"

#include <chrono>

using namespace mlir;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

namespace onnxc::tune {
namespace {

/// In the place of an operator, which cannot have this name.
constexpr StringLiteral kNumberSign = "#";

void addAnchors(nn::KernelOp kernel, std::vector<std::string> &signatures) {
  for (Operation *anchor : nn::anchorsOf(kernel))
    signatures.push_back(schedule::signatureOf(anchor));
}

Kernel describe(nn::KernelOp op) {
  Kernel kernel;
  addAnchors(op, kernel.stages);
  if (!kernel.stages.empty())
    return kernel;
  kernel.stages = {schedule::signatureOf(op)};
  for (Operation *user : op->getUsers())
    if (auto reader = dyn_cast<nn::KernelOp>(user))
      addAnchors(reader, kernel.readers);
  return kernel;
}

std::vector<Kernel> numberKernels(ModuleOp module,
                                  const schedule::Tuning &tuning) {
  MLIRContext *context = module.getContext();
  std::vector<Kernel> kernels;
  module.walk([&](nn::KernelOp op) {
    SmallVector<Operation *> anchors = nn::anchorsOf(op);
    nn::Extent size =
        anchors.empty() ? 1 : tuning.sizes.lookup_or(anchors.front(), 1);
    op->setAttr(schedule::kWorkAttr, nn::ShapeAttr::get(context, {size, 0}));
    op->setLoc(
        nodeLocation(context, {std::to_string(kernels.size()), kNumberSign}));
    kernels.push_back(describe(op));
  });
  return kernels;
}

/// Sums the launches of one run.
struct Stopwatch : onnxc_profiler {
  explicit Stopwatch(std::vector<Kernel> &kernels)
      : onnxc_profiler{{}, onBegin, onEnd}, kernels(kernels),
        times(kernels.size() + 1) {}

  static Stopwatch &of(void *profiler) {
    return *static_cast<Stopwatch *>(static_cast<onnxc_profiler *>(profiler));
  }
  static void onBegin(void *profiler) { of(profiler).start = Clock::now(); }
  static void onEnd(void *profiler, const onnxc_site *site, int64_t size,
                    int64_t) {
    of(profiler).add(*site, size, Clock::now() - of(profiler).start);
  }

  void add(const onnxc_site &site, int64_t size,
           std::chrono::duration<double> time) {
    auto [sign, digits] = StringRef(site.nodes).trim().split(' ');
    size_t number = 0;
    bool isKernel = StringRef(site.kind) != "copy" && sign == kNumberSign &&
                    llvm::to_integer(digits, number) && number < kernels.size();
    (isKernel ? times[number] : times.back()) +=
        time.count() / double(site.repeats);
    // The second launch of a GPU's variant has no size.
    if (isKernel && size > 0)
      kernels[number].size = size;
  }

  std::vector<Kernel> &kernels;
  Times times;
  Clock::time_point start;
};

} // namespace

std::unique_ptr<Build> Build::compile(Options options,
                                      std::shared_ptr<schedule::Tuning> tuning,
                                      size_t threads, MLIRContext *context) {
  options.profile = true;
  options.progress = false;
  Compilation compilation(std::move(options));
  compilation.tuning = std::move(tuning);
  auto build = std::make_unique<Build>();
  if (succeeded(compilation.runThrough(Phase::Configure))) {
    build->kernels = numberKernels(compilation.module(), *compilation.tuning);
    if (auto model = LoadedModel::open(compilation, threads);
        succeeded(model)) {
      build->model = std::move(*model);
      return build;
    }
  }
  compilation.findings.repeatErrors(context);
  return nullptr;
}

FailureOr<std::vector<Data>> Build::start(ArrayRef<Data> inputs, Location loc) {
  call.emplace(*model, loc);
  if (failed(call->bind(inputs)) || failed(runOnce()))
    return failure();
  return call->results();
}

FailureOr<Times> Build::runOnce() {
  Stopwatch stopwatch(kernels);
  if (failed(call->run(stopwatch)))
    return failure();
  return std::move(stopwatch.times);
}

FailureOr<Times> Build::time() {
  // The first run may find the caches full of another build's weights.
  constexpr auto kEnoughTime = 40ms;
  constexpr size_t kEnoughRuns = 20;
  Times least(kernels.size() + 1, INFINITY);
  auto end = Clock::now() + kEnoughTime;
  size_t runs = 0;
  do {
    FailureOr<Times> times = runOnce();
    if (failed(times))
      return failure();
    for (auto [best, time] : llvm::zip(least, *times))
      best = std::min(best, time);
  } while (++runs < kEnoughRuns && Clock::now() < end);
  return least;
}

} // namespace onnxc::tune
