//===- Inputs.cpp - A run's inputs, from files or made up -----------------===//

#include "tools/onnxc/commands/Inputs.h"

#include "support/Suggest.h"
#include "tools/onnxc/tensors/DataFiles.h"
#include "tools/onnxc/tensors/InputFiles.h"
#include "llvm/Support/FileSystem.h"

using namespace mlir;

namespace onnxc {
namespace {

/// A name and a path may both hold an equals sign, so the file system decides.
std::pair<StringRef, StringRef> splitOperand(StringRef operand) {
  for (size_t at = operand.find('='); at != StringRef::npos;
       at = operand.find('=', at + 1))
    if (llvm::sys::fs::exists(operand.substr(at + 1)))
      return {operand.take_front(at), operand.substr(at + 1)};
  if (operand.contains('=') && !llvm::sys::fs::exists(operand))
    return operand.split('=');
  return {"", operand};
}

/// Gives each input its tensor: first those that name one, then the others.
class Binder {
public:
  Binder(ArrayRef<onnxc_tensor_info> infos, MLIRContext *context)
      : inputs(infos.size()), infos(infos), context(context) {}

  /// `name` is the NAME of NAME=FILE, and `byFileName` the input that the file
  /// is named after.
  LogicalResult read(StringRef path, StringRef name,
                     std::optional<size_t> byFileName);
  LogicalResult bindUnnamed();

  Inputs inputs;

private:
  LogicalResult bind(Data data, std::optional<size_t> index, Location loc);
  /// The input without a tensor that follows `skipped` others.
  std::optional<size_t> freeInput(size_t skipped) const;

  ArrayRef<onnxc_tensor_info> infos;
  MLIRContext *context;
  std::vector<std::pair<Data, Location>> unnamed;
};

std::optional<size_t> Binder::freeInput(size_t skipped) const {
  for (auto [index, input] : llvm::enumerate(inputs))
    if (!input && skipped-- == 0)
      return index;
  return std::nullopt;
}

LogicalResult Binder::read(StringRef path, StringRef name,
                           std::optional<size_t> byFileName) {
  Location loc = fileLocation(context, path);
  std::optional<size_t> meant =
      name.empty() ? byFileName : findInput(infos, name);
  std::optional<size_t> likely = meant ? meant : freeInput(unnamed.size());
  FailureOr<std::vector<Data>> values =
      readDataFile(path, likely ? infos[*likely].flags : 0, context);
  if (failed(values))
    return failure();

  bool isAlone = values->size() == 1;
  for (Data &data : *values) {
    if (isAlone && !name.empty())
      data.name = name;
    std::optional<size_t> index = findInput(infos, data.name);
    if (!index && isAlone)
      index = meant;
    // NumPy calls the arrays that it saves without names arr_0 and on.
    bool goesByPosition = isAlone || StringRef(data.name).starts_with("arr_");
    if (!index && goesByPosition && name.empty())
      unnamed.emplace_back(std::move(data), loc);
    else if (failed(bind(std::move(data), index, loc)))
      return failure();
  }
  return success();
}

LogicalResult Binder::bindUnnamed() {
  for (auto &[data, loc] : unnamed)
    if (failed(bind(std::move(data), freeInput(0), loc)))
      return failure();
  return success();
}

LogicalResult Binder::bind(Data data, std::optional<size_t> index,
                           Location loc) {
  if (!index)
    return report(loc, Problem::BadInputData)
           << "the model has no input "
           << (data.name.empty() ? "left for this" : "'" + data.name + "'")
           << suggest(data.name, llvm::map_range(infos, [](auto &info) {
                        return info.name;
                      }));
  data.name = infos[*index].name;
  if (inputs[*index])
    return report(loc, Problem::BadInputData)
           << "input '" << data.name << "' is given twice";
  return fitToInput(inputs[*index].emplace(std::move(data)), infos[*index],
                    loc);
}

} // namespace

FailureOr<Inputs> readInputs(ArrayRef<std::string> operands,
                             const LoadedModel &model,
                             Compilation &compilation) {
  std::vector<std::string> names, paths;
  for (StringRef operand : operands) {
    auto [name, path] = splitOperand(operand);
    names.push_back(name.str());
    paths.push_back(path.str());
    compilation.addSource(path.str());
  }
  auto byFileNames = inputsNamedBy(paths, model.inputs());
  // How a .pb is read depends on its input, so the nameless are read last.
  Binder binder(model.inputs(), &compilation.context);
  for (bool isNamed : {true, false})
    for (auto [path, name, byFileName] : llvm::zip(paths, names, byFileNames))
      if (isNamed == (!name.empty() || byFileName) &&
          failed(binder.read(path, name, byFileName)))
        return failure();
  if (failed(binder.bindUnnamed()))
    return failure();
  return std::move(binder.inputs);
}

LogicalResult
withSamples(ArrayRef<std::string> operands, const LoadedModel &model,
            Compilation &compilation, int64_t usual,
            function_ref<LogicalResult(const std::vector<Data> &)> use) {
  constexpr size_t kMostListed = 4;
  FailureOr<Inputs> given = readInputs(operands, model, compilation);
  if (failed(given))
    return failure();
  std::vector<Data> inputs =
      model.completeInputs(*given, compilation.options.import.dims, usual);
  if (succeeded(use(inputs)))
    return success();

  SmallVector<std::string> madeUp;
  for (auto [read, input] : llvm::zip(*given, inputs))
    if (!read)
      madeUp.push_back("'" + input.name + "' as " + input.typeText());
  for (Problem problem : {Problem::RunFailed, Problem::TooInaccurate})
    if (!madeUp.empty() && compilation.findings.has(problem))
      report(UnknownLoc::get(&compilation.context), problem)
          << "onnxc made up "
          << llvm::join(ArrayRef(madeUp).take_front(kMostListed), ", ")
          << (madeUp.size() > kMostListed ? " and more" : "")
          << "; give real inputs with --input NAME=FILE, or extents with --dim";
  return failure();
}

} // namespace onnxc
