//===- Backend.cpp - LLVM's optimizer and code generator ------------------===//

#include "codegen/emit/llvm/Backend.h"

#include "codegen/emit/llvm/Translate.h"
#include "codegen/emit/llvm/WasmVectors.h"
#include "codegen/target/Microcontroller.h"
#include "support/Diagnostics.h"

#include "llvm/CodeGen/TargetSubtargetInfo.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace mlir;

namespace onnxc::emit {
namespace {

/// Kernels arrive vectorized and unrolled, so they need only cleaning up.
constexpr llvm::StringLiteral kCleanUp =
    "sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,"
    "sum-invariant-offsets,loop-mssa(licm),early-cse<memssa>,adce";

constexpr llvm::StringLiteral kCleanUpFirmware =
    "sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,"
    "loop-mssa(licm),early-cse<memssa>,carry-pointers,adce";

/// The machine for host code, which must run even to refuse the CPU.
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
  std::string cpu = target.cpu, features = target.features;
  if (triple.isX86()) {
    cpu = triple.isArch64Bit() ? "x86-64" : "pentium4";
    features = "";
  } else if (triple.isAArch64()) { // These replace plain integer code.
    features += features.empty() ? "-cssc,-mops" : ",-cssc,-mops";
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

/// Gives all uses of `value` a frozen copy of it, which is made at `position`.
void freeze(llvm::Value &value, llvm::BasicBlock::iterator position) {
  auto *frozen = new llvm::FreezeInst(&value, "", position);
  value.replaceAllUsesWith(frozen);
  frozen->setOperand(0, &value);
}

/// Strength reduction will not move out of a loop anything that depends on a
/// division by a variable, so it would work out a tile's addresses on each
/// trip. A frozen quotient is just a number to it.
void hideDivisions(llvm::Function &function) {
  for (llvm::Instruction &division : llvm::instructions(function))
    if (division.isIntDivRem() && !isa<llvm::Constant>(division.getOperand(1)))
      freeze(division, std::next(division.getIterator()));
}

/// Host code passes the same few values, such as the workspace, to thousands of
/// launches. Finding registers for such long lives takes LLVM quadratic time,
/// so they go to the stack frame, and each use loads its own copy.
void spillLongLivedValues(llvm::Function &function) {
  constexpr size_t kLongFunction = 4000, kLongLife = 200;
  if (function.getInstructionCount() < kLongFunction)
    return;
  // Only an instruction can be demoted, so one stands in for each argument.
  for (llvm::Argument &argument : function.args())
    freeze(argument, function.getEntryBlock().getFirstNonPHIOrDbgOrAlloca());
  DenseMap<const llvm::Value *, size_t> positions;
  for (llvm::Instruction &instruction : llvm::instructions(function))
    positions.try_emplace(&instruction, positions.size());
  SmallVector<llvm::Instruction *> longLived;
  for (llvm::Instruction &value : llvm::instructions(function)) {
    auto isFar = [&](const llvm::User *user) {
      return positions.at(user) > positions.at(&value) + kLongLife;
    };
    if (!isa<llvm::AllocaInst>(value) && llvm::any_of(value.users(), isFar))
      longLived.push_back(&value);
  }
  for (llvm::Instruction *value : longLived)
    llvm::DemoteRegToStack(*value);
}

} // namespace

/// Collects the sizes of frames, and errors, on which LLVM would exit.
struct Backend::Listener : llvm::DiagnosticHandler {
  explicit Listener(Backend &backend) : backend(backend) {}

  bool handleDiagnostics(const llvm::DiagnosticInfo &info) override {
    if (auto *frame = dyn_cast<llvm::DiagnosticInfoStackSize>(&info)) {
      backend.frameBytes[&frame->getFunction()] = frame->getStackSize();
    } else if (info.getSeverity() == llvm::DS_Error && backend.error.empty()) {
      llvm::raw_string_ostream os(backend.error);
      llvm::DiagnosticPrinterRawOStream printer(os);
      info.print(printer);
    }
    return true;
  }

  Backend &backend;
};

void Backend::setGlobalOptions() {
  // It would regroup the integer sums of a tile until they spill.
  setOption("x86-machine-combiner", false);
  // It would try to bring eight loads together, give up, and form no ldrd.
  static_cast<llvm::cl::opt<unsigned> *>(
      llvm::cl::getRegisteredOptions().lookup(
          "arm-prera-ldst-opt-reorder-limit"))
      ->setValue(2);
}

Backend::Backend(const Target &target, const Options &options)
    : form(options.form), measuresFrames(target.isBareMetal()),
      isFirmware(Microcontroller::of(target).has_value()),
      machine(createMachine(target)), output(options.name, context) {
  context.setDiagnosticHandler(std::make_unique<Listener>(*this));
  context.setDiscardValueNames(form != Form::LLVMIR && form != Form::Assembly);
  output.setTargetTriple(machine->getTargetTriple());
  output.setDataLayout(machine->createDataLayout());
  if (machine->isPositionIndependent())
    output.setPICLevel(llvm::PICLevel::BigPIC);
}

LogicalResult Backend::optimize(Location loc) {
  if (failed(emit::optimize(loc, output, *machine,
                            isFirmware ? kCleanUpFirmware : kCleanUp)))
    return failure();
  for (llvm::Function &function : output) {
    if (!function.hasOptNone())
      hideDivisions(function);
    if (output.getTargetTriple().isWasm() &&
        machine->getSubtargetImpl(function)->checkFeatures("+simd128"))
      pickWasmInstructions(function);
    // Only host code has either attribute.
    if (function.hasOptNone() || function.hasOptSize())
      spillLongLivedValues(function);
  }
  return success();
}

LogicalResult Backend::write(Location loc, llvm::raw_pwrite_stream &os) {
  if (form == Form::LLVMIR) {
    os << output;
    return success();
  }
  if (measuresFrames)
    for (llvm::Function &function : output)
      function.addFnAttr("warn-stack-size", "0");
  // A partition of nothing but host code needs no optimizing code generator.
  if (llvm::all_of(output, [](const llvm::Function &function) {
        return function.isDeclaration() || function.hasOptNone();
      }))
    machine->setOptLevel(llvm::CodeGenOptLevel::None);
  llvm::legacy::PassManager passes;
  machine->addPassesToEmitFile(passes, os, nullptr,
                               form == Form::Assembly
                                   ? llvm::CodeGenFileType::AssemblyFile
                                   : llvm::CodeGenFileType::ObjectFile);
  passes.run(output);
  if (!error.empty())
    return report(loc, Problem::BadTarget) << error;
  return success();
}

/// Functions follow those that they call. A task may be called by any
/// function that is passed one, so its depth counts for that function's caller.
int64_t Backend::deepestStack() const {
  constexpr int64_t kCallOverhead = 16;
  DenseMap<const llvm::Value *, int64_t> depths;
  int64_t deepest = 0;
  for (const llvm::Function &function : output) {
    int64_t callees = 0, tasks = 0;
    for (const llvm::Instruction &instruction : llvm::instructions(function)) {
      if (auto *call = dyn_cast<llvm::CallBase>(&instruction)) {
        for (llvm::Value *argument : call->args())
          tasks = std::max(tasks, depths.lookup(argument) +
                                      depths.lookup(call->getCalledOperand()));
        callees = std::max(callees, depths.lookup(call->getCalledOperand()));
      }
    }
    int64_t depth =
        frameBytes.lookup(&function) + kCallOverhead + std::max(callees, tasks);
    deepest = std::max(deepest, depths[&function] = depth);
  }
  return deepest;
}

} // namespace onnxc::emit
