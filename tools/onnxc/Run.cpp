//===- Run.cpp - onnxc run: one run on tensors from files -----------------===//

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

LogicalResult runCommand(const CommandLine &line, Compilation &compilation) {
  Location loc = UnknownLoc::get(&compilation.context);
  auto model = LoadedModel::open(compilation, line.threads);
  if (failed(model))
    return failure();
  FailureOr<Inputs> given = readInputs(line.operands, **model, compilation);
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
    return compilation.writeFile(line.results, [&](raw_ostream &os) {
      return writeDataFile(call.results(), line.results, os, loc.getContext());
    });
  for (const Data &result : call.results())
    printValue(result, result.name);
  return success();
}

} // namespace onnxc
