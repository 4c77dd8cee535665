//===- Print.cpp - A summary as text and as JSON --------------------------===//

#include "compiler/inspect/Summary.h"

#include "dialects/nn/NN.h"
#include "dialects/onnx/TypeText.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
namespace json = llvm::json;

namespace onnxc {
namespace {

/// Such as `25.6 M`, and then `unit`.
std::string amount(int64_t number, StringRef unit) {
  if (number < 1000)
    return (Twine(number) + (unit.empty() ? "" : " ") + unit).str();
  auto value = static_cast<double>(number);
  StringRef prefixes = " kMGTPE";
  for (; value >= 999.95; value /= 1000)
    prefixes = prefixes.drop_front();
  return llvm::formatv("{0:f1} {1}{2}", value, prefixes.front(), unit);
}

/// A formula can be long, so this gives its value at each extent's bound, or
/// without one at its least.
std::string amount(nn::Extent formula, StringRef unit) {
  constexpr size_t kMostListed = 4;
  if (dependsOnValues(formula))
    return "depends on tensor values";
  nn::Shape symbols;
  formula.collectSymbols(symbols);
  SmallVector<std::string> settings;
  for (const nn::Extent &symbol : symbols) {
    auto [least, most] = symbol.range();
    int64_t size = most < nn::kUnbounded ? most : std::max<int64_t>(least, 1);
    formula = substitute(formula, symbol, size);
    settings.push_back(symbol.pretty() + "=" + std::to_string(size));
  }
  llvm::sort(settings);
  if (size_t count = settings.size(); count > kMostListed + 1) {
    settings.resize(kMostListed);
    settings.push_back("and " + std::to_string(count - kMostListed) + " more");
  }
  return amount(formula.value(), unit) + (settings.empty() ? "" : " at ") +
         llvm::join(settings, ", ");
}

void printTable(raw_ostream &os, StringRef title,
                ArrayRef<std::pair<std::string, std::string>> rows) {
  size_t width = 0;
  for (const auto &row : rows)
    width = std::max(width, printable(row.first).size());
  os << "\n" << title << "\n";
  for (const auto &[name, text] : rows)
    os << "  " << llvm::left_justify(printable(name), width + 2)
       << printable(text) << "\n";
}

void printMemory(raw_ostream &os, const MemoryUse &memory) {
  os << "Flash       " << memory.flash() << " B: " << memory.weights
     << " of weights, " << memory.code << " of code\n";
  if (memory.workspace)
    os << "RAM         " << memory.ram() << " B: " << *memory.workspace
       << " of workspace, " << memory.stack << " of stack\n";
  auto row = [&](auto weights, auto code, auto ram, StringRef name) {
    os << llvm::formatv("  {0,8} {1,7} {2,8}  {3}\n", weights, code, ram, name);
  };
  os << "\nBytes by layer\n";
  row("Weights", "Code", "RAM", "Node");
  for (const MemoryUse::Layer &layer : memory.layers)
    row(layer.weights, layer.code, layer.workspace,
        printable(layer.operatorName.empty()
                      ? layer.name
                      : layer.name + " (" + layer.operatorName + ")"));
}

json::Value toJson(const std::optional<nn::Extent> &extent) {
  if (!extent)
    return nullptr;
  if (extent->isConstant())
    return extent->value();
  return dependsOnValues(*extent) ? "?" : utf8(extent->formula());
}

json::Array toJson(ArrayRef<std::string> names) {
  return json::Array(llvm::map_range(names, utf8));
}

json::Object toJson(const std::map<std::string, int64_t> &numbers) {
  json::Object object;
  for (const auto &[name, number] : numbers)
    object[utf8(name)] = number;
  return object;
}

json::Value toJson(const std::optional<MemoryUse> &memory) {
  if (!memory)
    return nullptr;
  json::Array layers;
  for (const MemoryUse::Layer &layer : memory->layers)
    layers.push_back(json::Object{{"nodes", toJson(layer.nodes)},
                                  {"weights_bytes", layer.weights},
                                  {"code_bytes", layer.code},
                                  {"ram_bytes", layer.workspace}});
  return json::Object{
      {"flash_bytes", memory->flash()},
      {"weights_bytes", memory->weights},
      {"ram_bytes", memory->workspace ? json::Value(memory->ram()) : nullptr},
      {"stack_bytes", memory->stack},
      {"layers", std::move(layers)}};
}

json::Object tensorToJson(const Summary &summary, StringRef name) {
  Type type = summary.types.lookup(name);
  json::Object tensor{
      {"name", utf8(name)}, {"type", utf8(typeText(type))}, {"shape", nullptr}};
  if (!hasExtents(type))
    return tensor;
  tensor["type"] =
      typeText(UnrankedTensorType::get(getElementTypeOrSelf(type)));
  tensor["shape"] = json::Array(
      llvm::map_range(nn::shapeOf(type),
                      [](const nn::Extent &extent) { return toJson(extent); }));
  return tensor;
}

json::Array nodesToJson(const Summary &summary) {
  json::Array nodes;
  for (const Summary::Node &node : summary.nodes)
    nodes.push_back(json::Object{
        {"name", utf8(node.name)},
        {"operator", utf8(node.operatorName)},
        {"inputs", toJson(node.inputs)},
        {"outputs", toJson(node.outputs)},
        {"parent", node.parent},
        {"flops", summary.flops ? toJson(summary.flopsOfNodes.lookup(node.name))
                                : nullptr}});
  return nodes;
}

/// One for each input of each node, and for each output of the model. A name is
/// looked up in the node's own graph, and then in those around it.
json::Array edgesToJson(const Summary &summary) {
  using Position = std::optional<size_t>;
  std::map<std::pair<Position, StringRef>, size_t> producers;
  for (auto [position, node] : llvm::enumerate(summary.nodes))
    for (StringRef name : node.outputs)
      producers[{node.parent, name}] = position;
  json::Array edges;
  auto add = [&](StringRef name, Position scope, Position to) {
    while (scope && !producers.contains({scope, name}))
      scope = summary.nodes[*scope].parent;
    auto from = producers.find({scope, name});
    json::Object edge = tensorToJson(summary, name);
    edge["from"] = from == producers.end() ? Position() : from->second;
    edge["to"] = to;
    edges.push_back(std::move(edge));
  };
  for (auto [position, node] : llvm::enumerate(summary.nodes))
    for (StringRef name : node.inputs)
      if (!name.empty())
        add(name, node.parent, position);
  for (StringRef name : summary.outputs)
    add(name, std::nullopt, std::nullopt);
  return edges;
}

} // namespace

void printText(const Summary &summary, raw_ostream &os) {
  using Rows = SmallVector<std::pair<std::string, std::string>>;
  SmallVector<std::string> opsets;
  for (const auto &[domain, version] : summary.opsets)
    opsets.push_back(domain + " " + std::to_string(version));
  if (!summary.producer.empty())
    os << "Producer    " << printable(summary.producer) << "\n";
  os << "Opsets      " << printable(llvm::join(opsets, ", ")) << "\n"
     << "Nodes       " << summary.nodes.size() << "\n"
     << "Parameters  " << amount(summary.parameters, "") << ", in "
     << amount(summary.parameterBytes, "B") << "\n";
  if (summary.flops)
    os << "Arithmetic  " << printable(amount(*summary.flops, "FLOP")) << "\n";
  if (summary.workspaceBytes)
    os << "Kernels     " << summary.kernels.size() << "\n"
       << "Workspace   " << printable(amount(*summary.workspaceBytes, "B"))
       << "\n";
  if (summary.memory)
    printMemory(os, *summary.memory);

  auto tensors = [&](ArrayRef<std::string> names) {
    Rows rows;
    for (const std::string &name : names)
      rows.emplace_back(name, typeText(summary.types.lookup(name)));
    return rows;
  };
  printTable(os, "Inputs", tensors(summary.inputs));
  printTable(os, "Outputs", tensors(summary.outputs));
  auto counts = llvm::to_vector_of<std::pair<std::string, int64_t>>(
      summary.operatorCounts());
  llvm::sort(counts, [](auto &a, auto &b) {
    return std::tie(b.second, a.first) < std::tie(a.second, b.first);
  });
  Rows rows;
  for (const auto &[name, count] : counts)
    rows.emplace_back(name, std::to_string(count));
  printTable(os, "Operators", rows);
}

void printJson(const Summary &summary, raw_ostream &os) {
  auto tensors = [&](ArrayRef<std::string> names) {
    return json::Array(
        llvm::map_range(names, [&](StringRef name) -> json::Value {
          return tensorToJson(summary, name);
        }));
  };
  json::Array kernels;
  for (ArrayRef<std::string> names : summary.kernels)
    kernels.push_back(toJson(names));
  os << llvm::formatv("{0:2}\n",
                      json::Value(json::Object{
                          {"version", 1},
                          {"producer", utf8(summary.producer)},
                          {"opsets", toJson(summary.opsets)},
                          {"inputs", tensors(summary.inputs)},
                          {"outputs", tensors(summary.outputs)},
                          {"operators", toJson(summary.operatorCounts())},
                          {"parameters", summary.parameters},
                          {"parameter_bytes", summary.parameterBytes},
                          {"flops", toJson(summary.flops)},
                          {"workspace_bytes", toJson(summary.workspaceBytes)},
                          {"memory", toJson(summary.memory)},
                          {"kernels", std::move(kernels)},
                          {"nodes", nodesToJson(summary)},
                          {"edges", edgesToJson(summary)}}));
}

} // namespace onnxc
