//===- Profile.cpp - onnxc bench --profile: where the time goes -----------===//

#include "tools/onnxc/commands/Commands.h"
#include "tools/onnxc/commands/Roofline.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/JSON.h"

#include <chrono>

using namespace mlir;
using namespace std::chrono_literals;
namespace json = llvm::json;
using Clock = std::chrono::steady_clock;

namespace onnxc {
namespace {

constexpr size_t minRuns = 3, maxRuns = 1000;

struct Launch {
  const onnxc_site *site;
  double seconds, operations, bytes;
};

/// Keeps the launches of a run.
struct Recorder : onnxc_profiler {
  Recorder() : onnxc_profiler{{}, onBegin, onEnd} {}

  static Recorder &of(void *profiler) {
    return *static_cast<Recorder *>(static_cast<onnxc_profiler *>(profiler));
  }
  static void onBegin(void *profiler) { of(profiler).start = Clock::now(); }
  static void onEnd(void *profiler, const onnxc_site *site, int64_t operations,
                    int64_t bytes) {
    std::chrono::duration<double> time = Clock::now() - of(profiler).start;
    of(profiler).launches.push_back({site, time.count() / double(site->repeats),
                                     double(operations), double(bytes)});
  }

  Clock::time_point start;
  std::vector<Launch> launches;
};

/// A site's launches in one run, summed. Its time is the median of all runs.
struct Row : Launch {
  int64_t calls = 0;
  std::vector<double> times;
  /// The least time that the machine allows, or 0 if that is not known.
  double floor = 0;
  bool isBoundByBytes = false;
};
using Rows = llvm::MapVector<const onnxc_site *, Row>;

void addRun(Rows &rows, ArrayRef<Launch> launches) {
  for (Row &row : llvm::make_second_range(rows))
    row.seconds = row.operations = row.bytes = 0, row.calls = 0;
  for (const Launch &launch : launches) {
    Row &row = rows[launch.site];
    row.site = launch.site;
    row.seconds += launch.seconds;
    row.operations += launch.operations;
    row.bytes += launch.bytes;
    ++row.calls;
  }
  for (Row &row : llvm::make_second_range(rows))
    row.times.push_back(row.seconds);
}

/// The slowest first.
std::vector<Row> summarize(Rows &rows, Roofline *roofline) {
  std::vector<Row> sorted;
  for (Row &row : llvm::make_second_range(rows)) {
    if (!row.calls)
      continue;
    llvm::sort(row.times);
    row.seconds = std::max(row.times[row.times.size() / 2], 1e-9);
    if (roofline) {
      double computing = row.operations / roofline->operationRate();
      double moving =
          row.bytes / roofline->byteRate(row.bytes / double(row.calls));
      row.floor = std::max(computing, moving);
      row.isBoundByBytes = moving > computing;
    }
    sorted.push_back(row);
  }
  llvm::sort(sorted, [](auto &a, auto &b) { return a.seconds > b.seconds; });
  return sorted;
}

SmallVector<StringRef> nodesOf(const onnxc_site &site) {
  SmallVector<StringRef> nodes;
  StringRef(site.nodes).split(nodes, '\n', -1, /*KeepEmpty=*/false);
  return nodes;
}

/// The first few of them.
std::string labelOf(const onnxc_site &site) {
  constexpr size_t shown = 3;
  SmallVector<StringRef> nodes = nodesOf(site);
  std::string label = llvm::join(ArrayRef(nodes).take_front(shown), ", ");
  if (nodes.size() > shown)
    label += " and " + std::to_string(nodes.size() - shown) + " more";
  return printable(label);
}

json::Object describe(const Launch &launch) {
  json::Array nodes;
  for (StringRef node : nodesOf(*launch.site))
    nodes.push_back(json::Object{{"op", utf8(node.split(' ').first)},
                                 {"name", utf8(node.split(' ').second)}});
  return json::Object{{"kind", launch.site->kind},
                      {"nodes", std::move(nodes)},
                      {"operations", launch.operations},
                      {"bytes", launch.bytes}};
}

double totalOf(ArrayRef<Row> rows) {
  return llvm::sum_of(
      llvm::map_range(rows, [](auto &row) { return row.seconds; }), 0.0);
}

void printJson(ArrayRef<Row> rows, const Roofline *roofline, size_t runs) {
  json::Array kernels;
  for (const Row &row : rows) {
    json::Object fields = describe(row);
    fields["ms"] = row.seconds * 1e3;
    fields["calls"] = row.calls;
    fields["gflop_s"] = row.operations / row.seconds / 1e9;
    fields["gb_s"] = row.bytes / row.seconds / 1e9;
    if (roofline) {
      fields["of_roofline"] = row.floor / row.seconds;
      fields["bound"] = row.isBoundByBytes ? "memory" : "compute";
    }
    kernels.push_back(std::move(fields));
  }
  json::Object report{{"version", 1},
                      {"runs", runs},
                      {"total_ms", totalOf(rows) * 1e3},
                      {"kernels", std::move(kernels)}};
  if (roofline)
    report["peak_gflop_s"] = roofline->operationRate() / 1e9;
  llvm::outs() << std::move(report) << "\n";
}

void printTable(ArrayRef<Row> rows, const Roofline *roofline, size_t runs) {
  raw_ostream &os = llvm::outs();
  double total = totalOf(rows);
  os << "       ms  share  calls  GFLOP/s     GB/s  "
     << (roofline ? "of roofline   " : "") << "kernel       ONNX nodes\n";
  for (const Row &row : rows) {
    os << llvm::format("%9.4f %5.1f%% %6d %8.1f %8.1f  ", row.seconds * 1e3,
                       100 * row.seconds / total, int(row.calls),
                       row.operations / row.seconds / 1e9,
                       row.bytes / row.seconds / 1e9);
    if (roofline)
      os << llvm::format("%3.0f%% %-9s", 100 * row.floor / row.seconds,
                         row.isBoundByBytes ? "memory" : "compute");
    os << llvm::left_justify(row.site->kind, 13) << labelOf(*row.site) << "\n";
  }
  os << llvm::format("%9.4f", total * 1e3) << " in all; medians of " << runs
     << " runs\n";
  if (!roofline)
    return;
  os << llvm::format("Roofline: %.0f GFLOP/s", roofline->operationRate() / 1e9);
  for (auto [size, rate] : roofline->byteRates())
    os << llvm::format(", %.0f GB/s in ", rate / 1e9)
       << (size >> (size >> 20 ? 20 : 10)) << (size >> 20 ? " MB" : " KB");
  os << "\n";
}

/// In Chrome's trace format, whose unit is the microsecond.
void printTrace(raw_ostream &os, ArrayRef<Launch> launches) {
  json::Array events;
  double now = 0;
  for (const Launch &launch : launches) {
    std::string label = labelOf(*launch.site);
    events.push_back(
        json::Object{{"name", utf8(label.empty() ? launch.site->kind : label)},
                     {"cat", launch.site->kind},
                     {"ph", "X"},
                     {"pid", 1},
                     {"tid", 1},
                     {"ts", now * 1e6},
                     {"dur", launch.seconds * 1e6},
                     {"args", describe(launch)}});
    now += launch.seconds;
  }
  os << json::Object{{"traceEvents", std::move(events)}} << "\n";
}

} // namespace

LogicalResult profile(const CommandLine &line, Compilation &compilation,
                      const LoadedModel &model, Call &call) {
  Recorder recorder;
  Rows rows;
  auto run = [&] {
    recorder.launches.clear();
    return call.run(recorder);
  };
  if (failed(run()))
    return failure();
  size_t runs = 0;
  for (auto end = Clock::now() + 1s;
       line.runs ? runs < line.runs
                 : runs < minRuns || (runs < maxRuns && Clock::now() < end);
       ++runs) {
    if (failed(run()))
      return failure();
    addRun(rows, recorder.launches);
  }

  std::unique_ptr<Roofline> roofline;
  if (!model.isOnGpu())
    roofline = std::make_unique<Roofline>(*recorder.context.executor);
  std::vector<Row> sorted = summarize(rows, roofline.get());
  (line.json ? printJson : printTable)(sorted, roofline.get(), runs);
  if (line.trace.empty())
    return success();
  return compilation.writeFile(line.trace, [&](raw_ostream &os) {
    printTrace(os, recorder.launches);
    return success();
  });
}

} // namespace onnxc
