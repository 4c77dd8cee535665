//===- Budget.cpp - Fits a model into --ram and --flash -------------------===//
//
// Only LLVM knows the code's size and its stack, so the search compiles the
// model anew for each try. From the quickest to the smallest, those are:
//
// 1. the usual build, whose plan is as small as it can be at no cost in time
// 2. the first layers in patches, with as little recomputed as will do
// 3. both again, with small kernels
//
//===----------------------------------------------------------------------===//

#include "compiler/Budget.h"

#include "codegen/target/Microcontroller.h"
#include "compiler/MemoryUse.h"
#include "dialects/nn/NN.h"

#include "llvm/TargetParser/Triple.h"

using namespace mlir;

namespace onnxc {
namespace {

constexpr int64_t kMostStages = 5;
constexpr std::array<int64_t, 7> kPatchCounts = {2, 3, 4, 6, 8, 12, 16};

/// The multiplications of all convolutions, which patches add to.
int64_t countProducts(ModuleOp module) {
  int64_t products = 0;
  module.walk([&](nn::ConvOp conv) {
    nn::Shape filter = nn::shapeOf(conv.getWeights());
    filter.pop_back();
    products += (nn::product(filter) * nn::product(nn::shapeOf(conv.getType())))
                    .constant()
                    .value_or(0);
  });
  return products;
}

class Search {
public:
  explicit Search(Compilation &compilation)
      : compilation(compilation), options(compilation.options),
        loc(UnknownLoc::get(&compilation.context)) {}

  LogicalResult run() {
    bool hasSmallKernels =
        Microcontroller::of(compilation.module()).has_value();
    for (bool small : {false, true}) {
      if (small && !hasSmallKernels)
        break;
      FailureOr<MemoryUse> whole = attempt({.smallKernels = small});
      if (failed(whole))
        return failure();
      if (options.ram && !whole->workspace)
        return report(loc, Problem::NeedsBound)
               << "--ram cannot be met while the size of a tensor has no "
                  "bound, "
                  "or depends on values";
      // Patches take more code, so they help only where flash is to spare.
      if (!isMet() && overFlash(*whole) == 0 &&
          failed(tryPatches(small, *whole)))
        return failure();
      if (isMet())
        return success();
    }
    return explain();
  }

  Savings best;

private:
  int64_t overRam(const MemoryUse &use) const {
    return std::max<int64_t>(use.ram() - options.ram.value_or(INT64_MAX), 0);
  }
  int64_t overFlash(const MemoryUse &use) const {
    return std::max<int64_t>(use.flash() - options.flash.value_or(INT64_MAX),
                             0);
  }
  int64_t excess(const MemoryUse &use) const {
    return overRam(use) + overFlash(use);
  }
  bool isMet() const { return excess(*closest) == 0; }

  /// What `measure` finds of the model when it is compiled with `savings`.
  template <typename T>
  FailureOr<T> withSavings(const Savings &savings,
                           function_ref<FailureOr<T>(Compilation &)> measure) {
    Options changed = options;
    changed.savings = savings;
    changed.ram = changed.flash = std::nullopt;
    changed.progress = changed.timing = false;
    Compilation trial(changed);
    FailureOr<T> result = measure(trial);
    if (failed(result))
      trial.findings.repeatErrors(&compilation.context);
    return result;
  }

  FailureOr<MemoryUse> attempt(const Savings &savings) {
    FailureOr<MemoryUse> use = withSavings<MemoryUse>(savings, measureMemory);
    if (succeeded(use) && (!closest || excess(*use) < excess(*closest)))
      std::tie(closest, best) = std::pair(*use, savings);
    return use;
  }

  /// What is known of a try without running LLVM.
  struct Forecast {
    Savings savings;
    int64_t products, workspace;
  };

  FailureOr<Forecast> forecast(const Savings &savings) {
    auto measure = [&](Compilation &trial) -> FailureOr<Forecast> {
      if (failed(trial.runThrough(Phase::Optimize)))
        return failure();
      int64_t products = countProducts(trial.module());
      if (failed(trial.runThrough(Phase::Schedule)))
        return failure();
      return Forecast{savings, products,
                      largestWorkspace(trial.module()).value_or(INT64_MAX)};
    };
    return withSavings<Forecast>(savings, measure);
  }

  LogicalResult tryPatches(bool small, const MemoryUse &whole) {
    int64_t room = *options.ram - whole.stack;
    SmallVector<Forecast> fitting;
    Forecast smallest{{.smallKernels = small}, 0, *whole.workspace};
    for (int64_t stages = 1; stages <= kMostStages; ++stages)
      // If many patches do not fit, fewer will not.
      for (int64_t patches : llvm::reverse(kPatchCounts)) {
        FailureOr<Forecast> next = forecast({small, stages, patches});
        if (failed(next))
          return failure();
        if (next->workspace < smallest.workspace)
          smallest = *next;
        if (next->workspace > room)
          break;
        fitting.push_back(*next);
      }
    llvm::sort(fitting, [](const Forecast &a, const Forecast &b) {
      return std::tuple(a.products, a.savings.patches, a.savings.stages) <
             std::tuple(b.products, b.savings.patches, b.savings.stages);
    });
    if (fitting.empty())
      fitting.push_back(smallest);
    for (const Forecast &next : fitting)
      if (!isMet() && failed(attempt(next.savings)))
        return failure();
    return success();
  }

  /// Such as `; the most is at node 'conv1', with 1024`.
  std::string
  blame(function_ref<int64_t(const MemoryUse::Layer &)> bytes) const {
    auto worst = llvm::max_element(
        closest->layers, [&](auto &a, auto &b) { return bytes(a) < bytes(b); });
    if (worst == closest->layers.end() || worst->nodes.empty())
      return "";
    return llvm::formatv("; the largest layer is '{0}', with {1}", worst->name,
                         bytes(*worst));
  }

  LogicalResult explain() const {
    const MemoryUse &use = *closest;
    if (overRam(use))
      report(loc, Problem::OverBudget)
          << "the smallest plan takes " << use.ram() << " bytes of RAM, "
          << overRam(use) << " more than --ram allows: " << *use.workspace
          << " of workspace and " << use.stack << " of stack"
          << blame([](auto &layer) { return layer.workspace; });
    if (overFlash(use))
      report(loc, Problem::OverBudget)
          << "the smallest plan takes " << use.flash() << " bytes of flash, "
          << overFlash(use) << " more than --flash allows: " << use.weights
          << " of weights and " << use.code << " of code"
          << blame([](auto &layer) { return layer.weights + layer.code; });
    return failure();
  }

  Compilation &compilation;
  const Options &options;
  Location loc;
  /// What the model takes with the `best` savings so far.
  std::optional<MemoryUse> closest;
};

} // namespace

LogicalResult meetBudget(Compilation &compilation) {
  Options &options = compilation.options;
  if (!options.ram && !options.flash)
    return success();
  Location loc = UnknownLoc::get(&compilation.context);
  Target target = Target::of(compilation.module());
  if (!options.gpu.empty())
    return report(loc, Problem::BadOption)
           << "--ram and --flash are for CPUs, and not for --gpu";
  if (options.flash &&
      !(target.isBareMetal() && llvm::Triple(target.triple).isOSBinFormatELF()))
    return report(loc, Problem::BadOption)
           << "--flash needs a bare-metal --target, such as "
              "thumbv7em-none-eabihf, and not "
           << target.triple;
  Search search(compilation);
  if (failed(search.run()))
    return failure();
  options.savings = search.best;
  return success();
}

} // namespace onnxc
