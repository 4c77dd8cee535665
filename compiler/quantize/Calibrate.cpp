//===- Calibrate.cpp - Records the ranges of a model's tensors ------------===//

#include "compiler/quantize/Calibrate.h"

#include "compiler/OutputFiles.h"
#include "compiler/quantize/ProfileFile.h"
#include "compiler/quantize/Samples.h"
#include "compiler/run/LoadedModel.h"
#include "dialects/onnx/Schemas.h"
#include "lowering/onnx/Matching.h"
#include "lowering/onnx/quantize/Layers.h"
#include "lowering/onnx/quantize/Quantize.h"

using namespace mlir;

namespace onnxc {

Options floatOptions(const Options &options) {
  Options plain;
  plain.model = options.model;
  plain.import = options.import;
  return plain;
}

static LogicalResult observe(Compilation &compilation, const Samples &samples,
                             size_t threads, Profile &profile) {
  profile.digests = digestsOf(compilation.module());

  if (failed(compilation.runThrough(Phase::Simplify)))
    return failure();
  auto tensors = exposeActivations(compilation.module());
  auto model = LoadedModel::open(compilation, threads);
  if (failed(model))
    return failure();
  auto record = [&](Sample sample, Location loc) {
    Call call(**model, loc);
    if (failed(call.bind(std::move(sample))) || failed(call.run()))
      return failure();
    std::vector<Data> results = call.results();
    for (auto [tensor, data] : llvm::zip(tensors, results))
      tensor.second.add(
          ArrayRef(reinterpret_cast<float *>(data.bytes.data()), data.count()),
          data.shape);
    return success();
  };
  if (failed(samples.forEach((*model)->inputs(), "calibrating", record)))
    return failure();
  if (!tensors.empty() &&
      llvm::none_of(tensors, [](auto &t) { return t.second.count > 0; }))
    return report(compilation.module().getLoc(), Problem::BadInputData)
           << "the samples hold no finite numbers";
  profile.tensors.insert(tensors.begin(), tensors.end());
  return success();
}

LogicalResult calibrate(Compilation &compilation, size_t threads) {
  MLIRContext *context = &compilation.context;
  Options given = compilation.options;
  compilation.options = floatOptions(given);
  compilation.options.precision = Precision::F32;
  auto samples = Samples::find(given.samples, context);
  if (failed(samples) || failed(compilation.runThrough(Phase::Import)))
    return failure();
  if (compilation.phase() != Phase::Import || !mainOf(compilation.module()))
    return report(UnknownLoc::get(context), Problem::BadOption)
           << "calibration needs a model, or IR that was saved after 'import'";
  std::vector<std::string> sources = samples->files();
  llvm::append_range(sources, compilation.sources());
  OutputFiles files(context, sources);
  auto write = [&](raw_ostream &os) {
    Profile profile;
    if (failed(observe(compilation, *samples, threads, profile)))
      return failure();
    os << encodeProfile(profile);
    return success();
  };
  return failed(files.write(given.output, write)) ? failure() : files.commit();
}

static LogicalResult checkKeepFloat(func::FuncOp main,
                                    ArrayRef<std::string> names) {
  SmallVector<Operation *> nodes = nodesOf(main);
  for (const std::string &name : names)
    if (onnxir::schemaHistory(name).empty() &&
        llvm::none_of(nodes, [&](auto *op) { return isNamedBy(op, name); }))
      return report(main.getLoc(), Problem::UnknownName)
             << "--keep-float names '" << name
             << "', which is neither a node of the model nor an operator";
  return success();
}

LogicalResult readCalibration(Compilation &compilation) {
  Options &options = compilation.options;
  func::FuncOp main = mainOf(compilation.module());
  if (!main)
    return success();
  if (failed(checkKeepFloat(main, options.quantize.keepFloat)))
    return failure();
  if (options.calibration.empty() || options.quantize.profile)
    return success();
  FailureOr<Profile> profile =
      readProfile(options.calibration, &compilation.context);
  if (failed(profile))
    return failure();
  auto digests = digestsOf(compilation.module());
  for (unsigned i = 0; i < main.getNumResults(); ++i) {
    auto name = main.getResultAttrOfType<StringAttr>(i, nn::kNameAttr);
    auto known = profile->digests.find(name ? name.strref() : "");
    if (known == profile->digests.end() ||
        known->second != digests[known->first])
      return report(fileLocation(&compilation.context, options.calibration),
                    Problem::WrongProfile)
             << "the profile was recorded for another model, "
             << (known == profile->digests.end()
                     ? "which had no tensor "
                     : "in which other nodes or weights gave ")
             << "'" << (name ? name.strref() : "") << "'";
  }
  options.quantize.profile = std::make_shared<Profile>(std::move(*profile));
  return success();
}

} // namespace onnxc
