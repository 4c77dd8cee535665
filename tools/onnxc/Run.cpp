//===- Run.cpp - onnxc run: one run on tensors from files -----------------===//

#include "compiler/OutputFiles.h"
#include "compiler/run/DataFiles.h"
#include "support/Suggest.h"
#include "tools/onnxc/Commands.h"
#include "llvm/Support/FileSystem.h"

using namespace mlir;

namespace onnxc {
namespace {

using Inputs = std::vector<std::optional<Data>>;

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

LogicalResult readOperand(StringRef operand, const LoadedModel &model,
                          Inputs &inputs, MLIRContext *context) {
  auto [name, path] = splitOperand(operand);
  Location loc = fileLocation(context, path);
  size_t next = llvm::find(inputs, std::nullopt) - inputs.begin();
  size_t likely = findTensor(model.inputs(), name).value_or(next);
  int32_t flags = likely < inputs.size() ? model.inputs()[likely].flags : 0;
  FailureOr<std::vector<Data>> values = readDataFile(path, flags, context);
  if (failed(values))
    return failure();

  for (Data &data : *values) {
    bool isAlone = values->size() == 1;
    if (isAlone && !name.empty())
      data.name = name;
    std::optional<size_t> index = findTensor(model.inputs(), data.name);
    if (!index && isAlone && name.empty() && next < inputs.size())
      index = next;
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
    inputs[*index] = std::move(data);
  }
  return success();
}

void printValue(const Data &data, StringRef label) {
  constexpr int64_t maxShown = 16;
  llvm::outs() << printable(label) << ": " << data.typeText();
  if (data.type != ONNXC_TYPE_NONE && data.type != ONNXC_TYPE_SEQUENCE) {
    llvm::outs() << " =";
    for (int64_t i = 0; i < std::min(data.count(), maxShown); ++i)
      llvm::outs() << " " << printable(data.textAt(i));
    llvm::outs() << (data.count() > maxShown ? " ..." : "");
  }
  llvm::outs() << "\n";
  for (auto [index, element] : llvm::enumerate(data.elements))
    printValue(element, (label + "[" + Twine(index) + "]").str());
}

LogicalResult writeResults(ArrayRef<Data> results, const CommandLine &line,
                           Compilation &compilation) {
  std::vector<std::string> sources = compilation.sources();
  for (StringRef operand : line.operands)
    sources.push_back(splitOperand(operand).second.str());
  OutputFiles files(&compilation.context, sources);
  if (failed(files.write(line.results, [&](raw_ostream &os) {
        return writeDataFile(results, line.results, os, &compilation.context);
      })))
    return failure();
  return files.commit();
}

} // namespace

std::optional<size_t> findTensor(ArrayRef<onnxc_tensor_info> tensors,
                                 StringRef name) {
  for (auto [index, info] : llvm::enumerate(tensors))
    if (!name.empty() && name == info.name)
      return index;
  return std::nullopt;
}

FailureOr<Inputs> readInputs(ArrayRef<std::string> operands,
                             const LoadedModel &model, MLIRContext *context) {
  Inputs inputs(model.inputs().size());
  for (StringRef operand : operands)
    if (failed(readOperand(operand, model, inputs, context)))
      return failure();
  return inputs;
}

LogicalResult runCommand(const CommandLine &line, Compilation &compilation) {
  Location loc = UnknownLoc::get(&compilation.context);
  auto model = LoadedModel::open(compilation, line.threads);
  if (failed(model))
    return failure();
  FailureOr<Inputs> given =
      readInputs(line.operands, **model, loc.getContext());
  if (failed(given))
    return failure();
  std::vector<Data> inputs;
  for (auto [info, data] : llvm::zip((*model)->inputs(), *given)) {
    if (!data && !(info.flags & ONNXC_TENSOR_OPTIONAL))
      return report(loc, Problem::BadInputData)
             << "input '" << Twine(info.name) << "' is missing; give it as "
             << Twine(info.name) << "=FILE";
    inputs.push_back(std::move(data).value_or(Data()));
  }

  Call call(**model, loc);
  if (failed(call.bind(std::move(inputs))) || failed(call.run()))
    return failure();
  if (!line.results.empty())
    return writeResults(call.results(), line, compilation);
  for (const Data &result : call.results())
    printValue(result, result.name);
  return success();
}

} // namespace onnxc
