//===- Emit.cpp - From a scheduled module to files ------------------------===//

#include "codegen/emit/Emit.h"

#include "codegen/emit/Files.h"
#include "codegen/emit/KernelIR.h"
#include "codegen/emit/c/Source.h"
#include "codegen/emit/host/Lowering.h"
#include "codegen/emit/llvm/Compile.h"
#include "codegen/emit/llvm/Link.h"
#include "codegen/emit/llvm/Ptx.h"
#include "codegen/emit/plan/LaunchPlan.h"
#include "runtime-support/onnxc_abi.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/ToolOutputFile.h"
#include "llvm/TargetParser/Triple.h"

#ifdef __GLIBC__
#include <malloc.h>
#endif

using namespace mlir;

namespace onnxc::emit {
namespace {

bool isSource(Form form) { return form == Form::C || form == Form::Cuda; }

LogicalResult checkForm(ModuleOp module, const Options &options) {
  Target target = Target::of(module);
  llvm::Triple triple(target.triple);
  if (options.form == Form::SharedLibrary &&
      (!triple.isOSLinux() || !triple.isOSBinFormatELF()))
    return report(module.getLoc(), Problem::LinkFailed)
           << "onnxc links shared libraries for Linux only, not for "
           << target.triple;
  if ((options.form == Form::Cuda || options.form == Form::Ptx) &&
      !Gpu::of(module))
    return report(module.getLoc(), Problem::BadOption)
           << "this IR is configured for the CPU";
  return success();
}

LogicalResult writeCode(ModuleOp module, LoweredModel &lowered,
                        const Options &options, StringRef path,
                        Footprint &footprint) {
  Location loc = module.getLoc();
  Weights &weights = lowered.weights;
  if (isSource(options.form))
    return writeFile(loc, path, [&](raw_ostream &os) {
      printSource(os, module, lowered.model, weights, options, footprint);
    });
  if (options.form != Form::Archive && options.form != Form::SharedLibrary)
    return compile(module, weights, options, path, footprint);

  // Beside the output, as the temporary folder may be too small for weights.
  std::string object = path.str() + ".o";
  llvm::CleanupInstaller remover(object);
  if (failed(compile(module, weights, options, object, footprint)))
    return failure();
#ifdef __GLIBC__
  // Hands the freed weights back, before the linker maps two more copies.
  malloc_trim(0);
#endif
  if (options.form == Form::Archive)
    return archive(loc, options, object, path);
  return linkShared(loc, Target::of(module), object, path,
                    /*needsShim=*/lowered.model.gpu.has_value());
}

LogicalResult writeWeights(Location loc, Weights &weights, StringRef path) {
  return writeFile(loc, path, [&](raw_ostream &os) {
    os << weights.fileHeader();
    weights.drain([&](StringRef chunk) { os << chunk; });
  });
}

/// Kernels with no host code: the plan tells another program how to run them.
LogicalResult writePtx(ModuleOp module, const Options &options,
                       const Paths &paths) {
  Location loc = module.getLoc();
  FailureOr<LoweredModel> laidOut = layOutModel(module, options);
  if (failed(laidOut))
    return failure();
  for (const Port &port : laidOut->model.ports)
    if (port.flags & (ONNXC_TENSOR_SEQUENCE | ONNXC_TENSOR_OPTIONAL))
      return report(loc, Problem::NotOnGpu)
             << "'" << port.onnxName
             << "' is a sequence or an optional, which a launch plan cannot "
                "describe; write a .cu or .o";
  FailureOr<std::string> ptx = compileToPtx(module);
  if (failed(ptx) ||
      failed(
          writeFile(loc, paths.code, [&](raw_ostream &os) { os << *ptx; })) ||
      failed(writeFile(loc, paths.plan, [&](raw_ostream &os) {
        printLaunchPlan(os, module, laidOut->model, laidOut->weights, options);
      })))
    return failure();
  return writeWeights(loc, laidOut->weights, paths.weights);
}

} // namespace

std::optional<Form> formOf(StringRef extension) {
  return llvm::StringSwitch<std::optional<Form>>(extension)
      .Cases({".o", ".obj"}, Form::Object)
      .Cases({".a", ".lib"}, Form::Archive)
      .Case(".so", Form::SharedLibrary)
      .Case(".ll", Form::LLVMIR)
      .Case(".s", Form::Assembly)
      .Case(".c", Form::C)
      .Case(".cu", Form::Cuda)
      .Case(".ptx", Form::Ptx)
      .Default(std::nullopt);
}

LogicalResult emitModel(ModuleOp module, const Options &options,
                        const Paths &paths) {
  Location loc = module.getLoc();
  if (failed(checkForm(module, options)) || failed(verifyKernelIR(module)))
    return failure();
  if (options.form == Form::Ptx)
    return writePtx(module, options, paths);
  if (isSource(options.form))
    limitTargetsToC(module, options.portable);
  FailureOr<LoweredModel> lowered = lowerSchedule(module, options);
  if (failed(lowered))
    return failure();
  expandMath(module, /*useHalfInstructions=*/!isSource(options.form));

  Weights &weights = lowered->weights;
  Footprint footprint;
  footprint.weightsBytes = weights.size();
  if (options.externalWeights) {
    footprint.weightsBytes += weights.fileHeader().size();
    if (failed(writeWeights(loc, weights, paths.weights)))
      return failure();
  }
  if (failed(writeCode(module, *lowered, options, paths.code, footprint)))
    return failure();
  if (paths.header.empty())
    return success();
  return writeFile(loc, paths.header, [&](raw_ostream &os) {
    printHeader(os, lowered->model, options, footprint);
  });
}

} // namespace onnxc::emit
