//===- Tuning.h - Measured picks among the candidates -----------*- C++ -*-===//
//
// A pick says which candidate was the quickest for the ops of one signature:
//
//     conv f32[1,14,14,256] const f32[3,3,256,256] -> ...
//         winograd edge=2, rows=7 columns=48 microkernel=fma
//
// It is looked up wherever a back end would ask its cost model: before fusion,
// where it decides the packing, and after it. It only ever selects from the
// op's own candidates, all of which are correct, so no pick can do worse than
// be slow.
//
//===----------------------------------------------------------------------===//

#ifndef ONNXC_CODEGEN_SCHEDULE_TUNING_H
#define ONNXC_CODEGEN_SCHEDULE_TUNING_H

#include "codegen/schedule/Candidates.h"
#include "codegen/target/Target.h"

#include <map>
#include <set>

namespace onnxc::schedule {

/// A candidate in words, which mean the same in any build.
struct Choice {
  bool operator==(const Choice &) const = default;
  std::string str() const {
    return algorithm + (configuration.empty() ? "" : ", ") + configuration;
  }

  std::string algorithm, configuration;
};

struct Pick {
  Choice choice;
  /// The value, when it was measured, of the extent that a kernel's variants
  /// depend on. The pick is for the variant that serves it.
  int64_t size = 1;
};
/// By signature.
using Picks = std::map<std::string, Pick>;

/// What two CPUs must share for picks to carry over, as from `znver5` to the
/// level `x86-64-v4`. Picks for a GPU serve only its own kind.
struct Level {
  static Level of(const Target &target);
  bool hasVectorsOf(const Target &target) const;
  /// Instructions for dot products matter only if `op` could use them.
  bool matches(const Target &target, mlir::Operation *op) const;

  /// The name is only for messages.
  std::string name, architecture;
  int64_t vectorBytes = 0, integersPerDot = 0, halvesPerDot = 0;
  /// Such as `sm_90a`. If there is one, the other fields are empty.
  std::string gpu = {};
};

/// A candidate of any back end. It lives no longer than its `Candidates`.
struct Option {
  mlir::Attribute config;
  Choice choice;
  std::function<double(const nn::Sample &)> cycles;
};
using OptionList = std::vector<Option>;

/// The back end supplies `Choice choiceOf(Config)`.
template <typename Config>
OptionList optionsOf(const Candidates<Config> &candidates) {
  OptionList options;
  for (Config config : candidates.configs())
    options.push_back({config, choiceOf(config),
                       [config, &candidates](const nn::Sample &sample) {
                         return candidates.algorithmOf(config).cost(config,
                                                                    sample);
                       }});
  return options;
}

/// The config of the cheapest option that is `wanted`; null if there is none.
mlir::Attribute cheapestOf(const OptionList &options, const nn::Sample &sample,
                           llvm::function_ref<bool(const Choice &)> wanted);

/// What the ops of one signature can choose from, for the tuner to try. Both
/// maps go by size, and an entry serves the sizes up to its own.
struct Survey {
  struct Offer {
    Choice choice;
    std::map<double, double> cycles;
  };
  std::vector<Offer> offers;
  /// What the cost model takes.
  std::map<double, Choice> defaults;
};

/// The picks of one compile, and what became of them.
class Tuning {
public:
  Tuning(Level level, Picks picks, bool takesSurveys = false)
      : level(std::move(level)), picks(std::move(picks)),
        takesSurveys(takesSurveys) {}

  /// The config of the option that is picked for `op`, or else null. `size` is
  /// the extent that its variants depend on.
  mlir::Attribute lookUp(mlir::Operation *op, const OptionList &options,
                         const nn::Extent &size);
  /// Puts the pick for `op`, which is stage number `stage` of its kernel, into
  /// the one of `variants` that it is for.
  void reconfigure(mlir::Operation *op, size_t stage, const OptionList &options,
                   const nn::Extent &size,
                   llvm::MutableArrayRef<nn::VariantAttr> variants);

  const Level level;
  const Picks picks;
  /// The signatures of the picks that have matched a candidate.
  std::set<std::string> obeyed;
  /// By signature.
  std::map<std::string, Survey> surveys;
  /// The `size` of each stage that has been reconfigured.
  llvm::DenseMap<mlir::Operation *, nn::Extent> sizes;

private:
  bool takesSurveys;
};

} // namespace onnxc::schedule

#endif // ONNXC_CODEGEN_SCHEDULE_TUNING_H
