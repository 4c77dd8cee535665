//===- Divergence.cpp - Finds the first node with a wrong result ----------===//
//
// Making every tensor an output would undo the fusion that may be at fault. So
// the search bisects, and each time compiles the model up to one node.
//
//===----------------------------------------------------------------------===//

#include "tools/onnxc/verify/Divergence.h"

#include "compiler/SavedIR.h"
#include "compiler/onnx/read/ModelFile.h"
#include "compiler/onnx/read/NodeOrder.h"

#include <cmath>

using namespace mlir;

namespace onnxc {
namespace {

using Node = const onnx::NodeProto *;

struct Search {
  /// The first wrong node on the way to `output`, which is known to differ.
  std::optional<WrongNode> bisect(const Difference &output) const;
  /// The nodes that `tensor` depends on, in order, so its own is the last.
  SmallVector<Node> ancestry(StringRef tensor) const;
  /// The first of the node's results that differs, if one does. Those at which
  /// the model cannot be cut are skipped. `compared` gets the others' ancestry.
  std::optional<Difference> compareAt(Node node,
                                      DenseSet<Node> &compared) const;

  const onnx::GraphProto &graph;
  ArrayRef<std::string> inputNames;
  const Reference &ours, &reference;
  Tolerance tolerance;
  MLIRContext *context;
};

SmallVector<Node> Search::ancestry(StringRef tensor) const {
  auto isGiven = [&](StringRef name) {
    return llvm::is_contained(inputNames, name);
  };
  auto nowhere = [&](const onnx::NodeProto &) {
    return UnknownLoc::get(context);
  };
  return onnxir::orderNodes(graph.node(), tensor, isGiven, nowhere)
      .value_or(SmallVector<Node>());
}

std::optional<Difference> Search::compareAt(Node node,
                                            DenseSet<Node> &compared) const {
  for (const std::string &tensor : node->output()) {
    if (tensor.empty())
      continue;
    FailureOr<Results> actual = ours(tensor);
    FailureOr<Results> expected = failed(actual) ? actual : reference(tensor);
    if (failed(expected))
      continue;
    compared.insert_range(ancestry(tensor));
    if (auto text =
            differenceOfSums(actual->front(), expected->front(), tolerance))
      return Difference{tensor, *text};
  }
  return std::nullopt;
}

std::optional<WrongNode> Search::bisect(const Difference &output) const {
  SmallVector<Node> suspects = ancestry(output.tensor);
  if (suspects.empty())
    return std::nullopt;
  Node culprit = suspects.pop_back_val();
  Difference result = output;
  while (!suspects.empty()) {
    Node middle = suspects[suspects.size() / 2];
    llvm::erase(suspects, middle);
    DenseSet<Node> compared;
    std::optional<Difference> found = compareAt(middle, compared);
    if (found)
      std::tie(culprit, result) = std::pair(middle, *found);
    // The fault lies behind a node that differs, and not behind one that
    // agrees.
    llvm::erase_if(suspects, [&](Node suspect) {
      return compared.contains(suspect) != found.has_value();
    });
  }
  return WrongNode{culprit->name().empty() ? culprit->output(0)
                                           : culprit->name(),
                   culprit->op_type(), result};
}

} // namespace

std::optional<std::string> differenceOfSums(const Data &actual,
                                            const Data &expected,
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

FailureOr<Divergence>
findDivergence(const Options &options, ArrayRef<Data> inputs,
               const Results &actual, const Reference &reference,
               Tolerance tolerance, MLIRContext *context) {
  FailureOr<Results> expected = reference({});
  if (failed(expected))
    return failure();
  Divergence found;
  for (auto [got, wanted] : llvm::zip(actual, *expected))
    if (auto text = differenceOfSums(got, wanted, tolerance))
      found.outputs.push_back({got.name, *text});

  onnx::ModelProto file;
  if (found.outputs.empty() || isIRFile(options.model) ||
      failed(readModelFile(options.model, file, UnknownLoc::get(context))))
    return found;
  Reference ours = compiledWith(options, inputs, context);
  Search search{file.graph(), options.import.inputs, ours, reference, tolerance,
                context};
  found.node = search.bisect(found.outputs.front());
  return found;
}

} // namespace onnxc
