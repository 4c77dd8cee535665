//===- Passes.cpp - The steps of emitModel, for onnxc-opt -----------------===//

#include "codegen/emit/KernelIR.h"
#include "codegen/emit/c/Source.h"
#include "codegen/emit/host/Lowering.h"
#include "codegen/emit/llvm/Ptx.h"
#include "codegen/target/Gpu.h"
#include "dialects/cuda/Cuda.h"

#include "mlir/Pass/Pass.h"
#include "llvm/Support/Path.h"

using namespace mlir;

namespace onnxc::emit {
namespace {

template <typename Derived>
struct Step : PassWrapper<Derived, OperationPass<ModuleOp>> {
  StringRef getArgument() const override { return Derived::kArgument; }
  StringRef getDescription() const override { return Derived::kDescription; }
  void getDependentDialects(DialectRegistry &registry) const override {
    registerDialects(registry);
  }
  void runOnOperation() override {
    if (failed(static_cast<Derived *>(this)->apply(this->getOperation())))
      this->signalPassFailure();
  }
};

struct VerifyKernelIR : Step<VerifyKernelIR> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(VerifyKernelIR)
  static constexpr auto kArgument = "verify-kernel-ir";
  static constexpr auto kDescription = "Check for ops that no output can take";
  LogicalResult apply(ModuleOp module) { return verifyKernelIR(module); }
};

struct ExpandMath : Step<ExpandMath> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ExpandMath)
  static constexpr auto kArgument = "expand-math";
  static constexpr auto kDescription = "Approximate functions, or call libm";
  ExpandMath() = default;
  ExpandMath(const ExpandMath &other) : Step(other) {}

  LogicalResult apply(ModuleOp module) {
    if (withoutLibm)
      llvm::for_each(module.getOps<func::FuncOp>(), expandGpuMath);
    else
      expandMath(module, /*useHalfInstructions=*/true);
    return success();
  }

  Option<bool> withoutLibm{*this, "without-libm"};
};

struct LowerSchedule : Step<LowerSchedule> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LowerSchedule)
  static constexpr auto kArgument = "lower-schedule";
  static constexpr auto kDescription = "Write the C interface in kernel IR";
  LogicalResult apply(ModuleOp module) { return lowerSchedule(module, {}); }
};

struct PrintPtx : Step<PrintPtx> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(PrintPtx)
  static constexpr auto kArgument = "print-ptx";
  static constexpr auto kDescription = "Print the GPU kernels as PTX";
  LogicalResult apply(ModuleOp module) {
    FailureOr<std::string> text = compileToPtx(module);
    llvm::outs() << text.value_or("");
    return text;
  }
};

struct PrintCuda : Step<PrintCuda> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(PrintCuda)
  static constexpr auto kArgument = "print-cuda";
  static constexpr auto kDescription = "Print the GPU kernels as CUDA source";
  LogicalResult apply(ModuleOp module) {
    if (!Gpu::of(module))
      return module.emitError("the module names no GPU");
    expandMath(module, /*useHalfInstructions=*/false);
    printGpuKernels(llvm::outs(), module);
    return success();
  }
};

struct EmitModel : Step<EmitModel> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(EmitModel)
  static constexpr auto kArgument = "emit-model";
  static constexpr auto kDescription = "Write a file, and its header beside it";
  EmitModel() = default;
  EmitModel(const EmitModel &other) : Step(other) {}

  LogicalResult apply(ModuleOp module) {
    namespace path = llvm::sys::path;
    std::optional<Form> form = formOf(path::extension(output));
    if (!form)
      return module.emitError("the output's extension is unknown");
    std::string stem = output.substr(0, output.rfind('.'));
    Paths paths = {output, stem + ".h", stem + ".safetensors", stem + ".json",
                   stem + ".lib"};
    Options options;
    options.form = *form;
    options.name = modelName(path::filename(stem));
    options.portable = portable;
    options.externalWeights = externalWeights;
    options.weightsName = path::filename(paths.weights);
    options.codeName = path::filename(output);
    LogicalResult result = emitModel(module, options, paths);
    module.getBody()->clear();
    return result;
  }

  Option<std::string> output{*this, "output"};
  Option<bool> portable{*this, "portable"};
  Option<bool> externalWeights{*this, "external-weights"};
};

} // namespace

void registerDialects(DialectRegistry &registry) {
  registry.insert<cuda::CudaDialect, host::HostDialect, kernel::KernelDialect,
                  nn::NNDialect, schedule::ScheduleDialect>();
}

void registerPasses() {
  PassRegistration<VerifyKernelIR>();
  PassRegistration<ExpandMath>();
  PassRegistration<LowerSchedule>();
  PassRegistration<PrintPtx>();
  PassRegistration<PrintCuda>();
  PassRegistration<EmitModel>();
}

} // namespace onnxc::emit
