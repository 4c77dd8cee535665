//===- Pipeline.cpp - The passes of each phase ----------------------------===//

#include "compiler/Pipeline.h"

#include "codegen/cpu/Passes.h"
#include "codegen/gpu/Passes.h"
#include "codegen/schedule/Passes.h"
#include "codegen/target/Microcontroller.h"
#include "lowering/nn/Passes.h"
#include "lowering/onnx-to-nn/Passes.h"
#include "lowering/onnx/Passes.h"
#include "lowering/onnx/quantize/Quantize.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/TargetParser/Triple.h"

using namespace mlir;

namespace onnxc {

static void setPrecision(const Options &options, OpPassManager &passes) {
  std::string half = options.precision == Precision::F16    ? "f16"
                     : options.precision == Precision::BF16 ? "bf16"
                                                            : "";
  if (!half.empty() || options.precision == Precision::F32)
    passes.addPass(createWidenFloats({half, /*exact=*/half.empty()}));
  if (bool io = options.ioType == IOType::F16; io || !half.empty())
    passes.addPass(createNarrowFloats({half, io}));
}

/// The options of a pass that is told which inputs and outputs are states.
template <typename PassOptions>
static PassOptions withStates(const Options &options) {
  PassOptions states;
  for (const StateOption &state : options.states) {
    states.inputs.push_back(state.input);
    states.outputs.push_back(state.output);
  }
  states.automatic = options.findsStates;
  return states;
}

/// Rewrites the graph in ONNX's own terms.
static void simplify(const Options &options, OpPassManager &passes) {
  if (options.findsStates || options.context) {
    auto states = withStates<FitStatesOptions>(options);
    states.context = options.context;
    passes.addPass(createFitStates(states));
  }
  Scheme scheme = options.quantize.scheme;
  // Calibration records the tensors that these passes leave, so quantization
  // needs them at -O0 too.
  if (options.optimize || scheme != Scheme::None) {
    passes.addPass(createRemoveIdentities());
    passes.addPass(createFoldBatchNorm());
    passes.addPass(createRecognizeNorms());
    passes.addPass(createRecognizeSoftmax());
    passes.addPass(createRemoveDeadNodes());
  }
  if (scheme == Scheme::Int8 || scheme == Scheme::Dynamic)
    passes.addPass(createWidenFloats());
  if (scheme != Scheme::None)
    passes.addPass(
        createQuantizePass(options.quantize, options.ioType == IOType::Int8));
  if (options.ioLayout != Layout::Auto)
    passes.addPass(createSetIOLayout({options.ioLayout == Layout::NHWC}));
  setPrecision(options, passes);
}

/// How many bytes a routine can compare at once, or 0 where it should stay
/// small and scalar.
static unsigned routineVectorBytes(const Options &options,
                                   const Target &target) {
  if (!options.optimize || !options.gpu.empty() || target.isBareMetal() ||
      target.vectorBytes == sizeof(float))
    return 0;
  // In C, a vector of any type has as many lanes as one of floats.
  bool isSource = StringRef(options.output).ends_with(".c");
  return target.vectorBytes / (isSource ? sizeof(float) : 1);
}

/// Turns operators into primitives, and infers every shape.
static void lower(const Options &options, const Target &target,
                  OpPassManager &passes) {
  if (options.externalWeights)
    passes.addPass(createHideWeights());
  passes.addPass(createLowerOnnxToNNPass(routineVectorBytes(options, target)));
  auto states = withStates<nn::PairStatesOptions>(options);
  states.halvesCaches = options.halvesCaches;
  passes.addPass(nn::createPairStates(states));
}

/// Whether the target's dot products take unsigned bytes by signed ones.
static bool prefersUnsignedBytes(const Options &options, const Target &target) {
  llvm::Triple triple(target.triple);
  return options.gpu.empty() && (triple.isX86() || triple.isWasm());
}

/// Moves quantized work to integers, chooses layouts, and hoists out of loops.
static void optimize(const Options &options, const Target &target,
                     OpPassManager &passes) {
  bool fusesAttention =
      options.optimize &&
      (!options.gpu.empty() || target.vectorBytes > int64_t(sizeof(float)));
  if (!fusesAttention)
    passes.addPass(nn::createExpandAttention());
  // The passes that decide how results round run at -O0 too.
  if (options.gpu.empty() && options.precision != Precision::F16 &&
      options.precision != Precision::BF16)
    passes.addPass(nn::createSkipRounding());
  passes.addPass(
      nn::createUseIntegers({prefersUnsignedBytes(options, target)}));
  if (fusesAttention)
    passes.addPass(nn::createRecognizeAttention());
  if (options.optimize) {
    passes.addPass(createCSEPass());
    passes.addPass(nn::createHoistProducts());
    passes.addPass(nn::createAssignLayout({options.layout == Layout::NCHW}));
    passes.addPass(createCSEPass());
  }
  std::optional<Microcontroller> core =
      options.optimize ? Microcontroller::of(target) : std::nullopt;
  passes.addPass(nn::createTabulate({/*all=*/core && !core->hasFpu}));
  if (core)
    passes.addPass(nn::createRequantize({core->hasFpu}));
  if (const Savings &savings = options.savings; savings.patches > 1)
    passes.addPass(
        nn::createSplitIntoPatches({savings.stages, savings.patches}));
  if (options.optimize)
    passes.addPass(nn::createHoistInvariants());
}

static void configureForGpu(const Options &options, schedule::Tuning *tuning,
                            OpPassManager &passes) {
  passes.addPass(gpu::createPrepareAttention());
  passes.addPass(gpu::createNarrowProducts());
  passes.addPass(createCSEPass());
  if (options.optimize) {
    passes.addPass(nn::createMergeProducts());
    passes.addPass(nn::createUpdateInPlace());
    passes.addPass(nn::createConcatInPlace());
  }
  bool tf32 = options.precision == Precision::TF32, plain = !options.optimize;
  passes.addPass(gpu::createSplitLargeOps({plain}));
  passes.addPass(gpu::createPackWeights({plain}, tuning));
  passes.addPass(nn::createNarrowTables());
  passes.addPass(createCSEPass());
  passes.addPass(nn::createFoldConstants());
  passes.addPass(nn::createFuse(gpu::createFusionPolicy(),
                                {/*viewsOnly=*/!options.optimize}));
  passes.addPass(nn::createSkipRounding());
  passes.addPass(gpu::createCheckLimits());
  passes.addPass(
      gpu::createConfigure({tf32, plain, options.candidate}, tuning));
}

/// Packs the weights, fuses primitives into kernels and configures those.
static void configure(const Options &options, const Target &target,
                      schedule::Tuning *tuning, OpPassManager &passes) {
  if (!options.gpu.empty())
    return configureForGpu(options, tuning, passes);
  if (options.optimize) {
    passes.addPass(cpu::createLengthenRows());
    passes.addPass(nn::createUpdateInPlace());
    passes.addPass(nn::createConcatInPlace());
  }
  bool winograd = options.winograd && (options.winogradInWasm ||
                                       !llvm::Triple(target.triple).isWasm());
  passes.addPass(cpu::createPackWeights(
      {/*plain=*/!options.optimize, options.candidate, winograd}, tuning));
  passes.addPass(nn::createNarrowTables());
  passes.addPass(createCSEPass());
  passes.addPass(nn::createFoldConstants());
  passes.addPass(nn::createFuse(cpu::createFusionPolicy(),
                                {/*viewsOnly=*/!options.optimize}));
  passes.addPass(cpu::createChooseLevels());
  passes.addPass(cpu::createConfigure(
      {/*plain=*/!options.optimize, options.candidate, options.winograd},
      tuning));
}

/// Generates the kernels' loops.
static void codegen(const Options &options, OpPassManager &passes) {
  if (options.profile)
    passes.addPass(schedule::createCountWork());
  passes.addPass(options.gpu.empty()
                     ? cpu::createGenerateKernels({/*plain=*/!options.optimize})
                     : gpu::createGenerateKernels());
  passes.addNestedPass<func::FuncOp>(createCSEPass());
}

/// Builds the host program and plans its memory.
static void planHost(const Options &options, OpPassManager &passes) {
  if (options.optimize)
    passes.addPass(schedule::createOrderKernels());
  passes.addPass(schedule::createAssignBuffers());
  passes.addPass(schedule::createPlanMemory());
}

void addPasses(Phase phase, const Options &options, const Target &target,
               schedule::Tuning *tuning, OpPassManager &passes) {
  switch (phase) {
  case Phase::Import:
    return;
  case Phase::Simplify:
    return simplify(options, passes);
  case Phase::Lower:
    return lower(options, target, passes);
  case Phase::Optimize:
    return optimize(options, target, passes);
  case Phase::Configure:
    return configure(options, target, tuning, passes);
  case Phase::Codegen:
    return codegen(options, passes);
  case Phase::Schedule:
    return planHost(options, passes);
  }
}

} // namespace onnxc
