//===- Divergence.cpp - Finds where optimization changes a result ---------===//
//
// Making every tensor an output would undo the fusion that may be at fault. So
// the search bisects, and each time compiles the model up to one node.
//
//===----------------------------------------------------------------------===//

#include "tools/onnxc/verify/Divergence.h"

#include "compiler/SavedIR.h"
#include "compiler/onnx/read/ModelFile.h"
#include "compiler/onnx/read/NodeOrder.h"
#include "tools/onnxc/calibrate/Accuracy.h"

#include <cmath>

using namespace mlir;

namespace onnxc {
namespace {

using Results = std::vector<Data>;
using Node = const onnx::NodeProto *;

FailureOr<Results> runOn(const LoadedModel &model, ArrayRef<Data> given,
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

/// The error of a sum follows the size of its terms, not that of its result. So
/// the absolute tolerance is at least the relative one of the tensor's RMS.
std::optional<std::string> divergence(const Data &actual, const Data &expected,
                                      Tolerance tolerance) {
  double squares = 0;
  int64_t count = expected.bytes.empty() ? 0 : expected.count();
  for (int64_t i = 0; i < count; ++i)
    // A mask's huge values would excuse any error in the rest.
    if (double x = expected.numberAt(i); std::abs(x) < 1e8)
      squares += x * x / double(count);
  tolerance.absolute =
      std::max(tolerance.absolute, tolerance.relative * std::sqrt(squares));
  return difference(actual, expected, tolerance);
}

class Search {
public:
  Search(const Options &options, ArrayRef<Data> inputs, Tolerance tolerance,
         MLIRContext *context)
      : options(options), inputs(inputs), tolerance(tolerance),
        context(context) {}

  /// What -O0 or the optimizer makes of `outputs`, or of the model's own.
  FailureOr<Results> evaluate(bool optimize,
                              ArrayRef<std::string> outputs = {});
  /// Reports the first node on the way to `output`, which is known to diverge.
  void blame(StringRef output);

private:
  SmallVector<Node> ancestry(StringRef tensor);
  FailureOr<std::optional<std::string>> divergenceAt(StringRef tensor);

  const Options &options;
  ArrayRef<Data> inputs;
  Tolerance tolerance;
  MLIRContext *context;
  onnx::ModelProto file;
};

FailureOr<Results> Search::evaluate(bool optimize,
                                    ArrayRef<std::string> outputs) {
  Options changed = options;
  changed.optimize = optimize;
  changed.weightsFile.clear();
  if (!outputs.empty()) {
    changed.import.outputs = outputs;
    changed.states.clear();
  }
  Compilation compilation(changed);
  compilation.beforeQuantizing = meetMaxError;
  auto model = LoadedModel::open(compilation, 0);
  FailureOr<Results> results = failure();
  if (succeeded(model))
    results = runOn(**model, inputs, UnknownLoc::get(&compilation.context));
  if (failed(results) && outputs.empty())
    compilation.findings.repeatErrors(context);
  return results;
}

/// The nodes that `tensor` depends on, in order, so its own is the last.
SmallVector<Node> Search::ancestry(StringRef tensor) {
  auto isGiven = [&](StringRef name) {
    return llvm::is_contained(options.import.inputs, name);
  };
  auto nowhere = [&](const onnx::NodeProto &) {
    return UnknownLoc::get(context);
  };
  return onnxir::orderNodes(file.graph().node(), tensor, isGiven, nowhere)
      .value_or(SmallVector<Node>());
}

/// Fails if the model cannot be cut there.
FailureOr<std::optional<std::string>> Search::divergenceAt(StringRef tensor) {
  FailureOr<Results> actual = evaluate(true, tensor.str());
  FailureOr<Results> expected =
      failed(actual) ? actual : evaluate(false, tensor.str());
  if (failed(expected))
    return failure();
  return divergence(actual->front(), expected->front(), tolerance);
}

void Search::blame(StringRef output) {
  if (failed(readModelFile(options.model, file, UnknownLoc::get(context))))
    return;
  SmallVector<Node> suspects = ancestry(output);
  if (suspects.empty())
    return;
  Node culprit = suspects.pop_back_val();
  std::string finding = "its result '" + output.str() + "'";
  while (!suspects.empty()) {
    Node node = suspects[suspects.size() / 2];
    llvm::erase(suspects, node);
    DenseSet<Node> before;
    for (const std::string &tensor : node->output()) {
      auto text = tensor.empty()
                      ? FailureOr<std::optional<std::string>>(failure())
                      : divergenceAt(tensor);
      if (failed(text))
        continue;
      before.insert_range(ancestry(tensor));
      if (*text) {
        culprit = node;
        finding = "its result '" + tensor + "': " + **text;
        break;
      }
    }
    // The fault lies before a node that diverges, and not before another.
    llvm::erase_if(suspects, [&](Node suspect) {
      return before.contains(suspect) != (culprit == node);
    });
  }
  StringRef name =
      culprit->name().empty() ? culprit->output(0) : culprit->name();
  report(nodeLocation(context, {name, culprit->op_type()}),
         Problem::WrongResult)
      << "this is the first node to diverge from -O0, in " << finding;
}

} // namespace

LogicalResult compareWithUnoptimized(const LoadedModel &model,
                                     const Options &options,
                                     const std::vector<Data> &inputs,
                                     Tolerance tolerance,
                                     MLIRContext *context) {
  Location loc = UnknownLoc::get(context);
  Search search(options, inputs, tolerance, context);
  FailureOr<Results> actual = runOn(model, inputs, loc);
  if (failed(actual))
    return failure();
  FailureOr<Results> expected = search.evaluate(/*optimize=*/false);
  if (failed(expected))
    return failure();
  std::optional<std::string> first;
  for (auto [got, wanted] : llvm::zip(*actual, *expected)) {
    if (std::optional<std::string> text = divergence(got, wanted, tolerance)) {
      report(loc, Problem::WrongResult)
          << "output '" << got.name << "': " << *text;
      first = first.value_or(got.name);
    }
  }
  if (first && !isIRFile(options.model))
    search.blame(*first);
  return success(!first);
}

} // namespace onnxc
