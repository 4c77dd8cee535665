//===- Compile.cpp - Runs LLVM's optimizer and code generator -------------===//

#include "codegen/emit/Files.h"
#include "codegen/emit/llvm/MachineCode.h"
#include "codegen/emit/llvm/Translate.h"

#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Target/TargetMachine.h"

using namespace mlir;

namespace onnxc::emit {
namespace {

/// Kernels arrive vectorized and unrolled, so they need only cleaning up.
constexpr llvm::StringLiteral kCleanUp =
    "sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,"
    "loop-mssa(licm),early-cse<memssa>,adce";

/// Begins the zeros that stand for the weights until the object is on disk.
constexpr llvm::StringLiteral kPlaceholderMark =
    "\xfe\xed onnxc puts the weights here \xfa\xce";

/// The machine for host code, which on x86 must run even to refuse the CPU.
std::unique_ptr<llvm::TargetMachine> createMachine(const Target &target) {
  llvm::Triple triple(target.triple);
  llvm::TargetOptions options;
  options.UseInitArray = true;
  options.FunctionSections = options.DataSections = target.isBareMetal();
  options.MCOptions.AsmVerbose = true;
  if (triple.isRISCV())
    options.MCOptions.ABIName =
        std::string(triple.isArch64Bit() ? "lp64" : "ilp32") +
        (target.has("e")   ? "e"
         : target.has("d") ? "d"
         : target.has("f") ? "f"
                           : "");
  StringRef cpu = target.cpu, features = target.features;
  if (triple.isX86()) {
    cpu = triple.isArch64Bit() ? "x86-64" : "pentium4";
    features = "";
  }
  bool isStatic = target.isBareMetal() || triple.isWasm();
  std::optional<llvm::CodeModel::Model> codeModel;
  if (triple.isRISCV64() && isStatic)
    codeModel = llvm::CodeModel::Medium; // Memory may begin at 2 GiB.
  return std::unique_ptr<llvm::TargetMachine>(
      target.backEnd().createTargetMachine(
          triple, cpu, features, options,
          isStatic ? llvm::Reloc::Static : llvm::Reloc::PIC_, codeModel));
}

/// For each copy, the register coalescer's "terminal rule" visits every use of
/// its source: quadratic in host code, which passes one value to each launch.
void limitTerminalRule(const llvm::Module &module) {
  constexpr unsigned kLongFunction = 20000;
  bool isAffordable = llvm::all_of(module, [](const llvm::Function &function) {
    return function.getInstructionCount() < kLongFunction;
  });
  setOption("terminal-rule", isAffordable);
}

/// Strength reduction will not move out of a loop anything that depends on a
/// division by a variable, so it would work out a tile's addresses on each
/// trip. A frozen quotient is just a number to it.
void hideDivisions(llvm::Module &module) {
  for (llvm::Function &function : module)
    for (llvm::Instruction &division : llvm::instructions(function)) {
      if (function.hasOptNone() || !division.isIntDivRem() ||
          isa<llvm::Constant>(division.getOperand(1)))
        continue;
      auto *frozen = new llvm::FreezeInst(&division, "",
                                          std::next(division.getIterator()));
      division.replaceAllUsesWith(frozen);
      frozen->setOperand(0, &division);
    }
}

/// LLVM would hold several copies of real data, but none of zeros.
bool usesPlaceholder(const Weights &weights, const Options &options) {
  return options.form != Form::LLVMIR && options.form != Form::Assembly &&
         weights.size() > 1024;
}

llvm::Constant *embed(llvm::LLVMContext &context, Weights &weights,
                      const Options &options) {
  auto data = [&](StringRef bytes) {
    return llvm::ConstantDataArray::getString(context, bytes,
                                              /*AddNull=*/false);
  };
  if (usesPlaceholder(weights, options)) {
    auto *rest = llvm::ArrayType::get(llvm::Type::getInt8Ty(context),
                                      weights.size() - kPlaceholderMark.size());
    return llvm::ConstantStruct::getAnon(
        {data(kPlaceholderMark), llvm::ConstantAggregateZero::get(rest)});
  }
  std::string bytes;
  weights.drain([&](StringRef chunk) { bytes += chunk; });
  return data(bytes);
}

LogicalResult fillPlaceholder(Location loc, StringRef path, Weights &weights) {
  size_t position = StringRef::npos;
  if (auto file = llvm::MemoryBuffer::getFile(path, false, false))
    position = (*file)->getBuffer().find(kPlaceholderMark);
  if (position == StringRef::npos)
    return cannotWrite(loc, path, "it cannot be read back");
  auto fill = [&](llvm::raw_fd_ostream &os) {
    os.seek(position);
    weights.drain([&](StringRef chunk) { os << chunk; });
  };
  return writeFile(loc, path, fill, llvm::sys::fs::CD_OpenExisting);
}

/// Collects the sizes of frames, and errors, on which LLVM would exit.
struct Listener : llvm::DiagnosticHandler {
  bool handleDiagnostics(const llvm::DiagnosticInfo &info) override {
    if (auto *frame = dyn_cast<llvm::DiagnosticInfoStackSize>(&info)) {
      frameBytes[&frame->getFunction()] = frame->getStackSize();
    } else if (info.getSeverity() == llvm::DS_Error && error.empty()) {
      llvm::raw_string_ostream os(error);
      llvm::DiagnosticPrinterRawOStream printer(os);
      info.print(printer);
    }
    return true;
  }

  DenseMap<const llvm::Function *, int64_t> frameBytes;
  std::string error;
};

/// Functions follow those that they call. A task may be called by any
/// function that is passed one, so its depth counts for that function's caller.
int64_t deepestStack(llvm::Module &module, const Listener &listener) {
  constexpr int64_t kCallOverhead = 16;
  DenseMap<const llvm::Value *, int64_t> depths;
  int64_t deepest = 0;
  for (llvm::Function &function : module) {
    int64_t callees = 0, tasks = 0;
    for (llvm::Instruction &instruction : llvm::instructions(function)) {
      if (auto *call = dyn_cast<llvm::CallBase>(&instruction)) {
        for (llvm::Value *argument : call->args())
          tasks = std::max(tasks, depths.lookup(argument) +
                                      depths.lookup(call->getCalledOperand()));
        callees = std::max(callees, depths.lookup(call->getCalledOperand()));
      }
    }
    int64_t depth = listener.frameBytes.lookup(&function) + kCallOverhead +
                    std::max(callees, tasks);
    deepest = std::max(deepest, depths[&function] = depth);
  }
  return deepest;
}

/// The bytes of an ELF object that go into the program; 0 for other formats.
int64_t loadedBytes(StringRef path) {
  auto file = llvm::object::ObjectFile::createObjectFile(path);
  if (!file) {
    llvm::consumeError(file.takeError());
    return 0;
  }
  int64_t total = 0;
  if (file->getBinary()->isELF())
    for (llvm::object::SectionRef section : file->getBinary()->sections())
      if (section.isBerkeleyText() || section.isBerkeleyData())
        total += section.getSize() + section.getAlignment().value() - 1;
  return total;
}

} // namespace

LogicalResult compile(ModuleOp module, Weights &weights, const Options &options,
                      StringRef path, Footprint &footprint) {
  Location loc = module.getLoc();
  Target target = Target::of(module);
  std::unique_ptr<llvm::TargetMachine> machine = createMachine(target);
  llvm::LLVMContext context;
  context.setDiagnosticHandler(std::make_unique<Listener>());
  const auto &listener =
      *static_cast<const Listener *>(context.getDiagHandlerPtr());
  llvm::Module output(options.name, context);
  output.setTargetTriple(machine->getTargetTriple());
  output.setDataLayout(machine->createDataLayout());
  if (machine->isPositionIndependent())
    output.setPICLevel(llvm::PICLevel::BigPIC);

  bool embeds = !options.externalWeights;
  translateModule(module, embeds ? embed(context, weights, options) : nullptr,
                  options.hidden && options.form != Form::SharedLibrary,
                  output);
  if (failed(optimize(loc, output, *machine, kCleanUp)))
    return failure();
  hideDivisions(output);
  if (options.form == Form::LLVMIR)
    return writeFile(loc, path, [&](raw_ostream &os) { os << output; });

  bool isText = options.form == Form::Assembly;
  bool measures = target.isBareMetal() && !isText;
  if (measures)
    for (llvm::Function &function : output)
      function.addFnAttr("warn-stack-size", "0");
  LogicalResult written = writeFile(loc, path, [&](llvm::raw_fd_ostream &os) {
    limitTerminalRule(output);
    // It would regroup the integer sums of a tile until they spill.
    setOption("x86-machine-combiner", false);
    llvm::legacy::PassManager passes;
    machine->addPassesToEmitFile(passes, os, nullptr,
                                 isText ? llvm::CodeGenFileType::AssemblyFile
                                        : llvm::CodeGenFileType::ObjectFile);
    passes.run(output);
  });
  if (failed(written))
    return failure();
  if (!listener.error.empty())
    return report(loc, Problem::BadTarget) << listener.error;
  if (int64_t bytes = measures ? loadedBytes(path) : 0) {
    footprint.codeBytes = bytes - (embeds ? weights.size() : 0);
    footprint.stackBytes = deepestStack(output, listener);
  }
  if (embeds && usesPlaceholder(weights, options))
    return fillPlaceholder(loc, path, weights);
  return success();
}

} // namespace onnxc::emit
