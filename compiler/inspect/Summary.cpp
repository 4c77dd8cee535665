//===- Summary.cpp - Gathers the facts of a model, phase by phase ---------===//

#include "compiler/inspect/Summary.h"

#include "codegen/target/Microcontroller.h"
#include "compiler/onnx/read/GraphReader.h"
#include "compiler/onnx/read/ModelFile.h"
#include "dialects/onnx/ElementTypes.h"
#include "dialects/schedule/Schedule.h"
#include "lowering/onnx-to-nn/Trial.h"
#include "lowering/onnx/Matching.h"

using namespace mlir;

namespace onnxc {
namespace {

/// Takes the types from a trial, in which every tensor still has its name.
void addTensors(func::FuncOp main, Summary &summary) {
  DialectRegistry registry;
  lowering::Trial::addDialects(registry);
  for (StringRef dialect : registry.getDialectNames())
    main.getContext()->getOrLoadDialect(dialect);
  lowering::Trial trial(main);
  auto add = [&](Attribute name, Type type) {
    summary.types[cast<StringAttr>(name)] = type;
    return cast<StringAttr>(name).str();
  };
  main.walk([&](Operation *op) {
    if (auto names = op->getAttrOfType<ArrayAttr>(onnxir::tensorNamesAttr))
      for (auto [name, result] : llvm::zip(names, op->getResults()))
        add(name, trial.typeOf(result));
    if (onnxir::operatorName(op) != "Constant" || op->use_empty())
      return;
    auto type = cast<ShapedType>(op->getResult(0).getType());
    summary.parameters += type.getNumElements();
    summary.parameterBytes += llvm::divideCeilSigned(
        type.getNumElements() * onnxir::storageBits(onnxir::elementTypeNumber(
                                    type.getElementType())),
        8);
  });
  for (auto [i, type] : llvm::enumerate(main.getArgumentTypes()))
    summary.inputs.push_back(add(main.getArgAttr(i, nn::kNameAttr), type));
  for (auto [i, value] : llvm::enumerate(main.front().back().getOperands())) {
    Type type = trial.typeOf(value);
    if (auto declared =
            main.getResultAttrOfType<TypeAttr>(i, onnxir::declaredTypesAttr);
        declared && !type)
      type = declared.getValue();
    summary.outputs.push_back(add(main.getResultAttr(i, nn::kNameAttr), type));
  }
}

struct FileWalk {
  void addGraph(const onnx::GraphProto &graph, std::optional<size_t> parent);
  /// Whether the node lies between --inputs and --outputs, if there are any.
  bool isWanted(const onnx::NodeProto &node) const {
    return isWhole || llvm::any_of(node.output(), [&](const std::string &name) {
             return summary.types.contains(name) &&
                    !llvm::is_contained(summary.inputs, name);
           });
  }

  Summary &summary;
  MLIRContext *context;
  bool isWhole;
};

void FileWalk::addGraph(const onnx::GraphProto &graph,
                        std::optional<size_t> parent) {
  for (const onnx::TensorProto &tensor : graph.initializer())
    if (Type element = onnxir::elementType(context, tensor.data_type());
        element &&
        llvm::all_of(tensor.dims(), [](int64_t n) { return n >= 0; }))
      summary.types.try_emplace(
          tensor.name(),
          RankedTensorType::get(llvm::to_vector(tensor.dims()), element));
  for (const onnx::NodeProto &node : graph.node()) {
    if (!parent && !isWanted(node))
      continue;
    StringRef domain = onnxir::canonicalDomain(node.domain());
    size_t position = summary.nodes.size();
    summary.nodes.push_back(
        {onnxir::nameOf(node).str(),
         (domain + (domain.empty() ? "" : ".") + node.op_type()).str(),
         {node.input().begin(), node.input().end()},
         {node.output().begin(), node.output().end()},
         parent});
    for (const onnx::AttributeProto &attribute : node.attribute())
      if (attribute.has_g())
        addGraph(attribute.g(), position);
  }
}

LogicalResult addFile(Compilation &compilation, Summary &summary) {
  const Options &options = compilation.options;
  onnx::ModelProto model;
  if (failed(
          readModelFile(options.model, model, compilation.module().getLoc())))
    return failure();
  summary.producer =
      StringRef(model.producer_name() + " " + model.producer_version())
          .trim()
          .str();
  for (const onnx::OperatorSetIdProto &id : model.opset_import())
    summary.opsets[id.domain().empty() ? "ai.onnx" : id.domain()] =
        id.version();
  FileWalk{summary, &compilation.context,
           options.import.inputs.empty() && options.import.outputs.empty()}
      .addGraph(model.graph(), std::nullopt);
  return success();
}

/// A multiply-add is two. A loop that may end early counts once.
void addFlops(ModuleOp module, Summary &summary) {
  summary.flops = 0;
  module.walk([&](Operation *op) {
    if (!isa<nn::MatmulOp, nn::ConvOp>(op))
      return;
    nn::Shape weights = nn::shapeOf(op->getOperand(1));
    nn::Extent depth = isa<nn::ConvOp>(op)
                           ? nn::product(nn::ShapeRef(weights).drop_back())
                           : nn::shapeOf(op->getOperand(0)).back();
    nn::Extent flops = 2 * depth * nn::product(nn::shapeOf(op->getResult(0)));
    for (auto loop = op->getParentOfType<nn::LoopOp>(); loop;
         loop = loop->getParentOfType<nn::LoopOp>())
      if (!loop.getConditional())
        flops *= loop.getTrips();
    *summary.flops += flops;
    if (SmallVector<NodeName> nodes = nodesOf(op->getLoc()); !nodes.empty())
      summary.flopsOfNodes[nodes.front().name] += flops;
  });
}

void addKernels(ModuleOp module, Summary &summary) {
  module.walk([&](Operation *op) {
    if (!isa<nn::KernelOp, nn::RoutineOp>(op))
      return;
    std::vector<std::string> &names = summary.kernels.emplace_back();
    for (NodeName node : nodesIn(op))
      names.push_back(node.name.str());
  });
}

/// As the header has it for one worker: with room to align the address.
void addWorkspace(ModuleOp module, Summary &summary) {
  auto size = mainOf(module)->getAttrOfType<nn::ExtentAttr>(
      schedule::attrs::kWorkspace);
  summary.workspaceBytes =
      substitute(size ? size.getValue() : 0, schedule::workers(), 1) +
      schedule::kAlignment;
}

} // namespace

std::map<std::string, int64_t> Summary::operatorCounts() const {
  std::map<std::string, int64_t> counts;
  for (const Node &node : nodes)
    ++counts[node.operatorName];
  return counts;
}

SmallVector<NodeName> nodesIn(Operation *kernel) {
  llvm::MapVector<StringRef, NodeName> nodes;
  kernel->walk([&](Operation *op) {
    for (NodeName node : nodesOf(op->getLoc()))
      if (node.opType != "Constant")
        nodes.try_emplace(node.name, node);
  });
  return llvm::to_vector(llvm::make_second_range(nodes));
}

FailureOr<Summary> summarize(Compilation &compilation) {
  (void)compilation.runThrough(Phase::Import);
  if (!compilation.module())
    return failure();
  Summary summary;
  addTensors(mainOf(compilation.module()), summary);
  if (failed(addFile(compilation, summary)))
    return failure();
  for (auto [phase, add] : {std::pair(Phase::Lower, &addFlops),
                            std::pair(Phase::Configure, &addKernels),
                            std::pair(Phase::Schedule, &addWorkspace)}) {
    if (failed(compilation.runThrough(phase)))
      break;
    add(compilation.module(), summary);
  }
  if (summary.workspaceBytes && Microcontroller::of(compilation.module()))
    summary.memory = measureMemory(compilation);
  return summary;
}

} // namespace onnxc
