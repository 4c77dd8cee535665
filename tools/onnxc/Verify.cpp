//===- Verify.cpp - onnxc verify: compares with ONNX's test data ----------===//

#include "compiler/run/DataFiles.h"
#include "compiler/run/Divergence.h"
#include "tools/onnxc/Commands.h"
#include "tools/onnxc/Inputs.h"
#include "llvm/Support/FileSystem.h"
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
  if (failed(inputs) || failed(expected) ||
      failed(call.bind(std::move(*inputs))) || failed(call.run()))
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

LogicalResult verifyWithoutData(const CommandLine &line,
                                Compilation &compilation,
                                const LoadedModel &model) {
  auto compare = [&](const std::vector<Data> &inputs) {
    return compareWithUnoptimized(
        model, line.options, inputs,
        toleranceOf(line, {usualRtol(compilation.options)}),
        &compilation.context);
  };
  LogicalResult result =
      withSamples(line.inputs, model, compilation, /*usual=*/5, compare);
  if (succeeded(result) || compilation.findings.has(Problem::WrongResult))
    llvm::outs() << printable(line.options.model) << " against -O0: "
                 << (succeeded(result) ? "ok\n" : "FAILED\n");
  return result;
}

} // namespace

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
