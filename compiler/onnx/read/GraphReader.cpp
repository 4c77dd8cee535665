//===- GraphReader.cpp - Graphs, scopes and names -------------------------===//

#include "compiler/onnx/read/GraphReader.h"

#include "dialects/onnx/Attributes.h"
#include "dialects/onnx/Schemas.h"
#include "support/Diagnostics.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace onnxc::onnxir {

StringRef nameOf(const onnx::NodeProto &node) {
  if (!node.name().empty())
    return node.name();
  for (const std::string &output : node.output())
    if (!output.empty())
      return output;
  return "";
}

Location tensorLocation(MLIRContext *context, StringRef name, StringRef kind) {
  return NameLoc::get(StringAttr::get(context, kind + " '" + name + "'"));
}

void GraphReader::Scope::declare(const onnx::GraphProto &graph) {
  for (const auto &tensor : graph.initializer())
    dense[tensor.name()] = &tensor;
  for (const auto &tensor : graph.sparse_initializer())
    sparse[tensor.values().name()] = &tensor;
  for (const auto *list : {&graph.value_info(), &graph.output()})
    for (const auto &info : *list)
      declared[info.name()] = &info.type();
}

void GraphReader::readOpsets(
    const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto> &ids,
    Frame &frame) {
  for (const auto &id : ids)
    frame.opsets[canonicalDomain(id.domain())] =
        static_cast<int>(std::clamp<int64_t>(id.version(), 0, INT_MAX));
}

FailureOr<Values> GraphReader::readModel(const onnx::ModelProto &model,
                                         const llvm::StringMap<Value> &inputs,
                                         ArrayRef<StringRef> outputs,
                                         Builder &b) {
  Frame frame;
  // Opsets came with version 3 of the format.
  if (model.ir_version() < 3)
    frame.opsets[""] = 1;
  readOpsets(model.opset_import(), frame);
  for (const auto &id : model.opset_import())
    if (int newest = newestOpset(canonicalDomain(id.domain()));
        newest > 0 && id.version() > newest)
      report(b.loc, Problem::NewerOpset)
          << "opset " << id.version() << " is read as opset " << newest;
  for (const auto &function : model.functions())
    functions[{canonicalDomain(function.domain()), function.name(),
               function.overload()}] = &function;

  Scope scope{frame, nullptr, b.getInsertionBlock(), inputs};
  scope.declare(model.graph());
  return readNodes(model.graph().node(), outputs, scope, b);
}

FailureOr<Values> GraphReader::readNodes(const NodeList &nodes,
                                         ArrayRef<StringRef> outputs,
                                         Scope &scope, Builder &b) {
  llvm::SaveAndRestore deeper(nesting, nesting + 1);
  if (nesting > maxNesting + 1) {
    passedLimit = true;
    return report(b.loc, Problem::TooDeep)
           << "subgraphs and functions nest more than " << maxNesting
           << " deep";
  }
  auto locate = [&](const onnx::NodeProto &node) -> Location {
    if (scope.frame.fixedLocation)
      return scope.frame.fixedLocation;
    std::string name = scope.frame.namePrefix + nameOf(node).str();
    return nodeLocation(b.getContext(), {name, node.op_type()});
  };
  auto isGiven = [&](StringRef name) { return scope.values.contains(name); };
  // Only --inputs may give a value that a node defines as well.
  for (const onnx::NodeProto &node : nodes)
    for (StringRef name : node.output())
      if (nesting > 1 && !name.empty() && isGiven(name))
        return report(locate(node), Problem::MalformedGraph)
               << "'" << name << "' is defined twice: it is also an input";
  auto order = orderNodes(nodes, outputs, isGiven, locate);
  if (failed(order))
    return failure();

  for (const onnx::NodeProto *node : *order) {
    Builder at(b, locate(*node));
    FailureOr<Values> results = readNode(*node, scope, at);
    if (passedLimit)
      return failure();
    if (failed(results))
      results = buildInvalid(node->output_size(), at);
    bindResults(*node, *results, scope, at);
  }

  Values results;
  for (StringRef name : outputs) {
    FailureOr<Value> value = lookup(name, scope, b);
    results.push_back(succeeded(value) ? *value : buildInvalid(1, b).front());
  }
  return results;
}

Values GraphReader::buildInvalid(unsigned count, Builder &b) {
  invalid = true;
  Node node{"Invalid", {}, {}, count};
  return b.build(node);
}

void GraphReader::bindResults(const onnx::NodeProto &proto,
                              const Values &results, Scope &scope, Builder &b) {
  for (auto [name, value] : llvm::zip(proto.output(), results)) {
    if (scope.hasInitializer(name) && !scope.values.contains(name)) {
      report(b.loc, Problem::MalformedGraph)
          << "'" << name << "' is defined twice: it is also an initializer";
      invalid = true;
    }
    if (!name.empty())
      scope.values.try_emplace(name, value);
  }

  // The results of an inlined call keep the names that they have inside it.
  Operation *op = results.front() ? results.front().getDefiningOp() : nullptr;
  if (!op || op->getLoc() != b.loc || scope.frame.fixedLocation ||
      !llvm::equal(op->getResults(), results))
    return;
  SmallVector<Attribute> names, types;
  bool needsTypes =
      readDeclaredType && (schemaHistory(operatorName(op)).empty() ||
                           llvm::is_contained(uninferred, operatorName(op)));
  for (auto [name, result] : llvm::zip(proto.output(), results)) {
    names.push_back(
        b.getStringAttr(name.empty() ? "" : scope.frame.namePrefix + name));
    const onnx::TypeProto *declared = scope.declared.lookup(name);
    Type type = needsTypes && declared ? readDeclaredType(*declared) : Type();
    types.push_back(type ? Attribute(TypeAttr::get(type)) : b.getUnitAttr());
  }
  op->setAttr(tensorNamesAttr, b.getArrayAttr(names));
  if (llvm::any_of(types, llvm::IsaPred<TypeAttr>))
    op->setAttr(declaredTypesAttr, b.getArrayAttr(types));
}

FailureOr<Value> GraphReader::lookup(StringRef name, Scope &scope, Builder &b) {
  if (name.empty())
    return Value();
  for (Scope *outer = &scope; outer; outer = outer->parent) {
    if (auto found = outer->values.find(name); found != outer->values.end())
      return found->second;
    if (outer->hasInitializer(name))
      return outer->values[name] = readInitializer(name, *outer, b);
  }
  return report(b.loc, Problem::UndefinedValue)
         << "'" << name << "' is undefined: no input, initializer or node "
         << "gives it";
}

/// Initializers are read on first use, so unused ones cost nothing. A region
/// is built before its op, so the end of the outer block comes before both.
Value GraphReader::readInitializer(StringRef name, Scope &scope, Builder b) {
  b.loc = tensorLocation(b.getContext(), name, "initializer");
  if (b.getInsertionBlock() != scope.block)
    b.setInsertionPointToEnd(scope.block);
  const onnx::TensorProto *dense = scope.dense.lookup(name);
  FailureOr<ElementsAttr> value =
      dense ? tensors.read(*dense, b.loc)
            : tensors.read(*scope.sparse.lookup(name), b.loc);
  if (failed(value))
    return buildInvalid(1, b).front();
  Value constant = b.constant(*value);
  constant.getDefiningOp()->setAttr(tensorNamesAttr, b.getStrArrayAttr(name));
  return constant;
}

LogicalResult GraphReader::readSubgraph(Subgraph subgraph, Region &region,
                                        Builder b) {
  const onnx::GraphProto &graph = *subgraph.graph;
  Scope scope{subgraph.scope->frame, subgraph.scope, b.createBlock(&region)};
  scope.declare(graph);
  for (const auto &input : graph.input())
    if (!scope.hasInitializer(input.name()))
      scope.values[input.name()] =
          scope.block->addArgument(ValueType::get(b.getContext()), b.loc);

  SmallVector<StringRef> outputs;
  for (const auto &output : graph.output())
    outputs.push_back(output.name());
  FailureOr<Values> results = readNodes(graph.node(), outputs, scope, b);
  if (failed(results))
    return failure();
  if (llvm::is_contained(*results, Value()))
    return report(b.loc, Problem::MalformedGraph)
           << "an output of subgraph '" << graph.name() << "' is absent";
  auto declared = [&](const onnx::ValueInfoProto &output) -> Attribute {
    Type type = readType(output.type(), b.getContext());
    return type ? Attribute(TypeAttr::get(type)) : b.getUnitAttr();
  };
  b.yield(*results)->setAttr(
      declaredTypesAttr,
      b.getArrayAttr(llvm::map_to_vector(graph.output(), declared)));
  return success();
}

} // namespace onnxc::onnxir
