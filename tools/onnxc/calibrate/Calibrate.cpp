//===- Calibrate.cpp - Records the ranges of a model's tensors ------------===//

#include "tools/onnxc/calibrate/Calibrate.h"

#include "compiler/OutputFiles.h"
#include "compiler/quantize/ProfileFile.h"
#include "lowering/onnx/Matching.h"
#include "lowering/onnx/quantize/Layers.h"
#include "lowering/onnx/quantize/Quantize.h"
#include "tools/onnxc/calibrate/Samples.h"
#include "tools/onnxc/run/LoadedModel.h"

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

} // namespace onnxc
