//===- MemoryUse.cpp - The flash and RAM that a model takes ---------------===//

#include "compiler/MemoryUse.h"

#include "codegen/schedule/Overlaps.h"
#include "compiler/Outputs.h"
#include "dialects/nn/Array.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/ToolOutputFile.h"
#include "llvm/Support/xxhash.h"

using namespace mlir;

namespace onnxc {
namespace {

/// Equal for constants that are stored only once.
uint64_t hashOf(ElementsAttr value) {
  nn::Array array = nn::Array::of(value)->dense();
  return llvm::xxh3_64bits(
      StringRef(array.data, array.count() * nn::byteWidth(array.element)));
}

void nameLayer(MemoryUse::Layer &layer, Location loc) {
  for (NodeName node : nodesOf(loc)) {
    if (node.opType == "Constant" || llvm::is_contained(layer.nodes, node.name))
      continue;
    layer.nodes.push_back(node.name.str());
    bool isMinor = llvm::is_contained(
        {"QuantizeLinear", "DequantizeLinear", "Reshape", "Transpose", "Pad"},
        node.opType);
    if (layer.name.empty() && !isMinor)
      std::tie(layer.name, layer.operatorName) =
          std::pair(node.name.str(), node.opType.str());
  }
  if (layer.name.empty() && !layer.nodes.empty())
    layer.name = layer.nodes.back();
}

/// A layer for each launch, as yet without its code, and its kernel's number in
/// the order of first launches.
SmallVector<std::pair<MemoryUse::Layer, size_t>> layersOf(ModuleOp module) {
  SmallVector<std::pair<MemoryUse::Layer, size_t>> layers;
  DenseMap<Attribute, size_t> kernels;
  DenseSet<uint64_t> counted;
  module.walk([&](schedule::LaunchOp launch) {
    auto live = launch->getAttrOfType<IntegerAttr>(schedule::attrs::kLiveBytes);
    if (!live)
      return;
    MemoryUse::Layer layer;
    layer.workspace = live.getInt();
    nameLayer(layer, launch.getLoc());
    for (Value buffer : launch.getBuffers())
      if (auto constant = buffer.getDefiningOp<schedule::ConstantOp>();
          constant && counted.insert(hashOf(constant.getValue())).second)
        layer.weights += nn::byteSize(constant.getValue().getType()).value();
    layers.emplace_back(
        layer, kernels.try_emplace(launch.getCalleeAttr(), kernels.size())
                   .first->second);
  });
  return layers;
}

FailureOr<emit::Footprint> writeObject(ModuleOp module,
                                       const emit::Options &options) {
  SmallString<128> path;
  if (std::error_code error =
          llvm::sys::fs::createTemporaryFile("onnxc", "o", path))
    return report(module.getLoc(), Problem::CannotWrite)
           << "a temporary file cannot be made: " << error.message();
  llvm::CleanupInstaller remover(path);
  emit::Footprint footprint;
  emit::Paths paths;
  paths.code = paths.weights = path.str();
  if (failed(emit::emitModel(module, options, paths, &footprint)))
    return failure();
  if (options.externalWeights)
    footprint.weightsBytes = 0;
  return footprint;
}

} // namespace

std::optional<int64_t> largestWorkspace(ModuleOp module) {
  auto bytes =
      module.lookupSymbol<func::FuncOp>("main")->getAttrOfType<nn::ExtentAttr>(
          schedule::attrs::kWorkspace);
  bool allocates =
      module.walk([](schedule::HeapOp) { return WalkResult::interrupt(); })
          .wasInterrupted();
  // The caller's workspace may start at any address.
  int64_t most =
      substitute(bytes.getValue(), schedule::workers(), 1).range().max;
  if (allocates || most >= nn::kUnbounded)
    return std::nullopt;
  return most + schedule::kAlignment;
}

FailureOr<MemoryUse> measureMemory(Compilation &compilation) {
  if (failed(compilation.runThrough(Phase::Schedule)))
    return failure();
  MemoryUse use;
  use.workspace = largestWorkspace(compilation.module());
  if (!Target::of(compilation.module()).isBareMetal())
    return use;
  auto layers = layersOf(compilation.module());
  emit::Options options = emitOptions(compilation.options, emit::Form::Object);
  FailureOr<emit::Footprint> footprint =
      writeObject(compilation.module(), options);
  if (failed(footprint))
    return failure();
  use.stack = footprint->stackBytes;
  use.weights = footprint->weightsBytes;
  use.code = footprint->codeBytes;
  for (auto &[layer, kernel] : layers) {
    // Kernels are named as in `net_k3_Conv_Relu`.
    std::string prefix = llvm::formatv("{0}_k{1}_", options.name, kernel);
    for (auto &[name, bytes] : footprint->functionBytes)
      if (name.starts_with(prefix))
        layer.code = std::exchange(bytes, 0);
    use.layers.push_back(std::move(layer));
  }
  return use;
}

} // namespace onnxc
