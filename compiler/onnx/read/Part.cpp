//===- Part.cpp - The part of the graph that is compiled ------------------===//

#include "compiler/onnx/read/Part.h"

#include "compiler/onnx/read/GraphReader.h"
#include "compiler/onnx/read/Import.h"
#include "dialects/nn/Interface.h"
#include "dialects/nn/NN.h"
#include "dialects/onnx/Attributes.h"
#include "lowering/onnx-to-nn/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/PassManager.h"
#include "support/Diagnostics.h"
#include "support/Suggest.h"

using namespace mlir;

namespace onnxc {
namespace {

/// Every tensor of the graph, with the type that the file gives it, if any.
class Tensors : public llvm::StringMap<onnx::TypeProto> {
public:
  explicit Tensors(const onnx::GraphProto &graph) {
    for (const auto &node : graph.node())
      for (const std::string &name : node.output())
        if (!name.empty() && try_emplace(name).second)
          computed.insert(name);
    for (const auto &tensor : graph.initializer())
      addInitializer(tensor.name(), tensor.data_type(), tensor.dims());
    for (const auto &tensor : graph.sparse_initializer())
      addInitializer(tensor.values().name(), tensor.values().data_type(),
                     tensor.dims());
    for (const auto *list : {&graph.value_info(), &graph.output()})
      for (const auto &info : *list)
        if (computed.contains(info.name()))
          (*this)[info.name()] = info.type();
    for (const auto &info : graph.input())
      if (!contains(info.name()) || info.type().tensor_type().has_shape())
        (*this)[info.name()] = info.type();
  }

  llvm::StringSet<> computed;

private:
  void addInitializer(StringRef name, int32_t element,
                      const google::protobuf::RepeatedField<int64_t> &dims) {
    auto &tensor = *(*this)[name].mutable_tensor_type();
    tensor.set_elem_type(element);
    tensor.mutable_shape()->clear_dim();
    for (int64_t extent : dims)
      tensor.mutable_shape()->add_dim()->set_dim_value(extent);
  }
};

/// Lowers the model as far as the tensor `name`, to learn its type. An extent
/// that is a formula becomes a dynamic extent of its own.
std::optional<onnx::TypeProto> inferType(StringRef path, StringRef name,
                                         const onnx::GraphProto &graph,
                                         ImportOptions options,
                                         MLIRContext *context) {
  SmallVector<Input, 0> inputs = graphInputs(graph);
  InputTypes::keepWhatApplies(inputs, options);
  options.inputs = options.externOps = {};
  options.outputs = {name.str()};
  ScopedDiagnosticHandler quiet(context,
                                [](Diagnostic &) { return success(); });
  FailureOr<Imported> trial = importModel(path, options, context);
  PassManager passes(context);
  passes.addPass(createLowerOnnxToNNPass());
  if (failed(trial) || !trial->isValid || failed(passes.run(*trial->module)))
    return std::nullopt;
  auto main = trial->module->lookupSymbol<func::FuncOp>("main");
  if (main.getNumResults() != 1 || main.getResultAttr(0, nn::kDeclaredAttr))
    return std::nullopt;

  Type type = main.getResultTypes().front();
  onnx::TypeProto proto = onnxir::writeType(type);
  auto &dims = *proto.mutable_tensor_type()->mutable_shape()->mutable_dim();
  nn::Shape known;
  for (Type argument : main.getArgumentTypes())
    llvm::append_range(known, nn::shapeOf(argument));
  for (auto [dim, extent] : llvm::zip(dims, nn::shapeOf(type)))
    if (extent.asSymbol() && llvm::is_contained(known, extent))
      dim.set_dim_param(extent.asSymbol()->name);
  return proto;
}

/// The graph's inputs that the part needs although `--inputs` leaves them out.
FailureOr<SmallVector<Input, 0>> unnamedInputs(const onnx::GraphProto &graph,
                                               ArrayRef<std::string> named,
                                               ArrayRef<StringRef> outputs,
                                               MLIRContext *context) {
  auto isNamed = [&](StringRef name) {
    return llvm::is_contained(named, name);
  };
  auto nodes = onnxir::orderNodes(
      graph.node(), outputs, isNamed, [&](const onnx::NodeProto &node) {
        return nodeLocation(context, {node.name(), node.op_type()});
      });
  if (failed(nodes))
    return failure();
  SmallVector<StringRef> uses(outputs);
  for (const onnx::NodeProto *node : *nodes)
    onnxir::appendUses(*node, uses);
  DenseSet<StringRef> used(llvm::from_range, uses);
  SmallVector<Input, 0> inputs = graphInputs(graph);
  llvm::erase_if(inputs, [&](const Input &input) {
    return isNamed(input.name) || !used.contains(input.name);
  });
  return inputs;
}

LogicalResult cut(StringRef path, const onnx::GraphProto &graph,
                  const ImportOptions &options, MLIRContext *context,
                  Part &part) {
  Tensors tensors(graph);
  for (auto [flag, names] : {std::pair("--inputs", &options.inputs),
                             {"--outputs", &options.outputs}})
    for (StringRef name : *names)
      if (!tensors.contains(name))
        return report(UnknownLoc::get(context), Problem::UnknownName)
               << flag << " names '" << name
               << "', but the graph has no such tensor"
               << suggest(name, tensors.keys());
  if (!options.outputs.empty())
    part.outputs.assign(options.outputs.begin(), options.outputs.end());
  if (options.inputs.empty())
    return success();

  auto unnamed = unnamedInputs(graph, options.inputs, part.outputs, context);
  if (failed(unnamed))
    return failure();
  part.inputs = std::move(*unnamed);
  for (StringRef name : options.inputs) {
    onnx::TypeProto type = tensors.at(name);
    if (tensors.computed.contains(name))
      type = inferType(path, name, graph, options, context).value_or(type);
    // All that is left to go by is --shape, which has no element type.
    if (type.value_case() == onnx::TypeProto::VALUE_NOT_SET)
      type.mutable_tensor_type()->set_elem_type(onnx::TensorProto::FLOAT);
    part.inputs.push_back({name, type});
  }
  return success();
}

} // namespace

SmallVector<Input, 0> graphInputs(const onnx::GraphProto &graph) {
  DenseSet<StringRef> constants;
  for (const auto &tensor : graph.initializer())
    constants.insert(tensor.name());
  for (const auto &tensor : graph.sparse_initializer())
    constants.insert(tensor.values().name());
  SmallVector<Input, 0> inputs;
  for (const auto &input : graph.input())
    if (!constants.contains(input.name()))
      inputs.push_back({input.name(), input.type()});
  InputTypes::nameExtents(inputs);
  return inputs;
}

FailureOr<Part> choosePart(StringRef path, const onnx::GraphProto &graph,
                           const ImportOptions &options, MLIRContext *context) {
  Location loc = UnknownLoc::get(context);
  Part part{graphInputs(graph), {}};
  DenseSet<StringRef> names;
  for (const Input &input : part.inputs)
    if (!names.insert(input.name).second)
      return report(loc, Problem::MalformedGraph)
             << "two inputs are named '" << input.name << "'";
  for (const auto &node : graph.node())
    for (StringRef name : node.output())
      if (!name.empty() && names.contains(name))
        return report(nodeLocation(context, {node.name(), node.op_type()}),
                      Problem::MalformedGraph)
               << "'" << name << "' is defined twice: it is also an input";

  for (const auto &output : graph.output())
    part.outputs.push_back(output.name());
  if ((!options.inputs.empty() || !options.outputs.empty()) &&
      failed(cut(path, graph, options, context, part)))
    return failure();
  if (part.outputs.empty())
    return report(loc, Problem::MalformedGraph) << "the graph has no outputs";
  return part;
}

} // namespace onnxc
