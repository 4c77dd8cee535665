//===- ReadNode.cpp - One node's inputs, attributes and regions -----------===//

#include "compiler/onnx/read/GraphReader.h"
#include "compiler/onnx/upgrade/Upgrade.h"
#include "dialects/onnx/Attributes.h"
#include "dialects/onnx/Schemas.h"
#include "mlir/IR/IRMapping.h"
#include "support/Diagnostics.h"

using namespace mlir;
using onnx::AttributeProto;

namespace onnxc::onnxir {

/// Whether an op of this type could be mistaken for another.
static bool isReserved(StringRef domain, StringRef type) {
  return type.empty() || type.contains('.') ||
         (domain.empty() &&
          llvm::is_contained({"None", "Yield", "Invalid"}, type));
}

static Values cloneRegion(Region &region, const Values &arguments, Builder &b) {
  IRMapping mapping;
  mapping.map(region.getArguments(), arguments);
  for (Operation &op : llvm::drop_end(region.front()))
    b.clone(op, mapping);
  return llvm::map_to_vector(
      region.front().back().getOperands(),
      [&](Value value) { return mapping.lookupOrDefault(value); });
}

FailureOr<Values> GraphReader::readNode(const onnx::NodeProto &proto,
                                        Scope &scope, Builder &b) {
  if (!callStack.empty() && ++inlinedNodes > maxInlinedNodes) {
    passedLimit = true;
    return report(b.loc, Problem::TooLarge)
           << "inlining the functions gives over " << maxInlinedNodes
           << " nodes";
  }
  StringRef domain = canonicalDomain(proto.domain());
  Node node;
  node.name = (domain + (domain.empty() ? "" : ".") + proto.op_type()).str();
  node.outputCount = proto.output_size();
  for (StringRef name : proto.input()) {
    FailureOr<Value> input = lookup(name, scope, b);
    if (failed(input))
      return failure();
    node.inputs.push_back(*input);
  }
  while (!node.inputs.empty() && !node.inputs.back())
    node.inputs.pop_back();
  Subgraphs subgraphs;
  for (const AttributeProto &attribute : proto.attribute())
    if (failed(readAttribute(attribute, scope, node, subgraphs, b.loc)))
      return failure();

  if (!regions.empty() && node.name == regionOperator)
    return cloneRegion(regions[proto.attribute(0).i()], node.inputs, b);
  if (const onnx::FunctionProto *function = findFunction(proto))
    return readCall(*function, proto, node, subgraphs, scope.frame, b);
  if (isReserved(domain, proto.op_type()))
    return report(b.loc, Problem::UnsupportedOperator)
           << "operator '" << node.name << "' is unknown";
  return readOperator(proto, node, subgraphs, scope.frame, b);
}

/// For a node that calls no function: checks it against its schema, and builds
/// it in its newest form.
FailureOr<Values> GraphReader::readOperator(const onnx::NodeProto &proto,
                                            Node &node,
                                            const Subgraphs &subgraphs,
                                            const Frame &frame, Builder &b) {
  StringRef domain = canonicalDomain(proto.domain());
  int opset = frame.opsets.lookup(domain);
  if (opset == 0 && domain.empty())
    return report(b.loc, Problem::UnsupportedOpset)
           << "the model imports no valid opset of the default domain";
  if (opset == 0) {
    report(b.loc, Problem::ToleratedViolation)
        << "the model imports no opset of domain '" << domain << "'";
    opset = INT_MAX;
  }
  if (isExperimental(node, opset))
    return buildExperimental(node, b);
  if (hasFixedOutputs(node.name))
    while (proto.output(static_cast<int>(node.outputCount) - 1).empty())
      --node.outputCount;
  auto graphs = llvm::to_vector(llvm::make_first_range(subgraphs));
  FailureOr<int> version = checkNode(node, graphs, opset, b.loc);
  if (failed(version) || failed(readRegions(subgraphs, node, b)))
    return failure();
  return buildUpgraded(node, *version, b);
}

LogicalResult GraphReader::readAttribute(const AttributeProto &attribute,
                                         Scope &scope, Node &node,
                                         Subgraphs &subgraphs, Location loc) {
  StringRef name = attribute.name();
  // These never bear on the result.
  if (name == "consumed_inputs" || name.starts_with("__"))
    return success();
  if (name.empty() || name.contains('.'))
    return report(loc, Problem::BadAttribute)
           << "'" << name << "' is not a valid name for an attribute";

  if (StringRef reference = attribute.ref_attr_name(); !reference.empty()) {
    const Frame &frame = scope.frame;
    if (Attribute value = frame.attributes.get(reference))
      node.attributes.set(name, value);
    else if (frame.subgraphs.contains(reference))
      subgraphs[name] = frame.subgraphs.at(reference);
    return success();
  }

  AttributeKind kind = kindOf(attribute);
  if (kind == AttributeProto::GRAPH) {
    subgraphs[name] = {&attribute.g(), &scope};
    return success();
  }
  if (kind == AttributeProto::TENSOR || kind == AttributeProto::SPARSE_TENSOR) {
    FailureOr<ElementsAttr> value =
        kind == AttributeProto::TENSOR
            ? tensors.read(attribute.t(), loc, node.name == "Constant")
            : tensors.read(attribute.sparse_tensor(), loc);
    if (succeeded(value))
      node.attributes.set(name, *value);
    return success(succeeded(value));
  }
  Attribute value = readPlainAttribute(attribute, loc.getContext());
  if (!value)
    return report(loc, Problem::UnsupportedType)
           << "attribute '" << name << "' holds a " << kindName(kind)
           << " that onnxc cannot represent";
  node.attributes.set(name, value);
  return success();
}

/// A Loop's counter and condition are scalars. Where its body declares them as
/// vectors, ONNX Runtime gives them the shape [1], and so does this.
static void reshapeLoopInputs(const onnx::GraphProto &graph, Node &loop,
                              Builder &b) {
  Block &body = loop.regions.back()->front();
  Builder inside = b;
  inside.setInsertionPointToStart(&body);
  for (auto [input, argument] :
       llvm::zip(graph.input(), body.getArguments().take_front(2))) {
    if (input.type().tensor_type().shape().dim_size() == 0)
      continue;
    Value vector = inside.reshape(argument, inside.integers({1}));
    argument.replaceAllUsesExcept(vector, vector.getDefiningOp());
    if (argument.getArgNumber() == 1 && loop.input(1))
      loop.inputs[1] = b.reshape(loop.input(1), b.integers({}));
  }
}

LogicalResult GraphReader::readRegions(const Subgraphs &subgraphs, Node &node,
                                       Builder &b) {
  auto names = llvm::to_vector(llvm::make_first_range(subgraphs));
  if (node.name == "If")
    names = {"then_branch", "else_branch"};
  else if (!names.empty() && !llvm::equal(names, ArrayRef<StringRef>("body")))
    node.attributes.set(regionNamesAttr, b.getStrArrayAttr(names));
  for (StringRef name : names) {
    node.regions.push_back(std::make_unique<Region>());
    if (failed(readSubgraph(subgraphs.at(name), *node.regions.back(), b)))
      return failure();
    if (node.name == "Loop")
      reshapeLoopInputs(*subgraphs.at(name).graph, node, b);
  }
  return success();
}

} // namespace onnxc::onnxir
