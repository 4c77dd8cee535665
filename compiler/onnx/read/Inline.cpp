//===- Inline.cpp - Calls of functions ------------------------------------===//

#include "compiler/onnx/read/GraphReader.h"
#include "dialects/onnx/Schemas.h"
#include "support/Diagnostics.h"

using namespace mlir;

namespace onnxc::onnxir {

const onnx::FunctionProto *
GraphReader::findFunction(const onnx::NodeProto &proto) const {
  StringRef domain = canonicalDomain(proto.domain());
  auto found = functions.find({domain, proto.op_type(), proto.overload()});
  // A model may carry a body for a standard operator, as a fallback.
  if (found == functions.end() ||
      (domain.empty() && !schemaHistory(proto.op_type()).empty()))
    return nullptr;
  return found->second;
}

/// Counts without building, so that a file whose calls double at each level is
/// refused at once. Recursion and depth count as nothing: inlining finds them.
int64_t GraphReader::inlinedSize(const NodeList &nodes, unsigned level) {
  int64_t size = 0;
  if (level > maxNesting)
    return size;
  for (const onnx::NodeProto &node : nodes) {
    ++size;
    for (const auto &attribute : node.attribute())
      size += inlinedSize(attribute.g().node(), level + 1);
    if (const onnx::FunctionProto *function = findFunction(node)) {
      if (inlinedSizes.try_emplace(function, 0).second) {
        int64_t body = inlinedSize(function->node(), level + 1);
        inlinedSizes[function] = body;
      }
      size += inlinedSizes[function];
    }
  }
  return std::min(size, maxInlinedNodes + 1);
}

FailureOr<Values> GraphReader::readCall(const onnx::FunctionProto &function,
                                        const onnx::NodeProto &proto,
                                        const Node &call, Subgraphs subgraphs,
                                        const Frame &caller, Builder &b) {
  if (llvm::is_contained(callStack, &function)) {
    passedLimit = true;
    return report(b.loc, Problem::TooDeep)
           << "function '" << call.name << "' is recursive";
  }
  if (inlinedSize(function.node(), 0) > maxInlinedNodes) {
    passedLimit = true;
    return report(b.loc, Problem::TooLarge)
           << "inlining function '" << call.name << "' gives over "
           << maxInlinedNodes << " nodes";
  }

  Frame frame{caller.opsets,
              call.attributes,
              std::move(subgraphs),
              (nodesOf(b.loc).front().name + "/").str(),
              {}};
  auto wanted = llvm::map_to_vector(
      proto.output(), [](const std::string &name) { return !name.empty(); });
  callStack.push_back(&function);
  FailureOr<Values> results = readBody(function, call, wanted, frame, b);
  callStack.pop_back();
  return results;
}

FailureOr<Values> GraphReader::readFunction(const onnx::FunctionProto &function,
                                            const Node &call,
                                            ArrayRef<bool> wanted, Builder &b) {
  Frame frame{{}, call.attributes, {}, "", b.loc};
  frame.opsets[""] = newestOpset("");
  return readBody(function, call, wanted, frame, b);
}

FailureOr<Values> GraphReader::readBody(const onnx::FunctionProto &function,
                                        const Node &call, ArrayRef<bool> wanted,
                                        Frame &frame, Builder &b) {
  if (std::ssize(call.inputs) > function.input_size() ||
      std::ssize(wanted) > function.output_size())
    return report(b.loc, Problem::BadOperands)
           << "function '" << call.name << "' has only "
           << function.input_size() << " input(s) and "
           << function.output_size() << " output(s)";
  readOpsets(function.opset_import(), frame);
  Scope scope{frame, nullptr, b.getInsertionBlock()};
  for (auto [index, name] : llvm::enumerate(function.input()))
    scope.values[name] = call.input(index);
  for (const auto &info : function.value_info())
    scope.declared[info.name()] = &info.type();

  Node defaults;
  Subgraphs defaultGraphs;
  for (const auto &attribute : function.attribute_proto())
    if (failed(readAttribute(attribute, scope, defaults, defaultGraphs, b.loc)))
      return failure();
  for (NamedAttribute attribute : defaults.attributes)
    if (!frame.attributes.get(attribute.getName()))
      frame.attributes.push_back(attribute);
  frame.subgraphs.merge(defaultGraphs);

  SmallVector<StringRef> outputs;
  for (auto [name, isWanted] : llvm::zip(function.output(), wanted))
    outputs.push_back(isWanted ? StringRef(name) : "");
  return readNodes(function.node(), outputs, scope, b);
}

} // namespace onnxc::onnxir
