//===- Run.cpp - onnxc run: one run on tensors from files -----------------===//

#include "tools/onnxc/commands/Commands.h"
#include "tools/onnxc/commands/Inputs.h"
#include "tools/onnxc/tensors/DataFiles.h"

using namespace mlir;

namespace onnxc {
namespace {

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

  (*model)->setSeed(line.seed);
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
