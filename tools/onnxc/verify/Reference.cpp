//===- Reference.cpp - What a compiled model is compared with -------------===//

#include "tools/onnxc/verify/Reference.h"

#include "tools/onnxc/calibrate/Accuracy.h"
#include "tools/onnxc/tensors/DataFiles.h"
#include "llvm/Support/JSON.h"

#include <iostream>

using namespace mlir;
namespace json = llvm::json;

namespace onnxc {

static FailureOr<Results> runOn(const LoadedModel &model, ArrayRef<Data> given,
                                Location loc) {
  // A part of the model may need fewer of them.
  std::vector<Data> inputs;
  for (const onnxc_tensor_info &info : model.inputs())
    for (const Data &data : given)
      if (data.name == info.name)
        inputs.push_back(data);
  Call call(model, loc);
  if (failed(call.bind(std::move(inputs))) || failed(call.run()))
    return failure();
  return call.results();
}

Reference compiledWith(const Options &options, ArrayRef<Data> inputs,
                       MLIRContext *context) {
  return [=](ArrayRef<std::string> tensors) {
    Options changed = options;
    changed.weightsFile.clear();
    if (!tensors.empty()) {
      changed.import.outputs = tensors;
      changed.states.clear();
      changed.findsStates = false;
      changed.context = 0;
    }
    Compilation compilation(changed);
    compilation.beforeQuantizing = meetMaxError;
    auto model = LoadedModel::open(compilation, 0);
    FailureOr<Results> results = failure();
    if (succeeded(model))
      results = runOn(**model, inputs, UnknownLoc::get(&compilation.context));
    if (failed(results) && tensors.empty())
      compilation.findings.repeatErrors(context);
    return results;
  };
}

static StringRef kindOf(const Data &data) {
  switch (data.type) {
  case ONNXC_TYPE_NONE:
    return "none";
  case ONNXC_TYPE_SEQUENCE:
    return "sequence";
  case ONNXC_TYPE_MAP:
    return "map";
  default:
    return "tensor";
  }
}

/// A map is written as the sequence of its keys and its values.
static FailureOr<json::Array>
writeInputs(StringRef folder, ArrayRef<Data> inputs, MLIRContext *context) {
  json::Array described;
  for (Data data : inputs) {
    std::string path =
        llvm::formatv("{0}/input_{1}.pb", folder, described.size());
    described.push_back(
        json::Object{{"name", utf8(data.name)}, {"kind", kindOf(data)}});
    if (data.type == ONNXC_TYPE_MAP)
      data.type = ONNXC_TYPE_SEQUENCE;
    if (llvm::Error error = llvm::writeToOutput(path, [&](raw_ostream &os) {
          os << writePb(data);
          return llvm::Error::success();
        }))
      return report(fileLocation(context, path), Problem::CannotWrite)
             << toString(std::move(error));
  }
  return described;
}

static FailureOr<Results> ask(StringRef folder, ArrayRef<Data> inputs,
                              ArrayRef<std::string> wanted,
                              MLIRContext *context) {
  FailureOr<json::Array> described = writeInputs(folder, inputs, context);
  if (failed(described))
    return failure();
  llvm::outs() << json::Object{{"inputs", std::move(*described)},
                               {"wanted",
                                json::Array(llvm::map_range(wanted, utf8))}}
               << "\n";
  llvm::outs().flush();
  if (std::string answer; !std::getline(std::cin, answer) || answer != "ok")
    return failure();

  Results results;
  for (size_t index = 0; index < wanted.size(); ++index) {
    std::string path = llvm::formatv("{0}/output_{1}.pb", folder, index);
    auto values = readDataFile(path, ONNXC_TENSOR_OPTIONAL, context);
    if (failed(values))
      return failure();
    results.push_back(std::move(values->front()));
  }
  return results;
}

Reference askingCaller(StringRef folder, ArrayRef<Data> inputs,
                       const LoadedModel &model, MLIRContext *context) {
  std::vector<std::string> outputs;
  for (const onnxc_tensor_info &output : model.outputs())
    outputs.emplace_back(output.name);
  return [=](ArrayRef<std::string> tensors) -> FailureOr<Results> {
    if (!tensors.empty())
      return ask(folder, inputs, tensors, context);
    FailureOr<Results> results = ask(folder, inputs, outputs, context);
    if (failed(results))
      return report(UnknownLoc::get(context), Problem::CannotRead)
             << "the reference gave no outputs";
    return results;
  };
}

} // namespace onnxc
