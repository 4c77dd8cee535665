//===- Tune.cpp - onnxc tune: times each kernel's candidates --------------===//

#include "compiler/OutputFiles.h"
#include "compiler/TuningFile.h"
#include "tools/onnxc/commands/Commands.h"
#include "tools/onnxc/commands/Inputs.h"
#include "tools/onnxc/tune/Search.h"
#include "llvm/Support/Format.h"

using namespace mlir;
using namespace onnxc::tune;

namespace onnxc {
namespace {

void printOutcome(const Outcome &outcome, ArrayRef<Data> inputs,
                  StringRef machine) {
  raw_ostream &os = llvm::outs();
  for (const Data &input : inputs)
    os << printable(input.name) << ": " << input.typeText() << "\n";
  if (!outcome.gains.empty())
    os << "  default ms  tuned ms  op\n";
  for (const Gain &gain : outcome.gains) {
    double before = gain.change.seconds * 1e3;
    os << llvm::format("%12.4f %9.4f  ", before, before * gain.change.ratio)
       << gain.op << "\n";
    os.indent(26) << gain.replaced.str() << " -> " << gain.pick.choice.str()
                  << "\n";
  }
  double before = outcome.ofModel.seconds * 1e3;
  os << llvm::formatv("timed {0} of {1} candidates on {2}; ", outcome.tried,
                      outcome.candidates, machine);
  if (outcome.gains.empty())
    os << llvm::format("none beats the default, which takes %.4g ms\n", before);
  else
    os << llvm::format("default %.4g ms, tuned %.4g ms\n", before,
                       before * outcome.ofModel.ratio);
  if (outcome.tried < outcome.candidates)
    os << "a larger --budget would try the rest\n";
}

std::string machineOf(const LoadedModel &model) {
  if (model.isOnGpu())
    return "the GPU";
  return std::to_string(model.threads()) +
         (model.threads() == 1 ? " thread" : " threads");
}

schedule::Level levelOf(Compilation &compilation) {
  if (compilation.options.gpu.empty())
    return schedule::Level::of(Target::of(compilation.module()));
  schedule::Level level;
  level.gpu = compilation.options.gpu;
  return level;
}

void reportFaults(ArrayRef<std::string> faults, Location loc) {
  for (const std::string &fault : faults)
    report(loc, Problem::SlowPath,
           "If the difference is only rounding, raise --rtol or --atol. "
           "Otherwise, please report this with the model.")
        << fault;
}

/// Reads the model, and settles the options that all builds share: the CPU, and
/// the layers that --max-error keeps in float.
LogicalResult prepare(Compilation &compilation) {
  if (compilation.options.target.cpu.empty())
    compilation.options.target.cpu = "native";
  if (failed(compilation.runThrough(Phase::Simplify)))
    return failure();
  if (compilation.phase() >= Phase::Configure || !compilation.options.optimize)
    return report(UnknownLoc::get(&compilation.context), Problem::BadOption)
           << "this IR cannot be tuned, since it is configured already, or "
              "was saved with -O0";
  return success();
}

} // namespace

LogicalResult tuneCommand(const CommandLine &line, Compilation &compilation) {
  MLIRContext *context = &compilation.context;
  Location loc = UnknownLoc::get(context);
  Clock::time_point start = Clock::now();
  if (failed(prepare(compilation)))
    return failure();
  // A path that cannot be written is refused before the work.
  const std::string &path = line.options.output;
  if (failed(OutputFiles(context, compilation.sources()).add(path)))
    return failure();

  Settings settings{compilation.options,
                    levelOf(compilation),
                    line.threads,
                    toleranceOfSums(line, compilation.options),
                    start,
                    Seconds(line.budget)};
  settings.options.tuning.clear();
  auto survey = std::make_shared<schedule::Tuning>(
      settings.level, schedule::Picks(), /*takesSurveys=*/true);
  std::unique_ptr<Build> usual =
      Build::compile(settings.options, survey, line.threads, context);
  if (!usual)
    return failure();

  auto tuneOn = [&](const std::vector<Data> &inputs) {
    FailureOr<Outcome> outcome =
        search(settings, *usual, survey->surveys, inputs, loc);
    if (failed(outcome))
      return failure();
    reportFaults(outcome->faults, loc);
    printOutcome(*outcome, inputs, machineOf(*usual->model));
    return compilation.writeFile(path, [&](raw_ostream &os) {
      writeTuning(settings.level, picksOf(outcome->gains), os);
      return success();
    });
  };
  return withSamples(line.operands, *usual->model, compilation, /*usual=*/1,
                     tuneOn);
}

} // namespace onnxc
