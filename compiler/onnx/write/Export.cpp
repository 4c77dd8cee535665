//===- Export.cpp - The optimized model as standard ONNX ------------------===//

#include "compiler/onnx/write/Export.h"

#include "codegen/emit/Emit.h"
#include "compiler/onnx/read/Import.h"
#include "compiler/onnx/write/GraphWriter.h"
#include "compiler/onnx/write/SeparateExtents.h"
#include "dialects/nn/Interface.h"
#include "dialects/onnx/Schemas.h"
#include "lowering/onnx-to-nn/Trial.h"
#include "lowering/onnx/Matching.h"
#include "lowering/onnx/Passes.h"
#include "llvm/Support/Path.h"

using namespace mlir;
namespace path = llvm::sys::path;

namespace onnxc {
namespace {

/// The opset that the model imported, as far as it can be written.
int ownOpset(ModuleOp module, StringRef domain) {
  auto opsets = module->getAttrOfType<DictionaryAttr>(kOpsetsAttr);
  auto own =
      opsets ? opsets.getAs<IntegerAttr>(domain.empty() ? "ai.onnx" : domain)
             : nullptr;
  int newest = onnxir::newestOpset(domain);
  if (!own)
    return std::max(newest, 1);
  return static_cast<int>(std::clamp<int64_t>(
      own.getInt(), domain.empty() ? onnxir::oldestWrittenOpset : 1,
      newest ? newest : INT_MAX));
}

/// What `opset` lacks for `op`; empty if nothing.
std::string obstacle(Operation *op, int opset, onnxir::TypeOracle typeOf) {
  return toString(onnxir::downgrade(op, opset, typeOf).takeError());
}

/// The first opset from `opset` on that has a form for `op`.
std::optional<int> firstFit(Operation *op, int opset,
                            onnxir::TypeOracle typeOf) {
  int newest =
      onnxir::newestOpset(onnxir::splitDomain(onnxir::operatorName(op)).first);
  for (int later = opset; later <= std::max(opset, newest); ++later)
    if (obstacle(op, later, typeOf).empty())
      return later;
  return std::nullopt;
}

/// Raises the opsets as far as the nodes need, except one that was asked for.
FailureOr<onnxir::Opsets> settleOpsets(func::FuncOp main, int opset,
                                       bool isFixed,
                                       onnxir::TypeOracle typeOf) {
  onnxir::Opsets opsets = {{"", opset}};
  SmallVector<Operation *> nodes =
      llvm::filter_to_vector(nodesOf(main), onnxir::isNode);
  auto opsetFor = [&](Operation *op) -> int & {
    StringRef domain = onnxir::splitDomain(onnxir::operatorName(op)).first;
    return opsets
        .try_emplace(domain.str(),
                     ownOpset(main->getParentOfType<ModuleOp>(), domain))
        .first->second;
  };
  for (Operation *op : nodes)
    if (int &version = opsetFor(op); !isFixed || &version != &opsets[""])
      version = firstFit(op, version, typeOf).value_or(version);
  bool allFit = true;
  for (Operation *op : nodes) {
    int version = opsetFor(op);
    std::string cause = obstacle(op, version, typeOf);
    allFit &= cause.empty();
    if (cause.empty())
      continue;
    if (std::optional<int> later = firstFit(op, version, typeOf))
      report(op->getLoc(), Problem::BadOption)
          << "opset " << version << " " << cause << "; --opset " << *later
          << " would do";
    else
      report(op->getLoc(), Problem::UnsupportedFeature)
          << "this cannot be written as standard ONNX, which " << cause;
  }
  if (!allFit)
    return failure();
  return opsets;
}

/// The oldest version of the file format that goes with an opset.
int64_t formatVersion(int opset) {
  constexpr int kFirstOpsets[] = {15, 19, 21, 23, 24, 25, 28};
  return 7 + llvm::count_if(kFirstOpsets,
                            [&](int first) { return first <= opset; });
}

void describe(ModuleOp module, const onnxir::Opsets &opsets,
              onnx::ModelProto &model) {
  model.set_ir_version(formatVersion(opsets.at("")));
  model.set_producer_name("onnxc");
  model.mutable_graph()->set_name("main");
  for (const auto &[domain, version] : opsets) {
    onnx::OperatorSetIdProto &id = *model.add_opset_import();
    id.set_domain(domain);
    id.set_version(version);
  }
  if (auto metadata = module->getAttrOfType<DictionaryAttr>(nn::kMetadataAttr))
    for (NamedAttribute entry : metadata)
      if (auto text = dyn_cast<StringAttr>(entry.getValue())) {
        onnx::StringStringEntryProto &property = *model.add_metadata_props();
        property.set_key(entry.getName().str());
        property.set_value(text.str());
      }
}

/// Moves all but the small tensors, which shape inference reads, to `os`. Each
/// begins on a page, so that it can be mapped.
void moveData(onnx::GraphProto &graph, StringRef location, raw_ostream &os) {
  constexpr size_t kLeastBytes = 1024, kPage = 4096;
  os << emit::kGeneratedMarker;
  for (onnx::TensorProto &tensor : *graph.mutable_initializer()) {
    if (tensor.raw_data().size() < kLeastBytes)
      continue;
    os.write_zeros(llvm::offsetToAlignment(os.tell(), llvm::Align(kPage)));
    auto note = [&](StringRef key, const Twine &value) {
      onnx::StringStringEntryProto &entry = *tensor.add_external_data();
      entry.set_key(key.str());
      entry.set_value(value.str());
    };
    note("location", location);
    note("offset", Twine(os.tell()));
    note("length", Twine(tensor.raw_data().size()));
    tensor.set_data_location(onnx::TensorProto::EXTERNAL);
    os << *std::unique_ptr<std::string>(tensor.release_raw_data());
  }
}

LogicalResult writeFiles(onnx::ModelProto &model, const Options &options,
                         Location loc, OutputFiles &files) {
  std::string data = options.weightsFile.empty() ? options.output + ".data"
                                                 : options.weightsFile;
  bool isTooLarge =
      !options.externalWeights && model.ByteSizeLong() > INT32_MAX;
  if (isTooLarge)
    report(loc, Problem::WeightsMoved)
        << "the weights are too large for one file, and go to " << data;
  if (isTooLarge || options.externalWeights) {
    if (!isSameFolder(data, options.output))
      return report(loc, Problem::BadOption)
             << "the external data of an ONNX model must be in its folder";
    if (failed(files.writeSideFile(data, [&](raw_ostream &os) {
          moveData(*model.mutable_graph(), path::filename(data), os);
          return success();
        })))
      return failure();
  }
  if (model.ByteSizeLong() > INT32_MAX)
    return report(loc, Problem::TooLarge)
           << "the graph alone passes the 2 GB of an ONNX file";
  return files.write(options.output, [&](raw_ostream &os) {
    os << model.SerializeAsString();
    return success();
  });
}

/// Fails, once the real lowering has said what is wrong with the model.
LogicalResult explain(Compilation &compilation) {
  (void)compilation.runThrough(Phase::Lower);
  return failure();
}

} // namespace

LogicalResult writeOnnx(Compilation &compilation, OutputFiles &files) {
  const Options &options = compilation.options;
  ModuleOp module = compilation.module();
  if (compilation.phase() > Phase::Simplify)
    return report(module.getLoc(), Problem::BadOption)
           << "IR that has been lowered cannot become ONNX again";
  func::FuncOp main = mainOf(module);
  if (!main)
    return explain(compilation);
  SeparateExtents extents(main);
  if (failed(compilation.runThrough(Phase::Simplify)))
    return explain(compilation);
  int opset = options.opset.value_or(ownOpset(module, ""));
  PassManager passes(&compilation.context);
  passes.addPass(createStandardize({opset}));
  if (failed(passes.run(module)))
    return explain(compilation);
  onnxir::separateOutputs(main);
  updateSignature(main);
  lowering::Trial trial(main);
  if (!trial.succeeded())
    return explain(compilation);

  auto typeOf = [&](Value value) {
    return extents.withSharedNames(trial.certainTypeOf(value));
  };
  FailureOr<onnxir::Opsets> opsets =
      settleOpsets(main, opset, options.opset.has_value(), typeOf);
  if (failed(opsets))
    return failure();
  for (BlockArgument input : main.getArguments())
    input.setType(extents.withSharedNames(input.getType()));
  updateSignature(main);
  onnx::ModelProto model;
  describe(module, *opsets, model);
  onnxir::writeGraph(main, *opsets, typeOf, *model.mutable_graph());
  return writeFiles(model, options, module.getLoc(), files);
}

std::pair<int, int> writtenOpsets() {
  return {onnxir::oldestWrittenOpset, onnxir::newestOpset("")};
}

} // namespace onnxc
