//===- Pack.cpp - Other weights for code that exists ----------------------===//

#include "compiler/pack/Pack.h"

#include "codegen/emit/interface/Weights.h"
#include "codegen/schedule/Conclusions.h"
#include "codegen/target/Gpu.h"
#include "compiler/SavedIR.h"
#include "compiler/SavedOptions.h"
#include "compiler/pack/Digests.h"
#include "compiler/pack/Structure.h"
#include "dialects/nn/Interface.h"
#include "support/Extension.h"

#include "mlir/AsmParser/AsmParser.h"

using namespace mlir;

namespace onnxc::pack {
namespace {

/// A recipe is the text of an MLIR dictionary. Only the release that wrote one
/// reads it, since another would arrive at other code.
struct Recipe {
  /// Calls `visit(key, field)` for each field.
  template <typename Visit>
  void forEachField(Visit visit) {
    visit("release", release);
    visit("options", options);
    visit("float_layers", floatLayers);
    visit("source", isSource);
    visit("portable", isPortable);
    visit("calibrated", isCalibrated);
    visit("tuned", isTuned);
    visit("target", target);
    visit("structure", structure);
    visit("metadata", metadata);
    visit("conclusions", conclusions);
    visit("code", code);
    visit("launches", launches);
  }

  StringAttr release;
  DictionaryAttr options;
  /// What --max-error chose.
  DenseI64ArrayAttr floatLayers;
  BoolAttr isSource, isPortable, isCalibrated, isTuned;
  /// The module's attributes that describe the machine.
  DictionaryAttr target;
  DictionaryAttr structure;
  IntegerAttr metadata;
  DictionaryAttr conclusions;
  /// From a CodeDigest.
  IntegerAttr code;
  DenseI32ArrayAttr launches;
};

IntegerAttr hashAttr(MLIRContext *context, uint64_t hash) {
  return Builder(context).getI64IntegerAttr(int64_t(hash));
}

IntegerAttr metadataOf(ModuleOp module) {
  Attribute metadata = module->getAttr(nn::kMetadataAttr);
  return hashAttr(module.getContext(), metadata ? Hasher().of(metadata) : 0);
}

/// Leaves out paths, and what has no bearing on the weights. So the files for
/// net.o and net.so are the same.
DictionaryAttr optionsToRepeat(Options options, MLIRContext *context) {
  options.calibration = options.tuning = options.name = "";
  options.samples.clear();
  options.maxError.reset();
  options.hidden = true;
  return recordOptions(options, context);
}

DictionaryAttr targetOf(ModuleOp module) {
  OwningOpRef<ModuleOp> holder = ModuleOp::create(module.getLoc());
  Target::of(module).attachTo(*holder);
  if (std::optional<Gpu> gpu = Gpu::of(module))
    gpu->attachTo(*holder);
  return (*holder)->getAttrDictionary();
}

FailureOr<Recipe> parseRecipe(StringRef text, Location file) {
  auto all = dyn_cast_if_present<DictionaryAttr>(
      parseAttribute(text, file.getContext()));
  Recipe recipe;
  bool isComplete = true;
  recipe.forEachField([&]<typename T>(StringRef key, T &field) {
    field = all ? all.getAs<T>(key) : nullptr;
    isComplete &= bool(field);
  });
  if (recipe.release && recipe.release != release())
    return report(file, Problem::WrongVersion,
                  "Pack with that release, or compile the code again.")
           << "onnxc " << recipe.release.strref()
           << " wrote this, and only that release knows its code";
  if (!isComplete)
    return report(file, Problem::DamagedFile) << "its recipe is not valid";
  return recipe;
}

/// Sets the options to those that the code was compiled with.
LogicalResult followOptions(const Recipe &recipe, Options &options) {
  MLIRContext *context = recipe.options.getContext();
  Location loc = UnknownLoc::get(context);
  for (NamedAttribute given : optionsToRepeat(options, context))
    if (recipe.options.get(given.getName()) != given.getValue())
      return report(loc, Problem::BadOption,
                    "Leave it out: pack takes the options from --like's file.")
             << "the code was not compiled with this "
             << given.getName().strref();
  if (recipe.isCalibrated.getValue() && options.calibration.empty())
    return report(loc, Problem::BadOption,
                  "Run `onnxc calibrate` on this model, and give the profile.")
           << "the code was compiled with --calibration, so pack needs it too";
  if (recipe.isTuned.getValue() && options.tuning.empty())
    return report(loc, Problem::BadOption, "Give the same file.")
           << "the code was compiled with --tuning, so pack needs it too";

  options.maxError.reset();
  llvm::append_range(options.quantize.floatLayers,
                     recipe.floatLayers.asArrayRef());
  options.portable = recipe.isPortable.getValue();
  options.output = recipe.isSource.getValue() ? "code.c" : "code.o";
  options.target = {};
  auto gpu = recipe.target.getAs<StringAttr>(nn::kGpuAttr);
  options.gpu = gpu ? gpu.str() : "";
  return restoreOptions(options, recipe.options, Phase::Import);
}

LogicalResult checkCode(ModuleOp module, const Recipe &recipe) {
  CodeDigest digest(module);
  if (hashAttr(module.getContext(), digest.whole) == recipe.code)
    return success();
  if (auto broken = module->getAttrOfType<FusedLoc>(schedule::kBrokenAttr))
    return report(broken, Problem::OtherModel)
           << "the code relies on weights that "
           << cast<StringAttr>(broken.getMetadata()).strref()
           << ", and these do not";
  auto first = size_t(
      std::ranges::mismatch(digest.launches, recipe.launches.asArrayRef()).in1 -
      digest.launches.begin());
  return report(first < digest.locations.size() ? digest.locations[first]
                                                : module.getLoc(),
                Problem::OtherModel)
         << "these weights need other code than the compiled model's: a "
            "constant has another value than the one built in, or two that "
            "were one tensor are no longer";
}

} // namespace

void beginRecipe(ModuleOp module) {
  module->setAttr(kStructureAttr, structureOf(module));
  if (!module->hasAttr(schedule::kConclusionsAttr))
    module->setAttr(schedule::kConclusionsAttr,
                    DictionaryAttr::get(module.getContext()));
}

std::string finishRecipe(ModuleOp module, const Options &options) {
  if (!module->hasAttr(kStructureAttr))
    return "";
  Builder b(module.getContext());
  CodeDigest digest(module);
  Recipe recipe = {
      .release = b.getStringAttr(release()),
      .options = optionsToRepeat(options, b.getContext()),
      .floatLayers = b.getDenseI64ArrayAttr(
          llvm::to_vector_of<int64_t>(options.quantize.floatLayers)),
      .isSource = b.getBoolAttr(extensionOf(options.output) == ".c"),
      .isPortable = b.getBoolAttr(options.portable),
      .isCalibrated = b.getBoolAttr(!options.calibration.empty()),
      .isTuned = b.getBoolAttr(!options.tuning.empty()),
      .target = targetOf(module),
      .structure = module->getAttrOfType<DictionaryAttr>(kStructureAttr),
      .metadata = metadataOf(module),
      .conclusions =
          module->getAttrOfType<DictionaryAttr>(schedule::kConclusionsAttr),
      .code = hashAttr(b.getContext(), digest.whole),
      .launches = b.getDenseI32ArrayAttr(digest.launches)};
  NamedAttrList all;
  recipe.forEachField([&](StringRef key, Attribute field) {
    if (field)
      all.set(key, field);
  });
  std::string text;
  llvm::raw_string_ostream(text) << b.getDictionaryAttr(all);
  return text;
}

LogicalResult packWeights(Compilation &compilation, StringRef like) {
  Location loc = fileLocation(&compilation.context, like);
  compilation.addSource(like.str());
  FailureOr<emit::WeightsHeader> header = emit::WeightsHeader::read(like, loc);
  if (failed(header))
    return failure();
  if (header->recipe.empty())
    return report(loc, Problem::WrongVersion,
                  "Compile the ONNX model with this onnxc and --weights "
                  "external, and name the file that it writes.")
           << "this file does not say how its code was compiled";
  std::string output = compilation.options.output;
  FailureOr<Recipe> recipe = parseRecipe(header->recipe, loc);
  if (failed(recipe) || failed(followOptions(*recipe, compilation.options)) ||
      failed(compilation.runThrough(Phase::Import)))
    return failure();

  ModuleOp module = compilation.module();
  for (NamedAttribute part : recipe->target)
    module->setAttr(part.getName(), part.getValue());
  module->setAttr(schedule::kConclusionsAttr, recipe->conclusions);
  if (failed(checkStructure(module, recipe->structure)) ||
      failed(compilation.runThrough(Phase::Schedule)) ||
      failed(checkCode(module, *recipe)))
    return failure();
  if (metadataOf(module) != recipe->metadata)
    report(module.getLoc(), Problem::OtherMetadata)
        << "this model's metadata differs from the compiled model's, which the "
           "code goes on giving";
  FailureOr<emit::Weights> weights = emit::Weights::like(module, *header);
  if (failed(weights))
    return failure();
  return compilation.writeFile(output, [&](raw_ostream &os) {
    weights->writeFile(os);
    return success();
  });
}

} // namespace onnxc::pack
