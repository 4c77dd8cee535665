//===- Ptx.cpp - GPU kernels through LLVM's NVPTX back end ----------------===//

#include "codegen/emit/llvm/Ptx.h"

#include "codegen/emit/Instructions.h"
#include "codegen/emit/KernelIR.h"
#include "codegen/emit/llvm/Translate.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/NVPTXAddrSpace.h"
#include "llvm/Target/TargetMachine.h"

#include <mutex>

// NOLINTBEGIN(readability-identifier-naming): the names are LLVM's.
extern "C" void LLVMInitializeNVPTXTargetInfo(), LLVMInitializeNVPTXTarget(),
    LLVMInitializeNVPTXTargetMC(), LLVMInitializeNVPTXAsmPrinter();
// NOLINTEND(readability-identifier-naming)

using namespace mlir;

namespace onnxc::emit {
namespace {

/// Each lane of a vector is a register, so all but loads and stores become
/// scalar. Short loops are unrolled so that stack arrays can be registers too;
/// the rest is left to the driver's assembler.
constexpr llvm::StringLiteral kPasses =
    "sroa,early-cse,scalarize-masked-mem-intrin,scalarizer,"
    "infer-address-spaces,early-cse,instcombine<no-verify-fixpoint>,"
    "simplifycfg,loop-mssa(licm),"
    "loop-unroll<O3;no-partial;no-peeling;no-runtime>,sroa,"
    "infer-address-spaces,early-cse<memssa>,instcombine<no-verify-fixpoint>,"
    "simplifycfg,adce";

/// The oldest PTX that will do, since a driver refuses any newer than itself.
int ptxVersion(ArrayRef<func::FuncOp> kernels, const Gpu &gpu) {
  constexpr std::pair<int, int> kFirstVersions[] = {
      {60, 60}, {72, 61}, {75, 63}, {80, 70}, {86, 71}, {87, 74}, {89, 78}};
  int version = gpu.hasGroupMma() ? 80 : 0;
  for (auto [capability, first] : kFirstVersions)
    if (gpu.capability >= capability)
      version = std::max(version, first);
  for (func::FuncOp kernel : kernels)
    kernel.walk([&](Operation *op) {
      if (isa<cuda::CudaDialect>(op->getDialect()))
        if (std::optional<Instruction> instruction = instructionFor(op, gpu))
          version = std::max(version, instruction->version);
    });
  return version;
}

std::unique_ptr<llvm::TargetMachine> createMachine(const Gpu &gpu,
                                                   int version) {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
  });
  // Shared addresses then have 32 bits.
  setOption("nvptx-short-ptr", true);
  llvm::Triple triple("nvptx64-nvidia-cuda");
  std::string error;
  return std::unique_ptr<llvm::TargetMachine>(
      llvm::TargetRegistry::lookupTarget(triple, error)
          ->createTargetMachine(triple, gpu.name,
                                "+ptx" + std::to_string(version), {},
                                std::nullopt));
}

void translateKernel(func::FuncOp kernel, llvm::Module &output) {
  Translator t(output, deviceTarget(), Gpu::of(kernel));
  auto parameters =
      llvm::map_to_vector(kernel.getArgumentTypes(), [&](Type type) {
        return isa<kernel::PointerType>(type)
                   ? t.getPtrTy(llvm::NVPTXAS::ADDRESS_SPACE_GLOBAL)
                   : t.typeOf(type);
      });
  auto *function = llvm::Function::Create(
      llvm::FunctionType::get(t.getVoidTy(), parameters, false),
      llvm::GlobalValue::ExternalLinkage, kernel.getName(), output);
  function->setCallingConv(llvm::CallingConv::PTX_Kernel);
  function->setDoesNotThrow();
  function->setConvergent();
  function->addFnAttr("no-builtins");
  Launch launch(kernel);
  function->addFnAttr("nvvm.maxntid", std::to_string(launch.threads));
  function->addFnAttr("nvvm.minctasm", std::to_string(launch.residentBlocks));
  // Any other buffer may still be written by the kernel before this one, so its
  // loads must neither move nor go through the non-coherent cache.
  for (llvm::Argument &argument : function->args())
    if (kernel.getArgAttr(argument.getArgNo(), cuda::attrs::kConstant)) {
      argument.addAttr(llvm::Attribute::NoAlias);
      argument.addAttr(llvm::Attribute::ReadOnly);
    }
  t.translateBody(kernel, *function);
}

} // namespace

FailureOr<std::string> compileToPtx(ModuleOp module) {
  std::optional<Gpu> gpu = Gpu::of(module);
  if (!gpu)
    return module.emitError("the module names no GPU");
  auto kernels =
      llvm::filter_to_vector(module.getOps<func::FuncOp>(), cuda::isKernel);
  for (func::FuncOp kernel : kernels)
    expandGpuMath(kernel);
  std::unique_ptr<llvm::TargetMachine> machine =
      createMachine(*gpu, ptxVersion(kernels, *gpu));
  llvm::LLVMContext context;
  llvm::Module output("kernels", context);
  output.setTargetTriple(machine->getTargetTriple());
  output.setDataLayout(machine->createDataLayout());
  for (func::FuncOp kernel : kernels)
    translateKernel(kernel, output);
  if (failed(optimize(module.getLoc(), output, *machine, kPasses)))
    return failure();

  SmallString<0> text;
  llvm::raw_svector_ostream os(text);
  {
    // Strength reduction leaves loops that NVIDIA's assembler cannot unroll.
    setOption("disable-lsr", true);
    llvm::scope_exit restore([] { setOption("disable-lsr", false); });
    llvm::legacy::PassManager passes;
    machine->addPassesToEmitFile(passes, os, nullptr,
                                 llvm::CodeGenFileType::AssemblyFile);
    passes.run(output);
  }
  return std::string(text);
}

} // namespace onnxc::emit
