//===- Import.cpp - From a model file to the onnx dialect -----------------===//

#include "compiler/onnx/read/Import.h"

#include "compiler/onnx/read/GraphReader.h"
#include "compiler/onnx/read/InputTypes.h"
#include "compiler/onnx/read/ModelFile.h"
#include "compiler/onnx/read/ModelTensors.h"
#include "compiler/onnx/read/Part.h"
#include "dialects/nn/Interface.h"
#include "dialects/nn/NN.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "support/Diagnostics.h"

using namespace mlir;

namespace onnxc {
namespace {

func::FuncOp buildMain(ModuleOp module, ArrayRef<Input> inputs,
                       ArrayRef<Type> types) {
  auto b = OpBuilder::atBlockEnd(module.getBody());
  auto main = func::FuncOp::create(b, module.getLoc(), "main",
                                   b.getFunctionType(types, {}));
  main.addEntryBlock();
  main.setAllArgAttrs(llvm::map_to_vector(inputs, [&](const Input &input) {
    return b.getDictionaryAttr({{nn::kNameAttr, b.getStringAttr(input.name)}});
  }));
  return main;
}

void finishMain(func::FuncOp main, ArrayRef<Value> results,
                ArrayRef<StringRef> names, const onnx::GraphProto &graph,
                const InputTypes &types) {
  auto b = OpBuilder::atBlockEnd(&main.front());
  auto exit = func::ReturnOp::create(b, main.getLoc(), results);
  main.setFunctionType(
      b.getFunctionType(main.getArgumentTypes(), exit.getOperandTypes()));
  llvm::StringMap<Type> declared;
  for (const auto &output : graph.output())
    declared[output.name()] = types.declaredType(output.type());
  main.setAllResultAttrs(llvm::map_to_vector(names, [&](StringRef name) {
    NamedAttrList attributes;
    attributes.set(nn::kNameAttr, b.getStringAttr(name));
    if (Type type = declared.lookup(name))
      attributes.set(onnxir::declaredTypesAttr, TypeAttr::get(type));
    return attributes.getDictionary(b.getContext());
  }));
}

/// Keeps what an export carries over.
void noteHeader(ModuleOp module, const onnx::ModelProto &model) {
  Builder b(module.getContext());
  NamedAttrList opsets, metadata;
  for (const auto &id : model.opset_import())
    opsets.set(id.domain().empty() ? "ai.onnx" : id.domain(),
               b.getI64IntegerAttr(id.version()));
  for (const auto &entry : model.metadata_props())
    if (!entry.key().empty())
      metadata.set(entry.key(), b.getStringAttr(entry.value()));
  module->setAttr(kOpsetsAttr, b.getDictionaryAttr(opsets));
  if (!metadata.empty())
    module->setAttr(nn::kMetadataAttr, b.getDictionaryAttr(metadata));
}

/// What `--extern-op` names, as `operatorName` gives it.
StringRef externName(StringRef name) {
  if (!name.consume_front(".") && name.count('.') == 2)
    name.consume_front("ai.onnx.");
  return name;
}

LogicalResult markExternOps(func::FuncOp main, ArrayRef<std::string> names) {
  for (StringRef name : names) {
    bool isUsed = false;
    main.walk([&](Operation *op) {
      if (onnxir::operatorName(op) != externName(name))
        return;
      op->setAttr(onnxir::externAttr, UnitAttr::get(main.getContext()));
      isUsed = true;
    });
    if (!isUsed)
      return report(main.getLoc(), Problem::UnknownName)
             << "--extern-op names '" << name << "', but no node of the model "
             << "has that operator";
  }
  return success();
}

} // namespace

FailureOr<Imported> importModel(StringRef path, const ImportOptions &options,
                                MLIRContext *context) {
  Location loc = UnknownLoc::get(context);
  onnx::ModelProto model;
  if (failed(readModelFile(path, model, loc)))
    return failure();
  const onnx::GraphProto &graph = model.graph();
  FailureOr<Part> part = choosePart(path, graph, options, context);
  if (failed(part))
    return failure();
  InputTypes inputTypes(context, options);
  FailureOr<SmallVector<Type>> types = inputTypes.resolve(part->inputs);
  if (failed(types) ||
      failed(inputTypes.checkNames(part->inputs, graphInputs(graph))))
    return failure();

  OwningOpRef<ModuleOp> module = ModuleOp::create(loc);
  noteHeader(*module, model);
  func::FuncOp main = buildMain(*module, part->inputs, *types);
  llvm::StringMap<Value> arguments;
  for (auto [input, argument] : llvm::zip(part->inputs, main.getArguments()))
    arguments[input.name] = argument;

  ModelTensors tensors(context, path);
  tensors.noteFilesOf(graph);
  onnxir::GraphReader reader(tensors);
  reader.readDeclaredType = [&](const onnx::TypeProto &type) {
    return inputTypes.declaredType(type);
  };
  for (StringRef name : options.externOps)
    reader.uninferred.push_back(externName(name));
  onnxir::Builder b(OpBuilder::atBlockEnd(&main.front()), loc);
  auto results = reader.readModel(model, arguments, part->outputs, b);
  if (failed(results))
    return failure();
  if (llvm::is_contained(*results, Value()))
    return report(loc, Problem::MalformedGraph)
           << "an output of the graph has no name or no value";
  finishMain(main, *results, part->outputs, graph, inputTypes);
  if (!reader.foundInvalid() && failed(markExternOps(main, options.externOps)))
    return failure();
  const auto &files = tensors.dataFiles();
  return Imported{
      std::move(module), {files.begin(), files.end()}, !reader.foundInvalid()};
}

} // namespace onnxc
