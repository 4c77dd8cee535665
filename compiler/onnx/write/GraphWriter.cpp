//===- GraphWriter.cpp - Graphs, nodes and names --------------------------===//

#include "compiler/onnx/write/GraphWriter.h"

#include "dialects/nn/NN.h"
#include "dialects/onnx/Attributes.h"
#include "dialects/onnx/ElementTypes.h"
#include "dialects/onnx/Schemas.h"
#include "support/Diagnostics.h"
#include "llvm/ADT/StringSet.h"

using namespace mlir;

namespace onnxc::onnxir {
namespace {

/// Hands out names that differ from all earlier ones.
class Names {
public:
  std::string take(StringRef wanted) {
    std::string name = wanted.str();
    while (!taken.insert(name).second)
      name = (wanted + "_" + Twine(++clashes[wanted])).str();
    return name;
  }

private:
  llvm::StringSet<> taken;
  llvm::StringMap<int> clashes;
};

/// The name that the file gave; it is empty for an output that was left out.
std::optional<StringRef> givenName(Value value) {
  if (auto result = dyn_cast<OpResult>(value))
    if (auto names =
            result.getOwner()->getAttrOfType<ArrayAttr>(tensorNamesAttr))
      return cast<StringAttr>(names[result.getResultNumber()]).strref();
  auto loc = dyn_cast<NameLoc>(value.getLoc());
  StringRef name = loc ? loc.getName().strref() : "";
  if (name.consume_front("initializer '") && name.consume_back("'"))
    return name;
  return std::nullopt;
}

std::string nodeName(Location loc, StringRef fallback) {
  SmallVector<NodeName> nodes = nodesOf(loc);
  return (nodes.empty() || nodes[0].name.empty() ? fallback : nodes[0].name)
      .str();
}

/// Extents that follow from the inputs' are named by their formulas.
onnx::TypeProto writeNamedType(Type type) {
  onnx::TypeProto proto = writeType(type);
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor || !tensor.getEncoding())
    return proto;
  auto isOurs = [](const nn::Atom &symbol) {
    return symbol.name.find_first_of("$%~") == 0;
  };
  auto &dims = *proto.mutable_tensor_type()->mutable_shape()->mutable_dim();
  for (auto [dim, extent] : llvm::zip(dims, nn::shapeOf(type)))
    if (!extent.isConstant() && !extent.anySymbol(isOurs))
      dim.set_dim_param(extent.asSymbol() ? extent.asSymbol()->name
                                          : extent.formula());
  return proto;
}

onnx::TypeProto writeZipMapType(Operation *op) {
  auto strings = op->getAttrOfType<ArrayAttr>("classlabels_strings");
  onnx::TypeProto proto;
  auto &map =
      *proto.mutable_sequence_type()->mutable_elem_type()->mutable_map_type();
  map.set_key_type(strings && !strings.empty() ? onnx::TensorProto::STRING
                                               : onnx::TensorProto::INT64);
  map.mutable_value_type()->mutable_tensor_type()->set_elem_type(
      onnx::TensorProto::FLOAT);
  return proto;
}

class GraphWriter {
public:
  GraphWriter(const Opsets &opsets, TypeOracle typeOf, onnx::GraphProto &top)
      : opsets(opsets), typeOf(typeOf), top(top) {}
  void writeMain(func::FuncOp main);

private:
  std::string newName(Value value);
  const std::string &nameOf(Value value);
  const std::string &inputName(Value value, onnx::GraphProto &graph);
  void writeAttribute(NamedAttribute attribute, onnx::NodeProto &node);
  void writeNode(Operation *op, onnx::GraphProto &graph);
  void writeBlock(Block &block, ArrayRef<std::string> outputs,
                  onnx::GraphProto &graph);
  void writeRegion(Region &region, StringRef name, onnx::NodeProto &node);

  const Opsets &opsets;
  TypeOracle typeOf;
  onnx::GraphProto &top;
  Names tensorNames, nodeNames;
  DenseMap<Value, std::string> names;
  DenseMap<std::pair<Value, onnx::GraphProto *>, std::string> constants;
};

std::string GraphWriter::newName(Value value) {
  std::string name = givenName(value).value_or("").str();
  if (name.empty())
    name = nodeName(value.getLoc(), "") +
           (constantValue(value) ? "_constant" : "_value");
  return tensorNames.take(name);
}

const std::string &GraphWriter::nameOf(Value value) {
  auto [entry, isNew] = names.try_emplace(value);
  if (isNew)
    entry->second = newName(value);
  return entry->second;
}

/// A constant is written on its first use, as some become attributes. Shape
/// inference reads none from an outer graph, so each has its own small ones.
const std::string &GraphWriter::inputName(Value value,
                                          onnx::GraphProto &graph) {
  constexpr int64_t kMostCopied = 32;
  ElementsAttr constant = constantValue(value);
  if (!constant)
    return nameOf(value);
  onnx::GraphProto &home = constant.size() <= kMostCopied ? graph : top;
  auto [entry, isNew] = constants.try_emplace({value, &home});
  if (isNew) {
    onnx::TensorProto &tensor = *home.add_initializer();
    tensor.set_name(entry->second = newName(value));
    writeTensor(constant, tensor);
  }
  return entry->second;
}

void GraphWriter::writeAttribute(NamedAttribute attribute,
                                 onnx::NodeProto &node) {
  onnx::AttributeProto &proto = *node.add_attribute();
  proto.set_name(attribute.getName().str());
  writePlainAttribute(attribute.getValue(), proto);
  if (auto type = dyn_cast<TypeAttr>(attribute.getValue()))
    *proto.mutable_tp() = writeType(type.getValue());
  if (proto.type() == onnx::AttributeProto::TENSOR)
    writeTensor(cast<ElementsAttr>(attribute.getValue()), *proto.mutable_t());
}

void GraphWriter::writeNode(Operation *op, onnx::GraphProto &graph) {
  auto [domain, type] = splitDomain(operatorName(op));
  Node node = llvm::cantFail(downgrade(op, opsets.at(domain.str()), typeOf));
  onnx::NodeProto &proto = *graph.add_node();
  proto.set_name(nodeNames.take(nodeName(op->getLoc(), type)));
  proto.set_op_type(type.str());
  if (!domain.empty())
    proto.set_domain(domain.str());
  for (Value input : node.inputs)
    proto.add_input(input ? inputName(input, graph) : "");
  for (Value result : op->getResults()) {
    bool isLeftOut = result.use_empty() && givenName(result) == "";
    proto.add_output(isLeftOut ? "" : nameOf(result));
  }
  for (NamedAttribute attribute : node.attributes)
    writeAttribute(attribute, proto);
  auto listed = op->getAttrOfType<ArrayAttr>(regionNamesAttr);
  for (auto [index, region] : llvm::enumerate(op->getRegions()))
    writeRegion(region,
                listed         ? cast<StringAttr>(listed[index]).strref()
                : type != "If" ? "body"
                : index == 0   ? "then_branch"
                               : "else_branch",
                proto);
}

void GraphWriter::writeBlock(Block &block, ArrayRef<std::string> outputs,
                             onnx::GraphProto &graph) {
  for (auto [value, name] : llvm::zip(block.back().getOperands(), outputs))
    graph.add_output()->set_name(names[value] = name);
  for (Operation &op : block)
    if (isNode(&op))
      writeNode(&op, graph);
}

/// Extents are left open, as they may change from trip to trip.
void declareLoosely(Type type, onnx::ValueInfoProto &info) {
  if (!type)
    return;
  *info.mutable_type() = writeType(type);
  if (isa<RankedTensorType>(type))
    for (auto &dim : *info.mutable_type()
                          ->mutable_tensor_type()
                          ->mutable_shape()
                          ->mutable_dim())
      dim.clear_dim_value();
}

void GraphWriter::writeRegion(Region &region, StringRef name,
                              onnx::NodeProto &node) {
  onnx::AttributeProto &attribute = *node.add_attribute();
  attribute.set_name(name.str());
  attribute.set_type(onnx::AttributeProto::GRAPH);
  onnx::GraphProto &graph = *attribute.mutable_g();
  graph.set_name(node.name() + "_" + name.str());
  for (BlockArgument argument : region.getArguments()) {
    onnx::ValueInfoProto &input = *graph.add_input();
    input.set_name(names[argument] = tensorNames.take(graph.name() + "_input"));
    Type type = typeOf(argument);
    // ONNX Runtime needs the ranks of a Loop's counter and condition.
    if (type && node.op_type() == "Loop" && argument.getArgNumber() < 2)
      type = RankedTensorType::get({}, cast<ShapedType>(type).getElementType());
    declareLoosely(type, input);
  }
  OperandRange results = region.front().back().getOperands();
  writeBlock(region.front(),
             llvm::map_to_vector(results,
                                 [&](Value) {
                                   return tensorNames.take(graph.name() +
                                                           "_output");
                                 }),
             graph);
  // What a Loop stacks keeps its extents: they are all that is known of it if
  // there is no trip.
  size_t firstStacked =
      node.op_type() == "Loop" ? region.getNumArguments() - 1 : results.size();
  for (auto [index, value, output] :
       llvm::enumerate(results, *graph.mutable_output()))
    if (Type type = typeOf(value); type && index >= firstStacked)
      *output.mutable_type() = writeType(type);
    else
      declareLoosely(type, output);
}

void GraphWriter::writeMain(func::FuncOp main) {
  for (BlockArgument argument : main.getArguments()) {
    auto name = main.getArgAttrOfType<StringAttr>(argument.getArgNumber(),
                                                  nn::kNameAttr);
    onnx::ValueInfoProto &input = *top.add_input();
    input.set_name(names[argument] =
                       tensorNames.take(name ? name.strref() : "input"));
    *input.mutable_type() = writeNamedType(argument.getType());
  }
  OperandRange results = main.front().back().getOperands();
  SmallVector<std::string> outputs;
  for (auto [index, value] : llvm::enumerate(results)) {
    auto name = main.getResultAttrOfType<StringAttr>(index, nn::kNameAttr);
    outputs.push_back(isa<BlockArgument>(value)
                          ? names.at(value)
                          : tensorNames.take(name ? name.strref() : "output"));
  }
  writeBlock(main.front(), outputs, top);
  for (auto [index, value, output] :
       llvm::enumerate(results, *top.mutable_output())) {
    Type type = typeOf(value);
    auto declared =
        main.getResultAttrOfType<TypeAttr>(index, declaredTypesAttr);
    if (declared && (!type || isa<UnrankedTensorType>(type)))
      type = declared.getValue();
    if (operatorName(value.getDefiningOp()) == "ai.onnx.ml.ZipMap")
      *output.mutable_type() = writeZipMapType(value.getDefiningOp());
    else if (type)
      *output.mutable_type() = writeNamedType(type);
  }
}

} // namespace

bool isNode(Operation *op) {
  return !llvm::is_contained({"", "None", "Constant", "Yield"},
                             operatorName(op));
}

std::pair<StringRef, StringRef> splitDomain(StringRef name) {
  return name.contains('.') ? name.rsplit('.') : std::pair(StringRef(), name);
}

void separateOutputs(func::FuncOp main) {
  auto keepsName = [&](OpOperand &use) {
    auto input = dyn_cast<BlockArgument>(use.get());
    return input && isa<func::ReturnOp>(use.getOwner()) &&
           main.getArgAttr(input.getArgNumber(), nn::kNameAttr) ==
               main.getResultAttr(use.getOperandNumber(), nn::kNameAttr);
  };
  main.walk([&](Block *block) {
    Builder b(&block->back());
    DenseSet<Value> taken;
    for (OpOperand &use : block->back().getOpOperands()) {
      Value value = use.get();
      bool isOwn =
          value.getParentBlock() == block && isNode(value.getDefiningOp());
      b.loc = value.getLoc();
      if (!keepsName(use) && !(isOwn && taken.insert(value).second))
        use.set(b.op("Identity", {value}));
    }
  });
}

void writeGraph(func::FuncOp main, const Opsets &opsets, TypeOracle typeOf,
                onnx::GraphProto &graph) {
  GraphWriter(opsets, typeOf, graph).writeMain(main);
}

} // namespace onnxc::onnxir
