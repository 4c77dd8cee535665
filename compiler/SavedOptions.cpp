//===- SavedOptions.cpp - The options that saved IR carries ---------------===//

#include "compiler/SavedOptions.h"

#include "mlir/IR/Builders.h"
#include "support/Diagnostics.h"

using namespace mlir;

namespace onnxc {
namespace {

/// For an option that never comes too late.
constexpr std::optional<Phase> kNoPhase;

/// Calls `visit` with each option's flag, the phase that settles it, and
/// its field. Flags and the numbers of enums are part of the saved format.
template <typename Visit>
void forEachOption(Options &options, Visit visit) {
  visit("--dim", Phase::Import, options.import.dims);
  visit("--shape", Phase::Import, options.import.shapes);
  visit("--inputs", Phase::Import, options.import.inputs);
  visit("--outputs", Phase::Import, options.import.outputs);
  visit("--extern-op", Phase::Import, options.import.externOps);
  visit("--io-layout", Phase::Simplify, options.ioLayout);
  visit("--precision", Phase::Simplify, options.precision);
  visit("--io-type", Phase::Simplify, options.ioType);
  visit("--quantize", Phase::Simplify, options.quantize.scheme);
  visit("--calibration", kNoPhase, options.calibration);
  visit("--ranges", Phase::Simplify, options.quantize.ranges);
  visit("--ranges percentile", Phase::Simplify, options.quantize.percentile);
  visit("--block-size", Phase::Simplify, options.quantize.blockSize);
  visit("--keep-float", Phase::Simplify, options.quantize.keepFloat);
  std::vector<double> bound;
  if (options.maxError)
    bound = {*options.maxError};
  visit("--max-error", Phase::Simplify, bound);
  if (!bound.empty())
    options.maxError = bound.front();
  visit("--samples", kNoPhase, options.samples);
  visit("--state", Phase::Lower, options.states);
  visit("--state auto", Phase::Simplify, options.findsStates);
  visit("--context", Phase::Simplify, options.context);
  visit("--cache", Phase::Lower, options.halvesCaches);
  visit("--layout", Phase::Optimize, options.layout);
  for (auto [flag, budget] : {std::pair("--ram", &options.ram),
                              std::pair("--flash", &options.flash)}) {
    int64_t bytes = budget->value_or(0);
    visit(flag, Phase::Optimize, bytes);
    if (bytes)
      *budget = bytes;
  }
  visit("-O0", Phase::Configure, options.optimize);
  visit("--no-winograd", Phase::Configure, options.winograd);
  visit("--winograd", Phase::Configure, options.winogradInWasm);
  visit("--tuning", Phase::Configure, options.tuning);
  visit("--name", kNoPhase, options.name);
  visit("--weights", kNoPhase, options.externalWeights);
  visit("--weights-section", kNoPhase, options.weightsSection);
  visit("--workspace-section", kNoPhase, options.workspaceSection);
  visit("--visibility", kNoPhase, options.hidden);
}

auto fieldsOf(DimOption &dim) { return std::tie(dim.name, dim.min, dim.max); }
auto fieldsOf(ShapeOption &shape) {
  return std::tie(shape.input, shape.extents);
}
auto fieldsOf(StateOption &state) {
  return std::tie(state.input, state.output);
}

template <typename T>
Attribute encode(Builder &builder, T &value) {
  if constexpr (std::is_same_v<T, std::string>)
    return builder.getStringAttr(value);
  else if constexpr (std::is_floating_point_v<T>)
    return builder.getF64FloatAttr(value);
  else if constexpr (std::is_scalar_v<T>)
    return builder.getI64IntegerAttr(static_cast<int64_t>(value));
  else if constexpr (requires { value.begin(); })
    return builder.getArrayAttr(llvm::map_to_vector(
        value, [&](auto &item) { return encode(builder, item); }));
  else
    return std::apply(
        [&](auto &...field) {
          return builder.getArrayAttr({encode(builder, field)...});
        },
        fieldsOf(value));
}

/// Takes what it can; encoding the result shows whether that was all.
template <typename T>
void decode(Attribute saved, T &value) {
  if constexpr (std::is_same_v<T, std::string>) {
    if (auto text = dyn_cast<StringAttr>(saved))
      value = text.str();
  } else if constexpr (std::is_floating_point_v<T>) {
    if (auto number = dyn_cast<FloatAttr>(saved))
      value = number.getValueAsDouble();
  } else if constexpr (std::is_scalar_v<T>) {
    if (auto number = dyn_cast<IntegerAttr>(saved))
      value = static_cast<T>(number.getValue().getLimitedValue());
  } else if (auto list = dyn_cast<ArrayAttr>(saved)) {
    const Attribute *next = list.begin();
    auto take = [&](auto &item) {
      if (next != list.end())
        decode(*next++, item);
    };
    if constexpr (requires { value.begin(); })
      while (next != list.end())
        take(value.emplace_back());
    else
      std::apply([&](auto &...field) { (take(field), ...); }, fieldsOf(value));
  }
}

NamedAttrList encodeAll(Options options, Builder &builder) {
  NamedAttrList all;
  forEachOption(options,
                [&](StringRef flag, std::optional<Phase>, auto &field) {
                  all.set(flag, encode(builder, field));
                });
  return all;
}

} // namespace

DictionaryAttr recordOptions(Options options, MLIRContext *context) {
  Builder builder(context);
  NamedAttrList all = encodeAll(std::move(options), builder);
  for (NamedAttribute usual : encodeAll({}, builder))
    if (all.get(usual.getName()) == usual.getValue())
      all.erase(usual.getName());
  return all.getDictionary(context);
}

LogicalResult restoreOptions(Options &options, DictionaryAttr saved,
                             Phase done) {
  Builder builder(saved.getContext());
  Location loc = builder.getUnknownLoc();
  DictionaryAttr given = recordOptions(options, saved.getContext());
  LogicalResult result = success();
  auto refuse = [&](StringRef flag) {
    result = report(loc, Problem::BadOption)
             << flag
             << " comes too late for IR that was saved after the phase '"
             << phaseNames[llvm::to_underlying(done)] << "'";
  };
  forEachOption(
      options, [&](StringRef flag, std::optional<Phase> phase, auto &field) {
        Attribute before = saved.get(flag), now = given.get(flag);
        if (now && now != before && phase && *phase <= done)
          refuse(flag);
        if (now || !before)
          return;
        decode(before, field);
        if (encode(builder, field) != before)
          result = report(loc, Problem::DamagedFile)
                   << "the saved value of " << flag << " is not valid";
      });
  if (options.stopAfter && *options.stopAfter < done)
    refuse("--stop-after");
  if (options.profile && done >= Phase::Codegen)
    refuse("--profile");
  return result;
}

} // namespace onnxc
