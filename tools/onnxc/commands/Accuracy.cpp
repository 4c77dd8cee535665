//===- Accuracy.cpp - onnxc accuracy: the errors of outputs and layers ----===//

#include "tools/onnxc/calibrate/Accuracy.h"

#include "tools/onnxc/commands/Commands.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
namespace json = llvm::json;

namespace onnxc {

/// JSON has no infinity.
static json::Value number(std::optional<double> x) {
  return x ? json::Value(std::min(*x, std::numeric_limits<double>::max()))
           : nullptr;
}

static void printJson(const Accuracy &accuracy) {
  json::Array outputs, layers;
  for (const auto &[name, error] : accuracy.outputs)
    outputs.push_back(
        json::Object{{"name", utf8(name)}, {"error", number(error)}});
  for (const LayerAccuracy &each : accuracy.layers)
    layers.push_back(json::Object{{"node", utf8(each.layer.node)},
                                  {"operator", each.layer.opType},
                                  {"output_error", number(each.outputError)},
                                  {"own_error", number(each.ownError)},
                                  {"kept_float", each.isKept}});
  llvm::outs() << llvm::formatv(
      "{0:2}\n", json::Value(json::Object{{"version", 1},
                                          {"outputs", std::move(outputs)},
                                          {"layers", std::move(layers)}}));
}

static void printTable(const Accuracy &accuracy) {
  auto text = [](std::optional<double> x) {
    return x ? llvm::formatv("{0:e2}", *x).str() : "-";
  };
  for (const auto &[name, error] : accuracy.outputs)
    llvm::outs() << "output " << printable(name) << ": relative error "
                 << text(error) << "\n";
  if (accuracy.layers.empty())
    return;
  constexpr const char *row = "{0,12}  {1,9}  {2,-13}  {3}{4}\n";
  llvm::outs() << "\n"
               << llvm::formatv(row, "output error", "own error", "operator",
                                "node", "");
  for (const LayerAccuracy &each : accuracy.layers)
    llvm::outs() << llvm::formatv(
        row, text(each.outputError), text(each.ownError), each.layer.opType,
        printable(each.layer.node), each.isKept ? "  (kept in float)" : "");
}

LogicalResult accuracyCommand(const CommandLine &line,
                              Compilation &compilation) {
  FailureOr<Accuracy> accuracy = measureAccuracy(compilation, line.threads);
  if (succeeded(accuracy))
    (line.json ? printJson : printTable)(*accuracy);
  return success(succeeded(accuracy));
}

} // namespace onnxc
