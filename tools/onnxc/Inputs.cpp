//===- Inputs.cpp - A run's inputs, from files or made up -----------------===//

#include "tools/onnxc/Inputs.h"

#include "compiler/run/DataFiles.h"
#include "support/Suggest.h"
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

std::optional<size_t> findInput(const LoadedModel &model, StringRef name) {
  for (auto [index, info] : llvm::enumerate(model.inputs()))
    if (!name.empty() && name == info.name)
      return index;
  return std::nullopt;
}

LogicalResult readOperand(StringRef operand, const LoadedModel &model,
                          Inputs &inputs, Compilation &compilation) {
  auto [name, path] = splitOperand(operand);
  compilation.addSource(path.str());
  Location loc = fileLocation(&compilation.context, path);
  auto firstFree = [&]() -> size_t {
    return llvm::find(inputs, std::nullopt) - inputs.begin();
  };
  size_t likely = findInput(model, name).value_or(firstFree());
  int32_t flags = likely < inputs.size() ? model.inputs()[likely].flags : 0;
  FailureOr<std::vector<Data>> values =
      readDataFile(path, flags, &compilation.context);
  if (failed(values))
    return failure();

  for (Data &data : *values) {
    bool isAlone = values->size() == 1;
    if (isAlone && !name.empty())
      data.name = name;
    std::optional<size_t> index = findInput(model, data.name);
    // NumPy calls the arrays that it saves without names arr_0 and on.
    bool goesByPosition = isAlone || StringRef(data.name).starts_with("arr_");
    if (!index && goesByPosition && name.empty() && firstFree() < inputs.size())
      index = firstFree();
    if (!index)
      return report(loc, Problem::BadInputData)
             << "the model has no input "
             << (data.name.empty() ? "left for this" : "'" + data.name + "'")
             << suggest(data.name,
                        llvm::map_range(model.inputs(),
                                        [](auto &info) { return info.name; }));
    if (inputs[*index])
      return report(loc, Problem::BadInputData)
             << "input '" << Twine(model.inputs()[*index].name)
             << "' is given twice";
    data.name = model.inputs()[*index].name;
    inputs[*index] = std::move(data);
  }
  return success();
}

} // namespace

FailureOr<Inputs> readInputs(ArrayRef<std::string> operands,
                             const LoadedModel &model,
                             Compilation &compilation) {
  Inputs inputs(model.inputs().size());
  for (StringRef operand : operands)
    if (failed(readOperand(operand, model, inputs, compilation)))
      return failure();
  return inputs;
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
  if (!madeUp.empty() && compilation.findings.has(Problem::RunFailed))
    report(UnknownLoc::get(&compilation.context), Problem::RunFailed)
        << "onnxc made up "
        << llvm::join(ArrayRef(madeUp).take_front(kMostListed), ", ")
        << (madeUp.size() > kMostListed ? " and more" : "")
        << "; give real inputs with --input NAME=FILE, or extents with --dim";
  return failure();
}

} // namespace onnxc
