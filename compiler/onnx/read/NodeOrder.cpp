//===- NodeOrder.cpp - Which nodes are needed, and in what order ----------===//

#include "compiler/onnx/read/NodeOrder.h"

#include "support/Diagnostics.h"
#include "llvm/ADT/DenseSet.h"

using namespace mlir;

namespace onnxc::onnxir {
using Names = SmallVector<StringRef>;

static void appendCaptures(const onnx::GraphProto &graph, Names &names);

void appendUses(const onnx::NodeProto &node, Names &names) {
  llvm::append_range(names, node.input());
  for (const onnx::AttributeProto &attribute : node.attribute())
    if (attribute.has_g())
      appendCaptures(attribute.g(), names);
}

static void appendCaptures(const onnx::GraphProto &graph, Names &names) {
  DenseSet<StringRef> seen;
  Names uses;
  for (const auto &input : graph.input())
    seen.insert(input.name());
  for (const auto &tensor : graph.initializer())
    seen.insert(tensor.name());
  for (const auto &tensor : graph.sparse_initializer())
    seen.insert(tensor.values().name());
  for (const auto &node : graph.node()) {
    seen.insert_range(node.output());
    appendUses(node, uses);
  }
  for (const auto &output : graph.output())
    uses.push_back(output.name());
  for (StringRef name : uses)
    if (seen.insert(name).second)
      names.push_back(name);
}

namespace {

/// Sorts by depth-first search on a stack of its own, as chains can be long.
class Sorter {
public:
  Sorter(const NodeList &nodes, Locator locate)
      : nodes(nodes), locate(locate), states(nodes.size(), State::Unused),
        needs(nodes.size()) {}

  LogicalResult findProducers(function_ref<bool(StringRef)> isGiven) {
    for (int index = 0; index < nodes.size(); ++index)
      for (StringRef name : nodes[index].output())
        if (!name.empty() && !isGiven(name) &&
            !producers.try_emplace(name, index).second)
          return report(locate(nodes[index]), Problem::MalformedGraph)
                 << "'" << name << "' is defined twice";
    return success();
  }

  void markNeeded(ArrayRef<StringRef> outputs) {
    SmallVector<int> pending = producersOf(outputs);
    while (!pending.empty()) {
      int index = pending.pop_back_val();
      if (std::exchange(states[index], State::Needed) == State::Needed)
        continue;
      Names uses;
      appendUses(nodes[index], uses);
      needs[index] = producersOf(uses);
      llvm::append_range(pending, needs[index]);
    }
  }

  /// Appends a needed node to `order`, after all that it needs.
  LogicalResult place(int root, SmallVector<const onnx::NodeProto *> &order) {
    if (states[root] != State::Needed)
      return success();
    SmallVector<int> path = {root};
    while (!path.empty()) {
      int index = path.back();
      states[index] = State::OnPath;
      if (needs[index].empty()) {
        states[index] = State::Placed;
        order.push_back(&nodes[path.pop_back_val()]);
        continue;
      }
      int next = needs[index].pop_back_val();
      if (states[next] == State::OnPath)
        return report(locate(nodes[next]), Problem::Cycle)
               << "it depends on its own output, through a cycle of "
               << path.end() - llvm::find(path, next) << " node(s)";
      if (states[next] == State::Needed)
        path.push_back(next);
    }
    return success();
  }

private:
  enum class State : uint8_t { Unused, Needed, OnPath, Placed };

  SmallVector<int> producersOf(ArrayRef<StringRef> names) const {
    SmallVector<int> indices;
    for (StringRef name : names)
      if (auto found = producers.find(name); found != producers.end())
        indices.push_back(found->second);
    return indices;
  }

  const NodeList &nodes;
  Locator locate;
  DenseMap<StringRef, int> producers;
  std::vector<State> states;
  std::vector<SmallVector<int>> needs;
};

} // namespace

FailureOr<SmallVector<const onnx::NodeProto *>>
orderNodes(const NodeList &nodes, ArrayRef<StringRef> outputs,
           function_ref<bool(StringRef)> isGiven, Locator locate) {
  Sorter sorter(nodes, locate);
  if (failed(sorter.findProducers(isGiven)))
    return failure();
  sorter.markNeeded(outputs);
  SmallVector<const onnx::NodeProto *> order;
  for (int index = 0; index < nodes.size(); ++index)
    if (failed(sorter.place(index, order)))
      return failure();
  return order;
}

} // namespace onnxc::onnxir
