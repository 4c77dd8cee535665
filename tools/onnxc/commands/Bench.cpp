//===- Bench.cpp - onnxc bench: measures the latency ----------------------===//

#include "tools/onnxc/commands/Commands.h"
#include "tools/onnxc/commands/Inputs.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/JSON.h"

#include <chrono>

using namespace mlir;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

namespace onnxc {
namespace {

constexpr auto warmUpTime = 200ms, measuringTime = 1000ms;
constexpr size_t minRuns = 5, bursts = 3;

/// Runs at least `runs` times and for at least `time`. Gives milliseconds.
FailureOr<std::vector<double>> measure(function_ref<LogicalResult()> run,
                                       size_t runs, Clock::duration time) {
  std::vector<double> times;
  for (auto end = Clock::now() + time;
       times.size() < runs || Clock::now() < end;) {
    auto start = Clock::now();
    if (failed(run()))
      return failure();
    times.push_back(
        std::chrono::duration<double, std::milli>(Clock::now() - start)
            .count());
  }
  llvm::sort(times);
  return times;
}

LogicalResult enqueueAndWait(Call &call, size_t runs) {
  for (size_t i = 0; i < runs; ++i)
    if (failed(call.enqueue()))
      return failure();
  return call.wait();
}

struct Times {
  std::vector<double> sorted;
  /// On a GPU: that of each run, when none waits for the one before.
  std::optional<double> backToBack;
};

FailureOr<Times> measure(Call &call, bool isOnGpu, size_t runs) {
  auto run = [&] { return isOnGpu ? enqueueAndWait(call, 1) : call.run(); };
  if ((isOnGpu && failed(call.moveToDevice())) || failed(run()) ||
      failed(measure(run, 1, warmUpTime)))
    return failure();
  auto sorted =
      runs > 0 ? measure(run, runs, 0ms) : measure(run, minRuns, measuringTime);
  if (failed(sorted))
    return failure();
  Times times = {*sorted, std::nullopt};
  if (!isOnGpu)
    return times;
  size_t burst = std::max<size_t>(sorted->size() / (2 * bursts), 1);
  sorted = measure([&] { return enqueueAndWait(call, burst); }, bursts, 0ms);
  if (failed(sorted))
    return failure();
  times.backToBack = (*sorted)[bursts / 2] / double(burst);
  return times;
}

void printTimes(const Times &measured, ArrayRef<Data> inputs, size_t threads,
                bool asJson) {
  ArrayRef<double> times = measured.sorted;
  double median = times[times.size() / 2], p90 = times[times.size() * 9 / 10];
  if (asJson) {
    llvm::json::Object fields{
        {"version", 1},  {"median_ms", median},  {"min_ms", times.front()},
        {"p90_ms", p90}, {"runs", times.size()}, {"threads", threads}};
    if (measured.backToBack)
      fields["back_to_back_ms"] = *measured.backToBack;
    llvm::outs() << std::move(fields) << "\n";
    return;
  }
  for (const Data &input : inputs)
    llvm::outs() << printable(input.name) << ": " << input.typeText() << "\n";
  llvm::outs() << llvm::format("median %.4g ms, min %.4g ms, p90 %.4g ms",
                               median, times.front(), p90)
               << " (" << times.size()
               << (times.size() == 1 ? " run, " : " runs, ");
  if (measured.backToBack)
    llvm::outs() << llvm::format("on the GPU); %.4g ms back to back\n",
                                 *measured.backToBack);
  else
    llvm::outs() << threads << (threads == 1 ? " thread)\n" : " threads)\n");
}

LogicalResult bench(const CommandLine &line, Compilation &compilation,
                    const LoadedModel &model, const std::vector<Data> &inputs) {
  Call call(model, UnknownLoc::get(&compilation.context));
  if (failed(call.bind(inputs)))
    return failure();
  if (line.options.profile)
    return profile(line, compilation, model, call);
  FailureOr<Times> times = measure(call, model.isOnGpu(), line.runs);
  if (failed(times))
    return failure();
  printTimes(*times, inputs, model.threads(), line.json);
  return success();
}

} // namespace

LogicalResult benchCommand(const CommandLine &line, Compilation &compilation) {
  auto model = LoadedModel::open(compilation, line.threads);
  if (failed(model))
    return failure();
  return withSamples(line.operands, **model, compilation, /*usual=*/1,
                     [&](const auto &inputs) {
                       return bench(line, compilation, **model, inputs);
                     });
}

} // namespace onnxc
