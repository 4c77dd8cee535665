//===- Compilation.cpp - One model's way through the compiler -------------===//

#include "compiler/Compilation.h"

#include "codegen/target/Levels.h"
#include "codegen/target/Microcontroller.h"
#include "compiler/Budget.h"
#include "compiler/GpuChoice.h"
#include "compiler/Pipeline.h"
#include "compiler/Progress.h"
#include "compiler/Registration.h"
#include "compiler/SavedIR.h"
#include "compiler/SavedOptions.h"
#include "compiler/TuningFile.h"
#include "compiler/onnx/read/Import.h"
#include "compiler/pack/Pack.h"
#include "compiler/quantize/Prepare.h"
#include "dialects/onnx/ONNX.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Verifier.h"
#include "support/Extension.h"

#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/Triple.h"

using namespace mlir;

namespace onnxc {

Compilation::Compilation(Options given)
    : options(std::move(given)), findings(&context, options.model),
      sourceFiles{options.model} {
  DialectRegistry registry;
  registerDialects(registry);
  context.appendDialectRegistry(registry);
  context.loadDialect<func::FuncDialect, onnxir::ONNXDialect>();
  context.printOpOnDiagnostic(false);
}

static bool namesTarget(const TargetOptions &target) {
  return !(target.triple + target.cpu + target.features).empty();
}

/// Whether `output` is a library that `target`'s system has no use for.
static bool needsAnotherSystem(StringRef output, const Target &target) {
  llvm::Triple triple(target.triple);
  std::string extension = extensionOf(output);
  return (extension == ".dll" && !triple.isOSWindows()) ||
         (extension == ".dylib" && !triple.isOSDarwin());
}

LogicalResult Compilation::resume() {
  FailureOr<SavedIR> saved = loadIR(options.model, &context);
  if (failed(saved))
    return failure();
  ir = std::move(saved->module);
  done = saved->phase;
  return restoreOptions(options, saved->options, done);
}

/// Fills in the target that the options leave open. Machine code is shipped to
/// other machines, so by default it has code for every level of CPU, and so
/// does saved IR, which becomes machine code later. The host of a GPU needs no
/// CPU features.
static TargetOptions targetOptions(const Options &options, ModuleOp module) {
  TargetOptions target = options.target;
  std::string extension = extensionOf(options.output);
  llvm::Triple own(llvm::sys::getProcessTriple()),
      saved(Target::of(module).triple);
  // IR that was saved for another system stays for it.
  if (isIRFile(options.model) && target.triple.empty() &&
      target.cpu != "native" &&
      (saved.getArch() != own.getArch() || saved.getOS() != own.getOS()))
    target.triple = saved.str();
  if (target.triple.empty() && extension == ".dll")
    target.triple = "x86_64-pc-windows-msvc";
  if (target.triple.empty() && extension == ".dylib")
    target.triple = "arm64-apple-macos11";
  llvm::Triple triple =
      target.triple.empty()
          ? own
          : llvm::Triple(llvm::Triple::normalize(target.triple));
  if (!options.gpu.empty())
    return {triple.str(), "", "", ""};
  if (target.cpu.empty() && target.features.empty() && target.tileFor.empty() &&
      llvm::is_contained({".o", ".obj", ".a", ".lib", ".so", ".dll", ".dylib",
                          ".mlir", ".mlirbc"},
                         extension))
    target.cpu = defaultLevels(triple);
  return target;
}

/// Settles `options.gpu`, which saved IR may have chosen already.
LogicalResult Compilation::chooseGpu() {
  Location loc = UnknownLoc::get(&context);
  std::optional<Gpu> saved = Gpu::of(*ir);
  std::string extension = extensionOf(options.output);
  if (options.gpu.empty() && saved)
    options.gpu = saved->name;
  if (options.gpu.empty() && (extension == ".ptx" || extension == ".cu"))
    options.gpu = "sm_80";
  if (options.gpu.empty())
    return success();
  FailureOr<Gpu> gpu = findGpu(loc, options.gpu);
  if (failed(gpu))
    return failure();
  if (done >= Phase::Configure && (!saved || saved->name != gpu->name))
    return report(loc, Problem::BadOption)
           << "this IR is already configured for "
           << (saved ? StringRef(saved->name) : "the CPU");
  options.gpu = gpu->name;
  gpu->attachTo(*ir);
  return success();
}

LogicalResult Compilation::chooseTarget() {
  Location loc = UnknownLoc::get(&context);
  FailureOr<Target> target = Target::get(loc, targetOptions(options, *ir));
  if (failed(target))
    return failure();
  if (options.portable) { // Strict C has no vectors to tile for.
    target->vectorBytes = sizeof(float);
    target->fallbacks.clear();
    limitToPlainC(*target);
  }
  if (Target saved = Target::of(*ir);
      done >= Phase::Configure && options.gpu.empty() &&
      std::tie(saved.triple, saved.cpu, saved.features) !=
          std::tie(target->triple, target->cpu, target->features))
    return report(loc, Problem::BadOption)
           << "this IR is already configured for " << saved.cpu << " on "
           << saved.triple;
  target->attachTo(*ir);
  return success();
}

LogicalResult Compilation::loadTuning() {
  // -O0 has nothing to choose, and a configured module has chosen.
  if (options.tuning.empty() || !options.optimize || done >= Phase::Configure)
    return success();
  addSource(options.tuning);
  tuning = readTuning(options.tuning, &context);
  return success(tuning != nullptr);
}

/// A .wasm brings the part of a C library that a model calls. So it gets the
/// triple of a system that has one, where plain wasm32 would be bare metal.
static void targetTheWeb(Options &options) {
  std::string &triple = options.target.triple;
  if (llvm::is_contained({".wasm", ".mjs"}, extensionOf(options.output)) &&
      (triple.empty() ||
       llvm::Triple(triple).getArch() == llvm::Triple::wasm32))
    triple = "wasm32-unknown-wasip1";
}

LogicalResult Compilation::load() {
  targetTheWeb(options);
  Progress progress(options, llvm::to_underlying(Phase::Import));
  if (!isIRFile(options.model)) {
    auto imported = importModel(options.model, options.import, &context);
    if (failed(imported))
      return failure();
    ir = std::move(imported->module);
    llvm::append_range(sourceFiles, imported->dataFiles);
  } else if (failed(resume())) {
    return failure();
  }
  if (!options.calibration.empty())
    addSource(options.calibration);
  bool wasForGpu = Gpu::of(*ir).has_value();
  auto keepsTarget = [&] {
    return isIRFile(options.model) && !namesTarget(options.target) &&
           !needsAnotherSystem(options.output, Target::of(*ir)) &&
           wasForGpu != options.gpu.empty() &&
           !(options.portable && done < Phase::Configure);
  };
  if (succeeded(chooseGpu()) && (keepsTarget() || succeeded(chooseTarget())) &&
      succeeded(loadTuning()))
    return success();
  ir = nullptr;
  return failure();
}

LogicalResult Compilation::prepareQuantization() {
  // A faulty model goes on in float, so that lowering reports the rest.
  if (findings.hasErrors())
    options.quantize.scheme = Scheme::None;
  if (options.quantize.scheme == Scheme::None)
    return success();
  if (failed(readCalibration(*this)))
    return failure();
  return beforeQuantizing ? beforeQuantizing(*this) : success();
}

LogicalResult Compilation::runPhase(Phase phase) {
  if (phase == Phase::Simplify && failed(prepareQuantization()))
    return failure();
  if (phase == Phase::Simplify && options.externalWeights &&
      !findings.hasErrors())
    pack::beginRecipe(*ir);
  if (phase == Phase::Optimize && failed(meetBudget(*this)))
    return failure();
  if (options.savings.smallKernels)
    module()->setAttr(kSmallKernelsAttr, UnitAttr::get(&context));
  Progress progress(options, llvm::to_underlying(phase));
  if (phase == Phase::Configure && !options.gpu.empty() &&
      failed(checkRunsOnGpu(*ir)))
    return failure();
  PassManager passes(&context);
  passes.enableVerifier(false);
  if (options.timing)
    passes.enableTiming();
  addPasses(phase, options, Target::of(*ir), tuning.get(), passes);
  if (failed(passes.run(*ir)) || failed(verify(*ir)))
    return failure();
  if (phase == Phase::Configure && tuning)
    reportUnusedPicks(*tuning, options.tuning, *ir);
  return success();
}

LogicalResult Compilation::runThrough(Phase last) {
  if (!ir && failed(load()))
    return failure();
  // Lowering goes ahead after a faulty node, to report the others as well.
  while (done < last && (done < Phase::Lower || !findings.hasErrors())) {
    auto next = static_cast<Phase>(llvm::to_underlying(done) + 1);
    if (failed(runPhase(next))) {
      if (!findings.hasErrors())
        report(UnknownLoc::get(&context), Problem::Internal)
            << "the phase '" << phaseNames[llvm::to_underlying(next)]
            << "' failed";
      return failure();
    }
    done = next;
  }
  return failure(findings.hasErrors());
}

} // namespace onnxc
