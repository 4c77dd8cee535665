//===- Graphs.cpp - Graphs that are one chain of kernels ------------------===//
//
// Any other graph is refused, since it would mean that an edge was forgotten.
//
//===----------------------------------------------------------------------===//

#include "Driver.h"

#include <algorithm>

namespace emulation {
namespace {

struct Node {
  Handle handle;
  Launch launch;
  std::vector<Handle> dependencies;
};
using Graph = std::vector<Node>;

struct Executable {
  Handle origin;
  Graph nodes;
};

auto &graphs = *new Objects<Graph>;
auto &executables = *new Objects<Executable>;

/// CUDA_KERNEL_NODE_PARAMS_v1 and CUgraphEdgeData.
struct NodeParameters {
  Handle function;
  Geometry geometry;
  void **arguments, **extra;
};
struct Edge {
  unsigned char fromPort, toPort, type, reserved[5];
  bool operator==(const Edge &) const = default;
};

Node *find(Graph &graph, Handle node) {
  auto found = std::ranges::lower_bound(graph, node, {}, &Node::handle);
  return found == graph.end() || found->handle != node ? nullptr : &*found;
}

Result prepare(Launch &launch, const NodeParameters &parameters) {
  return prepare(launch, parameters.function, parameters.geometry,
                 parameters.arguments, parameters.extra);
}

} // namespace

Handle addChain(const std::vector<Launch> &launches) {
  Graph graph;
  for (const Launch &launch : launches) {
    Node node{++device().lastHandle, launch, {}};
    if (!graph.empty())
      node.dependencies = {graph.back().handle};
    graph.push_back(node);
  }
  return graphs.add(graph);
}

extern "C" {

Result cuGraphCreate(Handle *graph, unsigned flags) {
  ENTER(Initialization);
  if (flags)
    return InvalidValue;
  *graph = graphs.add({});
  return Success;
}

Result cuGraphDestroy(Handle graph) {
  ENTER(Initialization);
  return graphs.destroy(graph);
}

Result cuGraphAddKernelNode(Handle *added, Handle handle,
                            const Handle *dependencies, size_t count,
                            const NodeParameters *parameters) {
  ENTER(HealthyContext);
  Graph *graph = graphs.find(handle);
  if (!graph || (count && !dependencies))
    return InvalidValue;
  Node node{++device().lastHandle, {}, {dependencies, dependencies + count}};
  for (Handle dependency : node.dependencies)
    if (!find(*graph, dependency))
      return InvalidValue;
  TRY(prepare(node.launch, *parameters));
  *added = graph->emplace_back(std::move(node)).handle;
  return Success;
}

Result cuGraphAddDependencies_v2(Handle handle, const Handle *from,
                                 const Handle *to, const Edge *edges,
                                 size_t count) {
  ENTER(Initialization);
  constexpr Edge kProgrammatic{1, 0, 1, {}};
  Graph *graph = graphs.find(handle);
  for (size_t i = 0; i < count; ++i) {
    Node *node = graph && find(*graph, from[i]) ? find(*graph, to[i]) : nullptr;
    Edge edge = edges ? edges[i] : Edge{};
    if (!node || std::ranges::count(node->dependencies, from[i]) ||
        (edge != Edge{} && edge != kProgrammatic))
      return InvalidValue;
    node->dependencies.push_back(from[i]);
    node->launch.isDependentLaunch = edge == kProgrammatic;
  }
  return Success;
}

Result cuGraphInstantiateWithFlags(Handle *executable, Handle handle,
                                   unsigned long long flags) {
  ENTER(HealthyContext);
  Graph *graph = graphs.find(handle);
  if (!graph)
    return InvalidValue;
  std::vector<Handle> previous;
  for (const Node &node : *graph) {
    if (node.dependencies != previous)
      return NotSupported;
    previous = {node.handle};
  }
  *executable = executables.add({handle, *graph});
  return Success;
}

Result cuGraphExecDestroy(Handle executable) {
  ENTER(Initialization);
  return executables.destroy(executable);
}

/// The node must still be in the graph that the executable came from, and its
/// edges stay as they are. Launches that are enqueued do not change.
Result cuGraphExecKernelNodeSetParams(Handle handle, Handle original,
                                      const NodeParameters *parameters) {
  ENTER(HealthyContext);
  Executable *executable = executables.find(handle);
  Node *node = executable && graphs.find(executable->origin)
                   ? find(executable->nodes, original)
                   : nullptr;
  if (!node)
    return InvalidValue;
  Launch launch;
  TRY(prepare(launch, *parameters));
  launch.isDependentLaunch = node->launch.isDependentLaunch;
  node->launch = std::move(launch);
  return Success;
}

Result cuGraphLaunch(Handle handle, Handle stream) {
  ENTER(HealthyContext);
  Executable *executable = executables.find(handle);
  if (!executable)
    return InvalidValue;
  if (isCapturing(stream))
    return CaptureUnsupported;
  for (const Node &node : executable->nodes)
    TRY(enqueue(stream, node.launch));
  return Success;
}
}

} // namespace emulation
