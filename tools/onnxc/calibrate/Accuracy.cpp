//===- Accuracy.cpp - What quantization costs, and where ------------------===//

#include "tools/onnxc/calibrate/Accuracy.h"

#include "compiler/quantize/Prepare.h"
#include "dialects/nn/Interface.h"
#include "dialects/onnx/ElementTypes.h"
#include "tools/onnxc/calibrate/Calibrate.h"
#include "tools/onnxc/calibrate/Samples.h"

using namespace mlir;

namespace onnxc {
namespace {

constexpr double kInfinite = std::numeric_limits<double>::infinity();
/// Ranking takes a run for each layer and sample, so it takes the first few.
constexpr size_t kRankingRuns = 256, kFewestRankingSamples = 4;

struct Error {
  /// Results that are not numbers, or differ in shape, are all or nothing.
  void add(const Data &actual, const Data &exact) {
    if (exact.bytes.empty() || actual.shape != exact.shape) {
      double weight = double(std::max(actual.count(), exact.count()));
      noise += difference(actual, exact, {}) ? std::max(weight, 1.0) : 0;
      signal += weight;
      return;
    }
    for (int64_t i = 0, count = exact.count(); i < count; ++i) {
      double x = actual.numberAt(i), y = exact.numberAt(i);
      if (std::isfinite(x) && std::isfinite(y)) {
        noise += (x - y) * (x - y);
        signal += y * y;
      } else if (x != y && !(std::isnan(x) && std::isnan(y))) {
        noise = kInfinite;
      }
    }
  }

  double relative() const {
    double ratio = noise == 0 ? 0 : std::sqrt(noise / signal);
    return std::isnan(ratio) ? kInfinite : ratio;
  }

  double noise = 0, signal = 0;
};

/// Of each output.
using Errors = std::vector<Error>;

void compare(Errors &errors, ArrayRef<Data> actual, ArrayRef<Data> exact) {
  errors.resize(exact.size());
  for (auto [error, a, b] : llvm::zip(errors, actual, exact))
    error.add(a, b);
}

FailureOr<std::vector<Data>> run(const LoadedModel &model, Sample sample,
                                 Location loc) {
  Call call(model, loc);
  if (failed(call.bind(std::move(sample))) || failed(call.run()))
    return failure();
  return call.results();
}

/// Labels and indices count only if there is no float output.
SmallVector<size_t> judgedOutputs(const LoadedModel &model,
                                  MLIRContext *context) {
  SmallVector<size_t> judged;
  for (auto [index, output] : llvm::enumerate(model.outputs()))
    if (isa_and_present<FloatType>(onnxir::elementType(context, output.type)))
      judged.push_back(index);
  return judged.empty() ? llvm::to_vector(llvm::seq(model.outputs().size()))
                        : judged;
}

/// `values`, with floats in place of those that `--io-type int8` has quantized.
std::vector<Data> dequantized(std::vector<Data> values, ModuleOp module) {
  auto grids = module->getAttrOfType<DictionaryAttr>(nn::kGridsAttr);
  for (Data &data : values) {
    auto grid = grids ? grids.getAs<DenseF32ArrayAttr>(data.name) : nullptr;
    if (!grid)
      continue;
    float scale = grid[0], zeroPoint = grid[1];
    std::vector<float> reals;
    for (char code : data.bytes)
      reals.push_back(scale * (float(int8_t(code)) - zeroPoint));
    const auto *bytes = reinterpret_cast<const char *>(reals.data());
    data.bytes.assign(bytes, bytes + reals.size() * sizeof(float));
    data.type = ONNXC_TYPE_FLOAT;
  }
  return values;
}

/// Compares quantized copies of a model with the float one, on the same
/// samples.
class Study {
public:
  Study(Compilation &compilation, Samples samples, size_t threads)
      : compilation(compilation), samples(std::move(samples)), threads(threads),
        plain(floatOptions(compilation.options)), rounded(plain) {
    rounded.precision = compilation.options.precision;
    rounded.quantize = compilation.options.quantize;
  }

  /// Runs the float model.
  LogicalResult start() {
    auto model = open(plain);
    if (failed(model))
      return failure();
    judged = judgedOutputs(**model, &compilation.context);
    return samples.forEach((*model)->inputs(), "running in float",
                           [&](Sample sample, Location loc) {
                             auto results =
                                 run(**model, std::move(sample), loc);
                             if (succeeded(results))
                               exact.push_back(std::move(*results));
                             return success(succeeded(results));
                           });
  }

  /// With the first `kept` of `layers` in float.
  FailureOr<Errors> errorsWith(size_t kept) {
    Options options = rounded;
    options.quantize.floatLayers = worstLayers(kept);
    auto model = open(options);
    Errors errors;
    size_t next = 0;
    auto visit = [&](Sample sample, Location loc) {
      auto results = run(**model, std::move(sample), loc);
      if (succeeded(results))
        compare(errors, *results, exact[next++]);
      return success(succeeded(results));
    };
    if (failed(model) ||
        failed(samples.forEach((*model)->inputs(), "comparing", visit)))
      return failure();
    return errors;
  }

  LogicalResult rankLayers();
  /// How many of `layers` must stay in float, and the errors then.
  FailureOr<std::pair<size_t, Errors>> search(double limit);

  std::vector<size_t> worstLayers(size_t count) const {
    std::vector<size_t> numbers;
    for (const LayerAccuracy &each : ArrayRef(layers).take_front(count))
      numbers.push_back(each.layer.number);
    return numbers;
  }

  double worst(const Errors &errors) const {
    double error = 0;
    for (size_t index : judged)
      error = std::max(error, errors[index].relative());
    return error;
  }

  std::vector<LayerAccuracy> layers;
  std::vector<std::vector<Data>> exact;

private:
  /// `change` gets the simplified module.
  FailureOr<std::unique_ptr<LoadedModel>>
  open(const Options &options, function_ref<void(ModuleOp)> change = {}) {
    Compilation copy(options);
    FailureOr<std::unique_ptr<LoadedModel>> model = failure();
    if (succeeded(copy.runThrough(Phase::Simplify))) {
      if (change)
        change(copy.module());
      model = LoadedModel::open(copy, threads);
    }
    copy.findings.repeatErrors(&compilation.context);
    return model;
  }

  Compilation &compilation;
  Samples samples;
  size_t threads;
  Options plain, rounded;
  SmallVector<size_t> judged;
};

/// Runs a model from `addProbes` in float, and then once with each layer alone
/// quantized. Adds to each layer's `own` error, and to its `effects` on the
/// outputs.
LogicalResult probeLayers(const LoadedModel &model, Sample sample, Errors &own,
                          MutableArrayRef<Errors> effects, Location loc) {
  Data &isQuantized = sample.emplace_back(Data{
      "", ONNXC_TYPE_BOOL, {std::ssize(own)}, std::vector<char>(own.size())});
  auto base = run(model, sample, loc);
  if (failed(base))
    return failure();
  for (auto [i, error] : llvm::enumerate(own)) {
    error.noise += base->back().numberAt(int64_t(2 * i));
    error.signal += base->back().numberAt(int64_t(2 * i + 1));
    isQuantized.bytes[i] = 1;
    auto results = run(model, sample, loc);
    isQuantized.bytes[i] = 0;
    if (failed(results))
      return failure();
    compare(effects[i], *results, ArrayRef(*base).drop_back());
  }
  return success();
}

/// Fills `layers`, those that cost the outputs most first.
LogicalResult Study::rankLayers() {
  Scheme scheme = rounded.quantize.scheme;
  if (scheme == Scheme::None)
    return success();
  Options options = plain;
  options.precision = Precision::F32;
  std::vector<ProbedLayer> probed;
  auto model = open(options, [&](ModuleOp module) {
    probed = addProbes(module, rounded.quantize);
  });
  if (failed(model) || probed.empty())
    return success(succeeded(model));

  std::vector<Errors> effects(probed.size());
  Errors own(probed.size());
  auto visit = [&](Sample sample, Location loc) {
    return probeLayers(**model, std::move(sample), own, effects, loc);
  };
  if (failed(samples.forEach(
          (*model)->inputs().drop_back(), "ranking layers", visit,
          std::max(kRankingRuns / probed.size(), kFewestRankingSamples))))
    return failure();
  for (auto [layer, error, effect] : llvm::zip(probed, own, effects))
    layers.push_back(
        {layer,
         error.signal > 0 ? std::optional(error.relative()) : std::nullopt,
         worst(effect)});
  llvm::sort(layers, [](const LayerAccuracy &a, const LayerAccuracy &b) {
    return std::pair(-a.outputError, a.layer.number) <
           std::pair(-b.outputError, b.layer.number);
  });
  return success();
}

/// Doubles the count until it is enough, and then bisects. The error need not
/// fall with every layer, but the count that is returned has been measured.
FailureOr<std::pair<size_t, Errors>> Study::search(double limit) {
  std::optional<std::pair<size_t, Errors>> enough;
  size_t least = 0;
  for (size_t count = 0; !enough || least < enough->first;) {
    FailureOr<Errors> errors = errorsWith(count);
    if (failed(errors))
      return failure();
    if (worst(*errors) <= limit) {
      enough = {count, *errors};
    } else {
      if (count == 0 && layers.empty() && failed(rankLayers()))
        return failure();
      if (count == layers.size())
        return report(compilation.module().getLoc(), Problem::TooInaccurate)
               << llvm::formatv("with every layer in float, the error is still "
                                "{0:e2}",
                                worst(*errors))
                      .str();
      least = count + 1;
    }
    count = enough ? (least + enough->first) / 2
                   : std::min(2 * least - 1, layers.size());
  }
  return *enough;
}

FailureOr<Study> startStudy(Compilation &compilation, size_t threads) {
  auto samples =
      Samples::find(compilation.options.samples, &compilation.context);
  if (failed(samples))
    return failure();
  for (const std::string &file : samples->files())
    compilation.addSource(file);
  Study study(compilation, std::move(*samples), threads);
  if (failed(study.start()))
    return failure();
  return study;
}

} // namespace

FailureOr<std::pair<std::string, double>>
worstOutputError(Compilation &compilation, const LoadedModel &model,
                 const std::vector<Data> &inputs) {
  const Options &options = compilation.options;
  Location loc = UnknownLoc::get(&compilation.context);
  Compilation plain(floatOptions(options));
  plain.options.ioLayout = options.ioLayout;
  if (options.ioType != IOType::Int8)
    plain.options.ioType = options.ioType;
  auto floatModel = LoadedModel::open(plain, model.threads());
  plain.findings.repeatErrors(&compilation.context);
  if (failed(floatModel))
    return failure();
  auto actual = run(model, inputs, loc);
  auto exact =
      run(**floatModel, dequantized(inputs, compilation.module()), loc);
  if (failed(actual) || failed(exact))
    return failure();

  Errors errors;
  compare(errors, dequantized(*actual, compilation.module()), *exact);
  std::pair<std::string, double> worst;
  for (size_t index : judgedOutputs(**floatModel, &compilation.context))
    if (errors[index].relative() >= worst.second)
      worst = {(*exact)[index].name, errors[index].relative()};
  return worst;
}

FailureOr<Accuracy> measureAccuracy(Compilation &compilation, size_t threads) {
  if (failed(compilation.runThrough(Phase::Import)) ||
      failed(readCalibration(compilation)))
    return failure();
  FailureOr<Study> study = startStudy(compilation, threads);
  if (failed(study) || failed(study->rankLayers()))
    return failure();
  auto found = study->search(compilation.options.maxError.value_or(kInfinite));
  if (failed(found))
    return failure();
  Accuracy accuracy{{}, study->layers};
  for (size_t i = 0; i < found->first; ++i)
    accuracy.layers[i].isKept = true;
  for (auto [output, error] : llvm::zip(study->exact.front(), found->second))
    accuracy.outputs.emplace_back(output.name, error.relative());
  return accuracy;
}

LogicalResult meetMaxError(Compilation &compilation) {
  if (!compilation.options.maxError || compilation.options.samples.empty())
    return success();
  FailureOr<Study> study = startStudy(compilation, /*threads=*/0);
  if (failed(study))
    return failure();
  auto found = study->search(*compilation.options.maxError);
  if (failed(found))
    return failure();
  compilation.options.quantize.floatLayers = study->worstLayers(found->first);
  if (found->first > 0 && found->first == study->layers.size())
    report(compilation.module().getLoc(), Problem::NotQuantized)
        << "--max-error leaves every layer in float";
  return success();
}

} // namespace onnxc
