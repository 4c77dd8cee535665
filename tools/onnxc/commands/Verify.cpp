//===- Verify.cpp - onnxc verify: compares with ONNX's test data ----------===//

#include "compiler/SavedIR.h"
#include "tools/onnxc/calibrate/Accuracy.h"
#include "tools/onnxc/commands/Commands.h"
#include "tools/onnxc/commands/Inputs.h"
#include "tools/onnxc/tensors/DataFiles.h"
#include "tools/onnxc/tensors/InputFiles.h"
#include "tools/onnxc/verify/Divergence.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/Path.h"

using namespace mlir;
namespace fs = llvm::sys::fs;
namespace path = llvm::sys::path;

namespace onnxc {
namespace {

/// The test_data_set_* folders in `folder`, or itself if it is one.
FailureOr<std::vector<std::string>> findDataSets(StringRef folder,
                                                 Location loc) {
  if (fs::exists(folder + "/output_0.pb"))
    return std::vector{folder.str()};
  std::vector<std::string> sets;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error))
    if (path::filename(entry->path()).starts_with("test_data_set_") &&
        fs::is_directory(entry->path()))
      sets.push_back(entry->path());
  if (error)
    return report(loc, Problem::CannotRead) << error.message();

  llvm::sort(sets,
             [](StringRef a, StringRef b) { return a.compare_numeric(b) < 0; });
  return sets;
}

/// Reads `kind`_0.pb and on, and returns a value for each of `wanted`: by name
/// if the files have all the names, and otherwise in order.
FailureOr<std::vector<Data>> readValues(StringRef set, StringRef kind,
                                        ArrayRef<onnxc_tensor_info> wanted,
                                        MLIRContext *context) {
  std::vector<Data> found;
  for (size_t i = 0;; ++i) {
    std::string file = (set + "/" + kind + "_" + Twine(i) + ".pb").str();
    if (!fs::exists(file))
      break;
    auto values =
        readDataFile(file, i < wanted.size() ? wanted[i].flags : 0, context);
    if (failed(values))
      return failure();
    found.push_back(std::move(values->front()));
  }

  std::vector<Data> byName;
  for (auto [index, info] : llvm::enumerate(wanted)) {
    auto hasName = [&](const Data &data) { return data.name == info.name; };
    // Two outputs may share a name, so a file in the right place comes first.
    auto match = index < found.size() && hasName(found[index])
                     ? found.begin() + static_cast<ptrdiff_t>(index)
                     : llvm::find_if(found, hasName);
    if (match != found.end())
      byName.push_back(*match);
  }
  if (byName.size() == wanted.size())
    return byName;
  if (found.size() != wanted.size())
    return report(fileLocation(context, set), Problem::BadInputData)
           << "the model has " << wanted.size() << " " << kind
           << "(s), but there are " << found.size() << " " << kind
           << "_*.pb here";
  return found;
}

LogicalResult verifyDataSet(StringRef set, const LoadedModel &model,
                            Tolerance tolerance, MLIRContext *context) {
  Location loc = fileLocation(context, set);
  auto inputs = readValues(set, "input", model.inputs(), context);
  auto expected = readValues(set, "output", model.outputs(), context);
  Call call(model, loc);
  if (failed(inputs) || failed(expected))
    return failure();
  for (auto [data, info] : llvm::zip(*inputs, model.inputs()))
    if (failed(fitToInput(data, info, loc)))
      return failure();
  if (failed(call.bind(std::move(*inputs))) || failed(call.run()))
    return failure();
  LogicalResult result = success();
  for (auto [actual, wanted] : llvm::zip(call.results(), *expected))
    if (std::optional<std::string> text = difference(actual, wanted, tolerance))
      result = report(loc, Problem::WrongResult)
               << "output '" << actual.name << "': " << *text;
  return result;
}

/// Two orders of summation differ by more when the values between are narrow.
double usualRtol(const Options &options) {
  if (options.precision == Precision::BF16 ||
      options.quantize.scheme != Scheme::None)
    return 1e-1;
  if (options.precision == Precision::F16 ||
      options.precision == Precision::TF32 || options.ioType == IOType::F16)
    return 2e-2;
  return Tolerance().relative;
}

Tolerance toleranceOf(const CommandLine &line, Tolerance usual = {}) {
  return {line.rtol.value_or(usual.relative),
          line.atol.value_or(usual.absolute)};
}

/// -O0 quantizes too, so only the float model shows what that costs.
LogicalResult verifyQuantization(const CommandLine &line,
                                 Compilation &compilation,
                                 const LoadedModel &model,
                                 const std::vector<Data> &inputs) {
  // Rounding one layer's weights to 4 bits costs about 0.1.
  constexpr double kUsualLimit = 0.25;
  auto worst = worstOutputError(compilation, model, inputs);
  if (failed(worst))
    return failure();
  auto [output, error] = *worst;
  double limit = line.options.maxError.value_or(kUsualLimit);
  llvm::outs() << llvm::formatv(
      "{0} against the float model: relative error {1:e2}: {2}\n",
      printable(line.options.model), error, error <= limit ? "ok" : "FAILED");
  if (error <= limit)
    return success();
  return report(UnknownLoc::get(&compilation.context), Problem::TooInaccurate)
         << llvm::formatv("output '{0}' has a relative error of {1:e2}, and "
                          "--max-error is {2:e2}; "
                          "`onnxc accuracy` lists the layers that cause it",
                          output, error, limit)
                .str();
}

LogicalResult compareWithUnoptimized(const CommandLine &line,
                                     Compilation &compilation,
                                     const LoadedModel &model,
                                     const std::vector<Data> &inputs,
                                     Tolerance tolerance) {
  MLIRContext *context = &compilation.context;
  Call call(model, UnknownLoc::get(context));
  if (failed(call.bind(inputs)) || failed(call.run()))
    return failure();
  Options plain = line.options;
  plain.optimize = false;
  FailureOr<Divergence> found =
      findDivergence(line.options, inputs, call.results(),
                     compiledWith(plain, inputs, context), tolerance, context);
  if (failed(found))
    return failure();

  for (const Difference &output : found->outputs)
    report(UnknownLoc::get(context), Problem::WrongResult)
        << "output '" << output.tensor << "': " << output.text;
  if (const std::optional<WrongNode> &node = found->node)
    report(nodeLocation(context, {node->name, node->opType}),
           Problem::WrongResult)
        << "this is the first node to diverge from -O0, in its result '"
        << node->result.tensor << "': " << node->result.text;
  bool agrees = found->outputs.empty();
  llvm::outs() << printable(line.options.model)
               << " against -O0: " << (agrees ? "ok\n" : "FAILED\n");
  if (line.options.quantize.scheme != Scheme::None &&
      !isIRFile(line.options.model))
    agrees &= succeeded(verifyQuantization(line, compilation, model, inputs));
  return success(agrees);
}

/// For `--reference`. A last line of JSON has the `divergence`, if there is
/// one, or the `status` of a run that failed.
LogicalResult compareWithCaller(const CommandLine &line,
                                Compilation &compilation,
                                const LoadedModel &model,
                                const std::vector<Data> &inputs,
                                Tolerance tolerance) {
  namespace json = llvm::json;
  MLIRContext *context = &compilation.context;
  Call call(model, UnknownLoc::get(context));
  if (failed(call.bind(inputs)))
    return failure();
  if (failed(call.run())) {
    llvm::outs() << json::Object{{"status", call.status()}} << "\n";
    return failure();
  }
  FailureOr<Divergence> found =
      findDivergence(line.options, inputs, call.results(),
                     askingCaller(line.referenceFolder, inputs, model, context),
                     tolerance, context);
  if (failed(found) || found->outputs.empty())
    return success(succeeded(found));

  WrongNode node =
      found->node.value_or(WrongNode{"", "", found->outputs.front()});
  json::Object divergence{{"node", utf8(node.name)},
                          {"op_type", utf8(node.opType)},
                          {"tensor", utf8(node.result.tensor)},
                          {"difference", utf8(node.result.text)}};
  llvm::outs() << json::Object{{"divergence", std::move(divergence)}} << "\n";
  return success();
}

LogicalResult verifyWithoutData(const CommandLine &line,
                                Compilation &compilation,
                                const LoadedModel &model) {
  Tolerance tolerance = toleranceOfSums(line, compilation.options);
  auto *compare =
      line.referenceFolder.empty() ? compareWithUnoptimized : compareWithCaller;
  return withSamples(line.inputs, model, compilation, /*usual=*/5,
                     [&](const std::vector<Data> &inputs) {
                       return compare(line, compilation, model, inputs,
                                      tolerance);
                     });
}

} // namespace

Tolerance toleranceOfSums(const CommandLine &line, const Options &options) {
  return toleranceOf(line, {usualRtol(options)});
}

LogicalResult verifyCommand(const CommandLine &line, Compilation &compilation) {
  MLIRContext *context = &compilation.context;
  StringRef folder = line.operands.empty()
                         ? path::parent_path(line.options.model)
                         : StringRef(line.operands.front());
  if (folder.empty())
    folder = ".";
  auto model = LoadedModel::open(compilation, line.threads);
  if (failed(model))
    return failure();
  if (!line.referenceFolder.empty())
    return verifyWithoutData(line, compilation, **model);
  auto sets = findDataSets(folder, fileLocation(context, folder));
  if (failed(sets))
    return failure();
  if (!isLibrary(line.options.model) && line.operands.empty() &&
      (sets->empty() || !line.inputs.empty()))
    return verifyWithoutData(line, compilation, **model);
  if (sets->empty() || !line.inputs.empty())
    return report(fileLocation(context, folder), Problem::CannotRead)
           << (sets->empty() ? "there is no test_data_set_* folder here"
                             : "a .so has no -O0 to compare with on --input");
  bool allPass = true;
  for (StringRef set : *sets) {
    bool passes =
        succeeded(verifyDataSet(set, **model, toleranceOf(line), context));
    llvm::outs() << printable(set) << (passes ? ": ok\n" : ": FAILED\n");
    allPass &= passes;
  }
  return success(allPass);
}

} // namespace onnxc
