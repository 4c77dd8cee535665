//===- Bench.cpp - onnxc bench: measures the latency ----------------------===//

#include "tools/onnxc/Commands.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/JSON.h"

#include <chrono>
#include <numeric>

using namespace mlir;
using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

namespace onnxc {
namespace {

constexpr auto warmUpTime = 200ms, measuringTime = 1000ms;
constexpr size_t minRuns = 5;

/// An extent that no given input settles is its upper bound, or 1 without one.
/// State that grows starts half full.
std::vector<Data> completeInputs(std::vector<std::optional<Data>> given,
                                 const LoadedModel &model) {
  std::vector<int64_t> dims;
  for (const onnxc_dim_info &dim : model.dims())
    dims.push_back(dim.max < INT32_MAX ? dim.max
                                       : std::max<int64_t>(dim.min, 1));
  for (const onnxc_tensor_info &info : model.inputs())
    for (int32_t axis = 0; axis < info.rank; ++axis)
      if (int32_t dim = info.dims[axis]; model.grows(info, axis))
        dims[dim] = std::midpoint(model.dims()[dim].min, model.dims()[dim].max);
  for (auto [info, data] : llvm::zip(model.inputs(), given))
    if (data && std::ssize(data->shape) == info.rank)
      for (auto [axis, extent] : llvm::enumerate(data->shape))
        if (info.dims[axis] >= 0)
          dims[info.dims[axis]] = extent;

  std::vector<Data> inputs;
  for (auto [info, data] : llvm::zip(model.inputs(), given)) {
    if (!data) {
      data = Data{info.name, info.type};
      for (int32_t axis = 0; axis < info.rank; ++axis)
        data->shape.push_back(info.dims[axis] >= 0    ? dims[info.dims[axis]]
                              : info.shape[axis] >= 0 ? info.shape[axis]
                                                      : 1);
      fillWithSamples(*data);
      if (info.flags & ONNXC_TENSOR_SEQUENCE)
        data = Data{info.name, ONNXC_TYPE_SEQUENCE, {}, {}, {}, {*data}};
    }
    inputs.push_back(std::move(*data));
  }
  return inputs;
}

/// Runs at least `runs` times and for at least `time`. Gives milliseconds.
FailureOr<std::vector<double>> measure(Call &call, size_t runs,
                                       Clock::duration time) {
  std::vector<double> times;
  for (auto end = Clock::now() + time;
       times.size() < runs || Clock::now() < end;) {
    auto start = Clock::now();
    if (failed(call.run()))
      return failure();
    times.push_back(
        std::chrono::duration<double, std::milli>(Clock::now() - start)
            .count());
  }
  llvm::sort(times);
  return times;
}

void printTimes(ArrayRef<double> times, ArrayRef<Data> inputs, size_t threads,
                bool asJson) {
  double median = times[times.size() / 2], p90 = times[times.size() * 9 / 10];
  if (asJson) {
    llvm::outs() << llvm::json::Object{{"version", 1},
                                       {"median_ms", median},
                                       {"min_ms", times.front()},
                                       {"p90_ms", p90},
                                       {"runs", times.size()},
                                       {"threads", threads}}
                 << "\n";
    return;
  }
  for (const Data &input : inputs)
    llvm::outs() << printable(input.name) << ": " << input.typeText() << "\n";
  llvm::outs() << llvm::format("median %.4g ms, min %.4g ms, p90 %.4g ms",
                               median, times.front(), p90)
               << " (" << times.size() << " runs, " << threads << " thread"
               << (threads == 1 ? ")\n" : "s)\n");
}

} // namespace

LogicalResult benchCommand(const CommandLine &line, Compilation &compilation) {
  auto model = LoadedModel::open(compilation, line.threads);
  if (failed(model))
    return failure();
  auto given = readInputs(line.operands, **model, &compilation.context);
  if (failed(given))
    return failure();
  std::vector<Data> inputs = completeInputs(std::move(*given), **model);
  Call call(**model, UnknownLoc::get(&compilation.context));
  if (failed(call.bind(inputs)) || failed(measure(call, 1, warmUpTime)))
    return failure();
  auto times = line.runs > 0 ? measure(call, line.runs, 0ms)
                             : measure(call, minRuns, measuringTime);
  if (failed(times))
    return failure();
  printTimes(*times, inputs, (*model)->threads(), line.json);
  return success();
}

} // namespace onnxc
