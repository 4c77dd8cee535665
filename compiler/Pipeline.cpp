//===- Pipeline.cpp - The passes of each phase ----------------------------===//

#include "compiler/Pipeline.h"

#include "lowering/onnx-to-nn/Passes.h"
#include "lowering/onnx/Passes.h"

using namespace mlir;

namespace onnxc {

/// Rewrites the graph in ONNX's own terms.
static void simplify(const Options &options, OpPassManager &passes) {
  if (options.ioLayout != Layout::Auto)
    passes.addPass(createSetIOLayout({options.ioLayout == Layout::NHWC}));
  if (!options.optimize)
    return;
  passes.addPass(createRemoveIdentities());
  passes.addPass(createFoldBatchNorm());
  passes.addPass(createRecognizeNorms());
  passes.addPass(createRemoveDeadNodes());
}

/// Turns operators into primitives, and infers every shape.
static void lower(const Options &options, OpPassManager &passes) {
  passes.addPass(createLowerOnnxToNNPass());
}

/// Chooses layouts.
static void optimize(const Options &options, OpPassManager &passes) {}

/// Chooses tiles, packs the weights and fuses primitives into kernels.
static void configure(const Options &options, OpPassManager &passes) {}

/// Builds the host program and plans its memory.
static void schedule(const Options &options, OpPassManager &passes) {}

/// Generates the kernels' loops.
static void codegen(const Options &options, OpPassManager &passes) {}

void addPasses(Phase phase, const Options &options, OpPassManager &passes) {
  switch (phase) {
  case Phase::Import:
    return;
  case Phase::Simplify:
    return simplify(options, passes);
  case Phase::Lower:
    return lower(options, passes);
  case Phase::Optimize:
    return optimize(options, passes);
  case Phase::Configure:
    return configure(options, passes);
  case Phase::Schedule:
    return schedule(options, passes);
  case Phase::Codegen:
    return codegen(options, passes);
  }
}

} // namespace onnxc
