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
#include "codegen/emit/web/EsModule.h"
#include "codegen/emit/web/Wasm.h"
#include "runtime-support/onnxc_abi.h"
#include "support/Extension.h"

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

/// The extension of the shared libraries that onnxc links for `triple`, if any.
StringRef libraryExtension(const llvm::Triple &triple) {
  if (triple.isOSLinux() && triple.isOSBinFormatELF())
    return ".so";
  if (!triple.isArch64Bit() || !(triple.isX86() || triple.isAArch64()) ||
      triple.isWindowsArm64EC() || triple.isArm64e())
    return "";
  if (triple.isOSWindows() && triple.isOSBinFormatCOFF())
    return ".dll";
  bool isIos =
      triple.getOS() == llvm::Triple::IOS && !triple.isMacCatalystEnvironment();
  return triple.isMacOSX() || isIos ? ".dylib" : "";
}

LogicalResult checkLibrary(Location loc, const Target &target, StringRef name) {
  llvm::Triple triple(target.triple);
  StringRef extension = libraryExtension(triple);
  if (extension.empty())
    return report(loc, Problem::LinkFailed)
           << "onnxc links shared libraries for Linux and Android, and for "
           << "Windows, macOS and iOS on x86-64 and AArch64, but not for "
           << triple.str();
  if (extensionOf(name) != extension)
    return report(loc, Problem::BadOption)
           << "a shared library for " << triple.str() << " must end in "
           << extension << ", and '" << name << "' does not";
  return success();
}

LogicalResult checkForm(ModuleOp module, const Options &options) {
  if (options.form == Form::SharedLibrary)
    return checkLibrary(module.getLoc(), Target::of(module), options.codeName);
  if (isForWeb(options.form) && Gpu::of(module))
    return report(module.getLoc(), Problem::BadOption)
           << "WebAssembly cannot use a GPU";
  if (std::string triple = Target::of(module).triple;
      isForWeb(options.form) &&
      llvm::Triple(triple).getArch() != llvm::Triple::wasm32)
    return report(module.getLoc(), Problem::BadOption)
           << "a .wasm or .mjs is for wasm32, and not for " << triple;
  if ((options.form == Form::Cuda || options.form == Form::Ptx) &&
      !Gpu::of(module))
    return report(module.getLoc(), Problem::BadOption)
           << "this IR is configured for the CPU";
  return success();
}

LogicalResult linkLibrary(ModuleOp module, const Interface &model,
                          const Options &options, StringRef object,
                          const Paths &paths) {
  SharedLibrary library = {.object = object,
                           .path = paths.code,
                           .importLibrary = paths.importLibrary,
                           .name = options.codeName,
                           .externs = {},
                           .needsShim = model.gpu.has_value()};
  for (const auto &[function, op] : model.externs) {
    if (extensionOf(options.codeName) == ".dll")
      return report(module.getLoc(), Problem::LinkFailed)
             << "a DLL cannot leave " << function.name << ", which stands for '"
             << op << "', for the program to define";
    library.externs.push_back(function.name);
  }
  return linkShared(module.getLoc(), Target::of(module), library);
}

LogicalResult checkSections(ModuleOp module, const Options &options) {
  if (options.weightsSection.empty() && options.workspaceSection.empty())
    return success();
  Target target = Target::of(module);
  auto refuse = [&] { return report(module.getLoc(), Problem::BadOption); };
  if (!target.isBareMetal() || !llvm::Triple(target.triple).isOSBinFormatELF())
    return refuse() << "linker sections need a bare-metal --target, such as "
                       "thumbv7em-none-eabihf, and not "
                    << target.triple;
  if (options.portable)
    return refuse() << "strict C cannot name a linker section; drop --portable";
  if (options.weightsSection == options.workspaceSection)
    return refuse() << "the weights and the workspace cannot share a section";
  if (options.externalWeights && !options.weightsSection.empty())
    return refuse()
           << "external weights are in no section; drop --weights-section";
  return success();
}

LogicalResult writeCode(ModuleOp module, LoweredModel &lowered,
                        const Options &options, const Paths &paths,
                        Footprint &footprint) {
  StringRef path = paths.code;
  Location loc = module.getLoc();
  Weights &weights = lowered.weights;
  if (isSource(options.form))
    return writeFile(loc, path, [&](raw_ostream &os) {
      printSource(os, module, lowered.model, weights, options, footprint);
    });
  if (options.form == Form::Wasm)
    return writeWasm(module, lowered, options, path);
  if (options.form == Form::EsModule)
    return success(
        succeeded(writeEsModule(loc, lowered.model, options, paths)) &&
        succeeded(writeWasm(module, lowered, options, paths.wasm)));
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
  return linkLibrary(module, lowered.model, options, object, paths);
}

LogicalResult writeWeights(Location loc, Weights &weights, StringRef path) {
  return writeFile(loc, path, [&](raw_ostream &os) { weights.writeFile(os); });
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
      .Cases({".so", ".dll", ".dylib"}, Form::SharedLibrary)
      .Case(".ll", Form::LLVMIR)
      .Case(".s", Form::Assembly)
      .Case(".c", Form::C)
      .Case(".cu", Form::Cuda)
      .Case(".ptx", Form::Ptx)
      .Case(".wasm", Form::Wasm)
      .Case(".mjs", Form::EsModule)
      .Default(std::nullopt);
}

LogicalResult emitModel(ModuleOp module, const Options &options,
                        const Paths &paths, Footprint *measured) {
  Location loc = module.getLoc();
  if (failed(checkForm(module, options)) ||
      failed(checkSections(module, options)) || failed(verifyKernelIR(module)))
    return failure();
  if (options.form == Form::Ptx)
    return writePtx(module, options, paths);
  if (isSource(options.form))
    limitTargetsToC(module, options.portable);
  FailureOr<LoweredModel> lowered = lowerSchedule(module, options);
  if (failed(lowered))
    return failure();
  if (!options.workspaceSection.empty() && !largestWorkspace(lowered->model))
    return report(loc, Problem::NeedsBound)
           << "--workspace-section needs a workspace whose size has a bound";
  expandMath(module, /*useHalfInstructions=*/!isSource(options.form),
             /*hasLibm=*/!isForWeb(options.form));

  Weights &weights = lowered->weights;
  Footprint footprint;
  footprint.weightsBytes = weights.size();
  if (options.externalWeights) {
    footprint.weightsBytes += weights.fileHeader().bytes().size();
    if (failed(writeWeights(loc, weights, paths.weights)))
      return failure();
  }
  if (failed(writeCode(module, *lowered, options, paths, footprint)))
    return failure();
  if (measured)
    *measured = footprint;
  if (paths.header.empty())
    return success();
  return writeFile(loc, paths.header, [&](raw_ostream &os) {
    printHeader(os, lowered->model, options, footprint);
  });
}

} // namespace onnxc::emit
